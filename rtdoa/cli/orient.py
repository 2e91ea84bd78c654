"""`rtdoa orient`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rtdoa import storage
from rtdoa.arrays.catalogue import as_own, describe_array, save_own
from rtdoa.arrays.files import write_array_file
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.capture import Capture
from rtdoa.audio.devices import choose_input, find_device
from rtdoa.calibrate import orient as orienting
from rtdoa.calibrate.orient_guide import Guide
from rtdoa.calibrate.takes import read_start
from rtdoa.cli import options as o
from rtdoa.cli.recordings import array_of
from rtdoa.cli.terminal import say
from rtdoa.errors import RtdoaError


def orient(
    device: o.DeviceOption = None,
    array: o.ArrayOption = None,
    recordings: Annotated[
        tuple[Path, Path] | None, typer.Option("--from", metavar="FRONT LEFT", help="Two recordings, not a device.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What to call your array. [default: My, and its name]")] = None,
    out: Annotated[Path | None, typer.Option(metavar="TOML", help="Write it here, and not among your arrays.")] = None,
    mounting: o.MountingOption = None,
    rate: o.RateOption = None,
    channels: o.ChannelsOption = None,
) -> None:
    if out and (out.suffix.lower() != ".toml" or not out.parent.is_dir()):
        raise RtdoaError(f"--out takes a .toml file in a folder that exists, not {out}.")
    if out:
        storage.check_free(out)
    described, mounted, heard_on = describe_array(array) if array else None, o.Choices(mounting=mounting).mounted, None
    if recordings is None:
        chosen = choose_input(device, described, channels, rate)
        described, heard_on = chosen.array_file, chosen.device.name
        with Capture(chosen) as feed:
            result = Guide(feed, mounted(described.array()), lambda _side, text: say(text)).run()
    else:
        described = described or array_of(recordings[0])
        heard_on = find_device(device).name if device else None
        result = _from_files(mounted(described.array()), *recordings)
    own = replace(result.array, name=name) if name else as_own(result.array)
    print("\n".join(result.changes))
    if out:
        write_array_file(out, own, described.device, described.filters_for(own))
        print(f"Saved as {out}; use it with --array.")
    else:
        path = save_own(own, heard_on, described.device, described.filters_for(own))
        print(
            f"Saved in {path}. --array {path.stem} names it{f', and {heard_on} uses it unasked' if heard_on else ''}."
        )


def _from_files(array: MicArray, *paths: Path) -> orienting.Orientation:
    (front, rate_hz), (left, left_rate_hz) = (read_start(path, array) for path in paths)
    if (rate_hz, front.shape[1]) != (left_rate_hz, left.shape[1]):
        raise RtdoaError("The two recordings must have the same sample rate and channels.")
    return orienting.orient(array, front, left, rate_hz)
