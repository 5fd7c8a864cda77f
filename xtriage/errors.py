"""The one error that is the user's to mend."""


class InputError(Exception):
    """Bad input or usage. The message is one line, naming the file or option and the cause."""
