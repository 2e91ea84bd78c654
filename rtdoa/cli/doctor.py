"""`rtdoa doctor`."""

import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer

from rtdoa.arrays.catalogue import describe_array
from rtdoa.arrays.files import ArrayFile
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input
from rtdoa.audio.feed import as_float
from rtdoa.audio.files import BLOCK_FRAMES, in_blocks
from rtdoa.audio.pipe import STANDARD_INPUT, open_audio
from rtdoa.audio.ring import Reader
from rtdoa.cli import options as o
from rtdoa.cli.recordings import array_of, session_meant
from rtdoa.cli.terminal import progress_bar, say
from rtdoa.doctor import Diagnosis, examine
from rtdoa.errors import RtdoaError
from rtdoa.health.findings import CHECK_LAYOUT, Finding
from rtdoa.sessions.recording import Recording

LONGEST_S = 60  # of a device or a pipe, whose audio is held in memory
STARTING_S = 3


@o.grouped
def doctor(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]", help="A recording or a session. [default: listen]")
    ] = None,
    *,
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    duration: Annotated[float, typer.Option(help="Seconds to listen to a device.", min=1, max=LONGEST_S)] = 8.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    stack: o.StackOption = False,
    stream: o.Stream,
) -> None:
    if files and (device or (len(files) > 1 and not stack)):
        raise RtdoaError("Examine one file or one device at a time. --stack joins mono files.")
    described = describe_array(array) if array else None
    diagnosis = _of_files(files, described, stream) if files else _of_device(device, described, duration, stream)
    if as_json:
        print(msgspec.json.encode(diagnosis).decode())
    else:
        lines = [f"Fault: {finding.cause}\n  Cure: {finding.cure}" for finding in diagnosis.findings]
        lines += [f"OK: {text}" for text in diagnosis.passed] + [f"Not judged: {text}" for text in diagnosis.unjudged]
        print("\n".join(lines + ["Nothing wrong was found."] * (not diagnosis.findings)))
    raise typer.Exit(1 if diagnosis.findings else 0)


def _of_files(paths: list[Path], described: ArrayFile | None, stream: o.Stream) -> Diagnosis:
    gaps_s, session = [], Recording.of_session(folder) if (folder := session_meant(paths, described)) else None
    if session is not None:
        audio, gaps_s = session.audio, [gap.lost / session.rate_hz for gap in session.gaps]
        array = described.array() if described else session.setup_at(0).array
    else:
        described = described or array_of(paths[0])
        audio, array = open_audio(paths, stream.pcm(described.device)), described.array()

    @cache
    def piped() -> list[np.ndarray]:
        blocks, count = [], 0
        for block in audio.blocks():
            blocks.append(block)
            if (count := count + len(block)) >= LONGEST_S * audio.rate_hz:
                break
        return _joined(blocks, audio.channels)

    def blocks() -> Iterator[np.ndarray]:
        for index, block in enumerate(audio.blocks()):
            progress("Examining", index * BLOCK_FRAMES, audio.frames)
            yield block

    with progress_bar() as progress:
        read = piped if paths == [STANDARD_INPUT] else blocks
        diagnosis = examine(
            read, audio.rate_hz, audio.channels, array, gaps_s, described.device.advice if described else ""
        )
    if session is None:
        audio.check_whole()
    if audio.headerless and diagnosis.findings:
        say(CHECK_LAYOUT)
    return diagnosis


def _of_device(device: str | None, described: ArrayFile | None, duration_s: float, stream: o.Stream) -> Diagnosis:
    heard, gaps_s = [], []
    try:
        chosen = choose_input(device, described, stream.channels, stream.rate)
        array, feed = chosen.array_file.array(), Capture(chosen)
        reader, deadline_s = (
            Reader(feed.ring, round(duration_s * feed.rate_hz)),
            time.monotonic() + duration_s + STARTING_S,
        )
        with feed:
            say(f"{feed.name}: {feed.channels} channels at {feed.rate_hz} Hz, as {array.name}.")
            say(f"Speak for {duration_s:g} s, from a metre or two away, and walk to another side as you do.")
            while not (reader.finished or feed.problem) and time.monotonic() < deadline_s:
                lost, block = reader.read(feed.rate_hz // 10)
                heard.append(as_float(block))
                gaps_s += [lost / feed.rate_hz] * bool(lost)
        if not reader.position or feed.problem:
            raise RtdoaError(f"{feed.name} stopped sending audio.", "Plug it in again, or try another USB port.")
    except RtdoaError as error:
        return Diagnosis((Finding("device", error.cause, error.cure or "See docs/troubleshooting.md."),))
    blocks = _joined(heard, feed.channels)
    return examine(
        lambda: blocks, feed.rate_hz, feed.channels, array, gaps_s, chosen.array_file.device.advice, live=True
    )


def _joined(pieces: list[np.ndarray], channels: int) -> list[np.ndarray]:
    return in_blocks(np.concatenate([np.zeros((0, channels), np.float32), *pieces]))
