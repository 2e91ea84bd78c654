"""Many recordings at once, on every core, with their reports in the order given."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from rtdoa.allocator import keep_freed_memory
from rtdoa.errors import RtdoaError
from rtdoa.report import Report
from rtdoa.sessions.recording import Analysis, Recording

SETTING_UP_S, WORTH_A_PROCESS_S = 6, 90  # in seconds of audio that cost as much
SPOOLED = "time", "sources", "gap", "left_out", "heading", "unwanted"
MOST_WORKERS = 60  # Windows allows no more


@contextmanager
def analyses(recordings: Sequence[Recording], *, with_maps: bool = False) -> Iterator[list[Analysis]]:
    """The first runs in this process, so that it starts at once. The others wait on disk, so memory stays flat."""
    others, fields = recordings[1:], (*SPOOLED, *["map"] * with_maps)  # the maps are large, and only drawn
    workers = min(os.process_cpu_count() or 1, MOST_WORKERS)
    if workers < 2 or sum(other.samples / other.rate_hz + SETTING_UP_S for other in others) < WORTH_A_PROCESS_S:
        yield [recording.analyse for recording in recordings]
        return
    strangers = set(multiprocessing.active_children())
    with (
        tempfile.TemporaryDirectory(prefix="rtdoa-") as folder,
        ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool,
    ):
        try:
            spools = [Path(folder, str(index)) for index in range(len(others))]
            jobs = [pool.submit(_spool, fields, *pair) for pair in zip(others, spools, strict=True)]
            yield [
                recordings[0].analyse,
                *(partial(_unspool, fields, *each) for each in zip(others, jobs, spools, strict=True)),
            ]
        finally:
            for worker in set(multiprocessing.active_children()) - strangers:
                worker.kill()


def _start_worker() -> None:
    def follow_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    threading.Thread(target=follow_parent, daemon=True).start()
    threadpool_limits(1)
    keep_freed_memory()


def _spool(fields: Sequence[str], recording: Recording, spool: Path) -> None:
    with spool.open("wb") as file:
        for reports in recording.analyse(lambda remark: pickle.dump(remark, file)):
            pickle.dump([[getattr(report, name) for name in fields] for report in reports], file)


def _unspool(
    fields: Sequence[str], recording: Recording, job: Future[None], spool: Path, tell: Callable[[str], None]
) -> Iterator[list[Report]]:
    while not wait([job], 0.2).done:  # on Windows, a wait with no timeout cannot be interrupted
        pass
    if isinstance(error := job.exception(), BrokenExecutor):
        raise RtdoaError(f"{recording.path}: the process that was to analyse it was ended, perhaps for lack of memory.")
    with spool.open("rb") as file, suppress(EOFError):
        while True:
            if isinstance(entry := pickle.load(file), str):
                tell(entry)
            else:
                yield [Report(**dict(zip(fields, values, strict=True))) for values in entry]
    spool.unlink()
    if error:
        raise error
