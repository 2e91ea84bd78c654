"""`rtdoa demo`, `rtdoa live`, `rtdoa record` and `rtdoa listen`."""

import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from rtdoa.arrays.catalogue import describe_array, load_array
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.audio.feed import demo_feed
from rtdoa.cli import options as o
from rtdoa.cli.aiming import DirectionOption, Turning, parse_direction
from rtdoa.cli.display import gui
from rtdoa.cli.sending import Sending
from rtdoa.cli.terminal import say
from rtdoa.engine.live import LiveEngine
from rtdoa.engine.sounds import Target, sounds
from rtdoa.errors import RtdoaError
from rtdoa.outputs.lines import Writer
from rtdoa.report import Report
from rtdoa.simulate.demo import ARRAY, DEVICE_NAME, DemoScene

RecordOption = Annotated[
    Path | None, typer.Option("--record", metavar="DIR", help="Record a session in this new folder.")
]
CameraOption = Annotated[
    str | None, typer.Option(metavar="NUMBER", help="Turn this camera on, to show and record. They count from 0.")
]


@o.grouped
def demo(
    *,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    camera: Annotated[bool, typer.Option("--camera", help="Turn on the demo's own, rendered camera.")] = False,
    site: Annotated[bool, typer.Option("--site", help="Three arrays, and positions on a floor plan.")] = False,
    printing: o.Printing,
    choices: o.Choices,
    turning: Turning,
    sending: Sending,
) -> None:
    if site:
        from rtdoa.cli import sites

        sites.refuse_options(printing, choices, turning, sending, array=array, camera=camera)
        sites.live(None, duration, record, printing, choices, sending)
        return
    setup = choices.setup(load_array(array) if array else ARRAY, DEVICE_NAME)
    scene = DemoScene(setup.array)
    with turning.headings() as heading:
        engine = LiveEngine(demo_feed(scene), setup, duration, heading)
        if camera:
            engine.use_camera(scene)
        _run(engine, record, printing, sending, scene)


@o.grouped
def live(
    *,
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    camera: CameraOption = None,
    site: o.SiteOption = None,
    printing: o.Printing,
    choices: o.Choices,
    turning: Turning,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
    sending: Sending,
) -> None:
    if site:
        from rtdoa.cli import sites

        of_one = {"device": device, "array": array, "camera": camera, "rate": rate, "channels": channels}
        sites.refuse_options(printing, choices, turning, sending, **of_one)
        sites.live(site, duration, record, printing, choices, sending)
        return
    with _engine(device, array, channels, rate, choices, duration, turning, camera) as engine:
        _run(engine, record, printing, sending)


@o.grouped
def record(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the session.")],
    *,
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    camera: CameraOption = None,
    choices: o.Choices,
    turning: Turning,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
) -> None:
    with _engine(device, array, channels, rate, choices, duration, turning, camera) as engine:
        _headless(engine, folder, None)


@o.grouped
def listen(
    *,
    talker: Annotated[int | None, typer.Option(metavar="ID", min=1, help="Follow the source with this id.")] = None,
    direction: DirectionOption = None,
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: o.DurationOption = None,
    record: RecordOption = None,
    choices: o.Choices,
    turning: Turning,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
    sending: Sending,
) -> None:
    if (talker is None) == (direction is None):
        raise RtdoaError("Give one of --talker and --direction.")
    if sys.stdout.isatty():
        raise RtdoaError("This writes audio to standard output.", "Pipe it into a program, or into a file.")
    target = talker or parse_direction(direction or "")
    with _engine(device, array, channels, rate, choices, duration, turning) as engine, sending.outlets() as outlets:
        engine.outlets = outlets
        say(f"Writing mono, signed 16-bit, little-endian PCM at {engine.rate_hz} Hz.")
        _headless(engine, record, None, target)


def _as_pcm(engine: LiveEngine, target: Target, folder: Path | None) -> Generator[list[Report]]:
    """As `engine.run`, while the target's sound goes to standard output."""
    with closing(sounds(engine, target, folder)) as batches:
        for batch in batches:
            for sound in batch:
                sys.stdout.buffer.write(np.rint(np.clip(sound.samples, -1, 1) * 32767).astype("<i2").tobytes())
            sys.stdout.buffer.flush()
            yield [sound.report for sound in batch]


@contextmanager
def _engine(
    device: str | None,
    array: str | None,
    channels: int | None,
    rate: int | None,
    choices: o.Choices,
    duration: float | None,
    turning: Turning,
    camera: str | None = None,
) -> Iterator[LiveEngine]:
    chosen = choose_input(device, describe_array(array) if array else None, channels, rate)
    setup = choices.setup(chosen.array_file, chosen.device.name)
    with turning.headings() as heading:
        engine = LiveEngine(Capture(chosen), setup, duration, heading)
        if camera is not None:
            engine.use_camera(camera)
        yield engine


def _run(
    engine: LiveEngine, folder: Path | None, printing: o.Printing, sending: Sending, scene: DemoScene | None = None
) -> None:
    app = None if printing or sending.headless else gui()
    with sending.outlets() as engine.outlets:
        if app:
            app.show(engine, record=folder, scene=scene, outlets=engine.outlets)
        else:
            _headless(engine, folder, printing.writer(with_wall_time=True))


def _headless(engine: LiveEngine, folder: Path | None, writer: Writer | None, target: Target | None = None) -> None:
    """With nothing printed or sent, the recording is the only purpose, so its failure ends the command."""
    greeting = f"{engine.name}: {engine.channels} channels at {engine.rate_hz} Hz, as {engine.setup.array.name}."
    told, greeted = None, False
    batches = _as_pcm(engine, target, folder) if target else engine.run(folder)
    try:
        with suppress(KeyboardInterrupt), closing(batches):
            for reports in batches:
                if writer:
                    writer.write(reports)
                elif engine.recorder and engine.recorder.problem and not (engine.outlets or target):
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
