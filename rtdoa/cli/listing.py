"""`rtdoa devices` and `rtdoa arrays`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from rtdoa import storage
from rtdoa.arrays.catalogue import arrays_for, describe_array, own_paths, presets
from rtdoa.arrays.files import write_array_file
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.busy import holders
from rtdoa.audio.devices import list_devices
from rtdoa.cli.terminal import results, say
from rtdoa.errors import RtdoaError


def devices(outputs: Annotated[bool, typer.Option("--outputs", help="List the outputs instead.")] = False) -> None:
    found = list_devices("output" if outputs else "input")
    if not found:
        say(
            "No audio device was found. Plug one in; one that another program keeps busy may not be listed." + holders()
        )
        return
    table = Table("No.", "Name", "Host API", "Channels", "Default rate (Hz)", "Array", box=None)
    for device in found:
        channels, matches = "any" if device.adapts else str(device.channels), " or ".join(arrays_for(device.name))
        table.add_row(str(device.index), device.name, device.host_api, channels, str(device.rate_hz), matches)
    results().print(table)


def arrays(
    name: Annotated[str | None, typer.Argument(help="An array's name or file, to show in full.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="TOML", help="Write that array as a new file, to edit.")] = None,
) -> None:
    if out and (name is None or out.suffix.lower() != ".toml"):
        raise RtdoaError("Name an array, and give --out a .toml file.")
    if name is None:
        table = Table("Name", "Array", "Microphones", "Across (mm)", "Reports", box=None)
        for key, preset in ({key: describe_array(path) for key, path in own_paths().items()} | presets()).items():
            array = preset.array()
            table.add_row(key, preset.name, str(len(array)), f"{1000 * array.aperture_m:.0f}", str(array.coverage))
        results().print(table)
        return
    described = describe_array(name)
    if out:
        storage.check_free(out)
        write_array_file(out, described.array(), described.device, described.spatial_filters)
    array, table = described.array(), Table("Channel", "x (m)", "y (m)", "z (m)", box=None)
    for channel, position in zip(array.channels, array.positions, strict=True):
        table.add_row(str(channel), *(f"{value:.4f}" for value in position))
    results().print(described.name, table)
    for label, text in [
        ("Mounted", str(array.pose)),
        ("Kind", _kind(array)),
        ("Reports", str(array.coverage)),
        ("Resolves", array.band_summary),
        ("Source", described.source),
        ("Unverified", described.unverified),
        ("Note", described.device.advice),
    ]:
        if text:
            results().print(f"{label}: {text}")


def _kind(array: MicArray) -> str:
    if array.ambisonics:
        return f"first-order ambisonics, {array.ambisonics}"
    if array.measured:
        return f"measured from {len(array.measured.directions)} directions"
    return f"{'on a rigid sphere' if array.body else 'in open air'}, with sound at {array.sound_speed_m_s:g} m/s"
