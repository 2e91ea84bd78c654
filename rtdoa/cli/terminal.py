"""Messages and progress, all on standard error: standard output carries only results."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # rich is loaded late, as piped output never needs it
    from rich.console import Console


def results() -> Console:
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(*, shown: bool = True, logged: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. Elsewhere, if `logged`, a line for each twentieth of the work."""
    if not (shown and sys.stderr.isatty()):

        def log(what: str, done: int, total: int) -> None:
            if logged and 20 * done // total != 20 * (done - 1) // total:
                say(f"{what}: {done} of {total}")

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total)
