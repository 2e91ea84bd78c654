"""`rtdoa`, `rtdoa demo`, `rtdoa live` and `rtdoa record`."""

import sys
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from rtdoa.arrays.files import describe_array, load_array
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.cli import options as o
from rtdoa.cli.screen import gui
from rtdoa.cli.terminal import say
from rtdoa.engine.inputs import demo_feed
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import JsonWriter
from rtdoa.report import Report
from rtdoa.simulate.demo import ARRAY, DEVICE_NAME, DemoScene

RecordOption = Annotated[
    Path | None, typer.Option("--record", metavar="DIR", help="Record a session in this new folder.")
]


def window(context: typer.Context, show_version: Annotated[bool, typer.Option("--version")] = False) -> None:
    """Shows, live, where sounds come from. With no command, opens the window on the array that it finds."""
    if show_version:
        print(f"rtdoa {version('rtdoa')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        gui().show()


def demo(
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    as_json: o.JsonOption = False,
    mode: o.ModeOption = None,
    sensitivity: o.SensitivityOption = None,
    band: o.BandOption = None,
    calibration: o.CalibrationOption = None,
) -> None:
    """Open the window on a simulated room, with the true bearings shown."""
    app = None if as_json else gui()
    setup = o.Choices(mode, sensitivity, band, calibration).setup(load_array(array) if array else ARRAY, DEVICE_NAME)
    scene = DemoScene(setup.array)
    engine = LiveEngine(demo_feed(scene), setup, duration)
    if app is None:
        _headless(engine, record, JsonWriter(sys.stdout).write)
    else:
        app.show(engine, record=record, scene=scene)


def live(
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    as_json: o.JsonOption = False,
    mode: o.ModeOption = None,
    sensitivity: o.SensitivityOption = None,
    band: o.BandOption = None,
    calibration: o.CalibrationOption = None,
    mounting: o.MountingOption = None,
    turn: o.TurnOption = None,
    model: o.ModelOption = None,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
) -> None:
    """Show live bearings in the window or, with --json, print them."""
    app = None if as_json else gui()
    choices = o.Choices(mode, sensitivity, band, calibration, mounting, turn, model)
    engine = _engine(device, array, channels, rate, choices, duration)
    if app is None:
        _headless(engine, record, JsonWriter(sys.stdout).write)
    else:
        app.show(engine, record=record)


def record(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the session.")],
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    mode: o.ModeOption = None,
    sensitivity: o.SensitivityOption = None,
    band: o.BandOption = None,
    calibration: o.CalibrationOption = None,
    mounting: o.MountingOption = None,
    turn: o.TurnOption = None,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
) -> None:
    """Record a session, with no window, until Ctrl-C."""
    choices = o.Choices(mode, sensitivity, band, calibration, mounting, turn)
    _headless(_engine(device, array, channels, rate, choices, duration), folder, None)


def _engine(
    device: str | None,
    array: str | None,
    channels: int | None,
    rate: int | None,
    choices: o.Choices,
    duration: float | None,
) -> LiveEngine:
    chosen = choose_input(device, describe_array(array) if array else None, channels, rate)
    return LiveEngine(Capture(chosen), choices.setup(chosen.array_file.array(), chosen.device.name), duration)


def _headless(engine: LiveEngine, folder: Path | None, write: Callable[[list[Report]], None] | None) -> None:
    """Without `write`, the recording is the only purpose, so its failure ends the command."""
    told, greeted = None, False
    with suppress(KeyboardInterrupt), closing(engine.run(folder)) as batches:
        for reports in batches:
            if not greeted:
                say(f"{engine.name}: {engine.channels} channels at {engine.rate_hz} Hz, as {engine.setup.array.name}.")
                greeted = True
            if write:
                write(reports)
            elif engine.recorder and engine.recorder.problem:
                break
            for gap_s in (report.gap for report in reports if report.gap):
                say(f"Skipped {gap_s:.3f} s of audio.")
            if engine.problem != told:
                told = engine.problem
                say(told or "Audio is arriving.")
    if engine.recorder and engine.recorder.problem:
        raise RtdoaError(engine.recorder.problem)
    if engine.recorder:
        say(f"Recorded {engine.recorder.recorded_s:.1f} s in {folder}.")
    if engine.feed.problem:
        raise RtdoaError(f"{engine.name} was unplugged or stopped, and did not come back.")
