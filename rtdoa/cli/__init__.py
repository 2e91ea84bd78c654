"""The `rtdoa` command. Only the command that is asked for is imported, as the libraries take most of a second."""

import atexit
import os
import signal
import sys
import threading
import time
from importlib import import_module
from typing import Annotated

import typer

from rtdoa.allocator import collect_rarely, keep_freed_memory
from rtdoa.errors import RtdoaError

COMMANDS = {  # each is the function of its name, in this module
    "demo": ("live", "Open the window on a simulated room, with the true bearings shown."),
    "devices": ("listing", "List the audio inputs, each with the array that matches it."),
    "arrays": ("listing", "List the presets and your own arrays, or show one."),
    "doctor": ("doctor", "Say what is wrong with a device or a recording, and how to mend it."),
    "orient": ("orient", "Set the array's zero, handedness and channel order by voice."),
    "live": ("live", "Show live bearings in the window, or print or send them."),
    "locate": ("locate", "Find the sources in recordings, at full speed."),
    "record": ("live", "Record a session, with no window, until Ctrl-C."),
    "listen": ("live", "Write one talker or direction to standard output, as 16-bit PCM."),
    "replay": ("replay", "Open a session in the window, or print or send its reports."),
    "separate": ("replay", "Write a track for each source, and a clip for each turn."),
    "calibrate": ("calibrate", "Measure an array on site, for better bearings in every mode."),
    "survey": ("survey", "Find several arrays' places and turns from a walk, and write the site file."),
    "simulate": ("simulate", "Write a simulated scene, with its true bearings."),
    "evaluate": ("evaluate", "Score recordings against their true bearings."),
    "train": ("train", "Train a network on simulated data. Run it again to resume."),
}
CLOSING_S = 3.0
# The matrices are small, so more threads would only spin against the audio thread. Each BLAS reads these as it loads.
ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "MKL_NUM_THREADS"], "1")


def window(context: typer.Context, show_version: Annotated[bool, typer.Option("--version")] = False) -> None:
    """Shows, live, where sounds come from. With no command, opens the window on the array that it finds."""
    if show_version:
        print(f"rtdoa {import_module('importlib.metadata').version('rtdoa')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from rtdoa.cli.display import gui

        gui().show()


def build_app(asked: str | None) -> typer.Typer:
    app = typer.Typer(pretty_exceptions_enable=False, add_completion=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(window)
    for name, (module, summary) in COMMANDS.items():
        command = getattr(import_module(f"rtdoa.cli.{module}"), name) if name == asked else lambda: None
        app.command(name, help=summary, short_help=summary)(command)
    return app


def _interrupt_once() -> None:
    """SIGTERM acts as Ctrl-C, so that a recording is closed. A quick second signal would break off that closing."""
    last_s = -CLOSING_S

    def interrupt(*_: object) -> None:
        nonlocal last_s
        if time.monotonic() - last_s >= CLOSING_S:
            last_s = time.monotonic()
            raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
        atexit.register(signal.signal, number, signal.SIG_IGN)  # Python drops its own handlers as it shuts down


def _note_failed_threads() -> list[str]:
    """Python only prints the failure of a thread that nothing watches, and the command would end as a success."""
    failures: list[str] = []

    def note(failure: threading.ExceptHookArgs) -> None:
        name = failure.thread.name if failure.thread else "helper"
        failures.append(f"The {name} thread failed ({failure.exc_value!r}). Please report it.")
        threading.__excepthook__(failure)

    threading.excepthook = note
    return failures


def main() -> None:
    asked = next((word for word in sys.argv[1:] if word in COMMANDS), None)
    if asked != "train":
        os.environ.update(ONE_THREAD)
    keep_freed_memory()
    collect_rarely()
    _interrupt_once()
    failures = _note_failed_threads()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        build_app(asked)()
    except SystemExit as ending:
        sys.exit(ending.code or (f"rtdoa: {failures[0]}" if failures else 0))
    except KeyboardInterrupt:
        sys.exit(130)
    except RtdoaError as error:
        sys.exit(f"rtdoa: {error}")
    except OSError as error:
        sys.exit(f"rtdoa: {error.strerror or error}{f': {os.fspath(error.filename)}' if error.filename else ''}.")
