"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    FINDING = 1
    BAD_INPUT = 2
    FAILURE = 3
    INCOMPLETE = 4
    INTERRUPTED = 130
    CLOSED_PIPE = 141
    TERMINATED = 143
