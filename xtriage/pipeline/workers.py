"""Running scans in other processes. A worker only fills a folder; this process alone turns it into a stored case."""

from __future__ import annotations

import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from polars.exceptions import PanicException

from xtriage import progress
from xtriage.capture.files import path_text
from xtriage.capture.options import ReadOptions
from xtriage.capture.source import open_sources
from xtriage.cases import store
from xtriage.cases.evidence import Hashing
from xtriage.errors import InputError
from xtriage.output import naming_failures
from xtriage.pipeline.analysis import Request, analyse

CONNECT_SECONDS, WORKER_SECONDS = 10, 60


@dataclass(eq=False)
class Job:
    case: str
    path: Path
    options: ReadOptions
    request: Request


class Failure(msgspec.Struct):
    path: str
    error: str
    bad_input: bool
    """Whether the file is at fault, rather than the machine or xtriage."""


Endings = Generator[tuple[Job, Failure | None], None, None]
"""Each job as it ends; with no failure, its case is stored."""


def on_cores(jobs: Sequence[Job], cores: int | None) -> Endings:
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    left = {job.case: job for job in _largest_first(jobs)}

    def run(chosen: list[Job], processes: int) -> Iterator[tuple[Job, Failure | None]]:
        with store.scratch() as scratch:
            parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
            for case, failure in parallel(joblib.delayed(_fill)(job, scratch / job.case) for job in chosen):
                job = left.pop(case)
                yield job, failure or _stored(job, scratch / job.case)

    with suppress(TerminatedWorkerError):
        yield from run(list(left.values()), min(cores or joblib.cpu_count(), len(left)))
    # A worker died, most often for want of memory. One at a time, the others get through and the culprit is known.
    for job in list(left.values()):
        try:
            yield from run([job], 2)  # with 1, joblib would run it in this process
        except TerminatedWorkerError:
            yield job, _killed(job)


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Endings:
    """Dask runs a dead worker's job again elsewhere."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler: needs Dask; install xtriage with its extra, [dask]") from None
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from error
    with client:
        if not client.nthreads():
            progress.notice(f"Waiting for a worker to join {scheduler}.")
            try:
                client.wait_for_workers(1, WORKER_SECONDS)
            except TimeoutError:
                raise InputError(f"--scheduler {scheduler}: no worker joined in {WORKER_SECONDS} s") from None
        waiting = {client.submit(_packed, job, pure=False): job for job in _largest_first(jobs)}
        for future in distributed.as_completed(list(waiting), loop=client.loop):
            job = waiting.pop(future)
            try:
                files = future.result()
            except distributed.KilledWorker:
                files = _killed(job)
            except Exception as error:
                files = _failure(job, error)
            future.release()
            yield job, files if isinstance(files, Failure) else _unpacked(job, files)


def _fill(job: Job, folder: Path) -> tuple[str, Failure | None]:
    try:
        sources = open_sources([job.path], job.options)
        with naming_failures(Path(job.case)):
            folder.mkdir(mode=0o700)
            analyse(folder, sources, Hashing(sources), job.request)
    except (Exception, PanicException) as error:  # a panic in polars is no Exception
        return job.case, _failure(job, error)
    return job.case, None


def _packed(job: Job) -> dict[str, bytes] | Failure:
    """A case's files, as a cluster need not share the store."""
    with tempfile.TemporaryDirectory(prefix="xtriage-") as scratch:
        folder = Path(scratch, job.case)
        return _fill(job, folder)[1] or {file.name: file.read_bytes() for file in folder.iterdir()}


def _unpacked(job: Job, files: dict[str, bytes]) -> Failure | None:
    try:
        with store.drafting(job.case) as draft:
            for name, content in files.items():
                (draft / Path(name).name).write_bytes(content)
    except (OSError, InputError) as error:
        return _failure(job, error)
    return None


def _stored(job: Job, folder: Path) -> Failure | None:
    try:
        store.publish(folder, job.case)
    except (OSError, InputError) as error:
        return _failure(job, error)
    return None


def _largest_first(jobs: Sequence[Job]) -> list[Job]:
    """So that no core is left alone with a large file at the end."""
    return sorted(jobs, key=lambda job: -job.path.stat().st_size if job.path.is_file() else 0)


def _failure(job: Job, error: BaseException) -> Failure:
    cause = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
    return Failure(path_text(job.path), path_text(cause.removeprefix(f"{job.path}: ")), isinstance(error, InputError))


def _killed(job: Job) -> Failure:
    return Failure(path_text(job.path), "the process that scanned it was killed; it may need more memory", False)
