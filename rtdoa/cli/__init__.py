"""The `rtdoa` command."""

import os
import signal
import sys

import typer
from threadpoolctl import threadpool_limits

from rtdoa.cli import calibrate, files, listing, live, simulate, train
from rtdoa.cli.terminal import say
from rtdoa.errors import RtdoaError

app = typer.Typer(pretty_exceptions_enable=False, add_completion=False, rich_markup_mode=None)
app.callback(invoke_without_command=True)(live.window)
for command in (
    live.demo,
    listing.devices,
    listing.arrays,
    live.live,
    files.locate,
    live.record,
    files.replay,
    files.separate,
    calibrate.calibrate,
    simulate.simulate,
    train.train,
):
    app.command()(command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a recording is closed as for Ctrl-C
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        with threadpool_limits(1):  # the matrices are small, so more threads only spin
            app()
    except RtdoaError as error:
        say(f"rtdoa: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"rtdoa: {error.strerror or error}{f': {os.fspath(error.filename)}' if error.filename else ''}.")
        sys.exit(1)
