"""`rtdoa demo`, `rtdoa live` and `rtdoa record`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from rtdoa.arrays.catalogue import describe_array, load_array
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.audio.feed import demo_feed
from rtdoa.cli import options as o
from rtdoa.cli.screen import gui
from rtdoa.cli.sending import Sending
from rtdoa.cli.terminal import say
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import Writer
from rtdoa.simulate.demo import ARRAY, DEVICE_NAME, DemoScene

RecordOption = Annotated[
    Path | None, typer.Option("--record", metavar="DIR", help="Record a session in this new folder.")
]


@o.grouped
def demo(
    *,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    printing: o.Printing,
    choices: o.Choices,
    sending: Sending,
) -> None:
    setup = choices.setup(load_array(array) if array else ARRAY, DEVICE_NAME)
    scene = DemoScene(setup.array)
    _run(LiveEngine(demo_feed(scene), setup, duration), record, printing, sending, scene)


@o.grouped
def live(
    *,
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    printing: o.Printing,
    choices: o.Choices,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
    sending: Sending,
) -> None:
    _run(_engine(device, array, channels, rate, choices, duration), record, printing, sending)


@o.grouped
def record(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the session.")],
    *,
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    choices: o.Choices,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
) -> None:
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
    return LiveEngine(Capture(chosen), choices.setup(chosen.array_file, chosen.device.name), duration)


def _run(
    engine: LiveEngine, folder: Path | None, printing: o.Printing, sending: Sending, scene: DemoScene | None = None
) -> None:
    app = None if printing or sending.headless else gui()
    with sending.outlets() as engine.outlets:
        if app:
            app.show(engine, record=folder, scene=scene, outlets=engine.outlets)
        else:
            _headless(engine, folder, printing.writer(with_wall_time=True))


def _headless(engine: LiveEngine, folder: Path | None, writer: Writer | None) -> None:
    """With nothing printed or sent, the recording is the only purpose, so its failure ends the command."""
    greeting = f"{engine.name}: {engine.channels} channels at {engine.rate_hz} Hz, as {engine.setup.array.name}."
    told, greeted = None, False
    try:
        with suppress(KeyboardInterrupt), closing(engine.run(folder)) as batches:
            for reports in batches:
                if writer:
                    writer.write(reports)
                elif engine.recorder and engine.recorder.problem and not engine.outlets:
                    break
                if not greeted:
                    say(greeting)
                    greeted = True
                for gap_s in (report.gap for report in reports if report.gap):
                    say(f"Skipped {gap_s:.3f} s: {'audio was dropped' if engine.drops else 'the output was not read'}.")
                if (problem := engine.problem) != told and not (engine.failure and engine.finished):  # raised below
                    told = problem
                    say(problem or "Audio is arriving, and all seems well.")
    finally:
        if engine.recorder and not engine.recorder.problem:
            say(f"Recorded {engine.recorder.recorded_s:.1f} s in {folder}.")
    if engine.failure:
        raise RtdoaError(engine.failure)
    if engine.feed.problem:
        raise RtdoaError(f"{engine.name} was unplugged or stopped, and did not come back.")
