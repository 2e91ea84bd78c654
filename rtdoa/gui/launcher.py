"""Starts engines as the window remembers them: each device with its array and mounting."""

from contextlib import suppress
from pathlib import Path

from rtdoa.arrays.calibration import choose_calibration
from rtdoa.arrays.catalogue import describe_array, load_array, own_for, own_path, product_name, save_own
from rtdoa.arrays.files import ArrayFile, Hardware, read_array_file
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio import devices
from rtdoa.audio.capture import Capture
from rtdoa.audio.feed import demo_feed
from rtdoa.engine.live import LiveEngine
from rtdoa.errors import RtdoaError
from rtdoa.gui.preferences import Preferences
from rtdoa.headings import LiveHeading
from rtdoa.localizer import Heading
from rtdoa.sectors import Sector
from rtdoa.settings import Setup
from rtdoa.simulate.demo import ARRAY, DEVICE_NAME, DemoScene


class EngineLauncher:
    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self.inputs: list[str] = []
        self.array_file: ArrayFile | None = None  # of the device that it last opened
        self._headings: dict[str, Heading | LiveHeading | None] = {}  # by the input that each was given for

    def list_inputs(self) -> None:
        with suppress(RtdoaError):
            self.inputs = list(dict.fromkeys(device.name for device in devices.list_devices()))

    def adopt(self, engine: LiveEngine) -> None:
        """Remembers what the command line gave it."""
        self._headings[product_name(engine.name)] = engine.heading
        if isinstance(engine.feed, Capture):
            self.array_file = engine.feed.array_file

    def remember_mounting(self, device: str, array: MicArray) -> None:
        self.preferences.mountings[_mounting_key(device, array)] = array.pose

    def remember_ignored(self, device: str, setup: Setup) -> None:
        self.preferences.ignored[_sectors_key(device, setup.array)] = setup.ignore

    def ignored(self, device: str, array: MicArray) -> tuple[Sector, ...] | None:
        return self.preferences.ignored.get(_sectors_key(device, array))

    def carry_ignored(self, device: str, old: MicArray, new: MicArray) -> None:
        """To the array under its new name, unless it has been turned."""
        if old.pose == new.pose and (sectors := self.ignored(device, old)) is not None:
            self.preferences.ignored[_sectors_key(device, new)] = sectors

    def setup(self, array: MicArray, device: str | None, described: ArrayFile | None = None) -> Setup:
        """The sectors that were last chosen for it are ignored, or else those of its file."""
        p, calibration = self.preferences, choose_calibration("auto", array, device)
        if (ignore := self.ignored(device, array) if device else None) is None:
            ignore = described.ignored(array) if described else ()
        only = p.only if p.mode == "multi" else None  # it may have been ticked in a mode that the command line gave
        return Setup(array, p.mode, p.sensitivity, p.band_hz, calibration, only=only, ignore=ignore)

    def device(self, name: str, array: str | None = None) -> LiveEngine:
        key, picked = product_name(name), array is not None
        own, seen = own_for(name), self.preferences.own_seen
        if own and seen.get(key) != own.stat().st_mtime_ns:  # `rtdoa orient` has saved one since the window last chose
            array, picked, seen[key] = array or str(own), True, own.stat().st_mtime_ns
        elif own is None and key in seen:  # it has been deleted, to go back to the preset
            del seen[key]
            self.preferences.arrays.pop(key, None)
        array = array or self.preferences.arrays.get(key)
        listed = name if name in self.inputs else key  # its card number may have changed since it was remembered
        try:
            chosen = devices.choose_input(listed, describe_array(array) if array else None)
        except RtdoaError as error:
            if error.kind == "unknown array":
                raise RtdoaError(error.cause, "Choose one under Array, or draw it in Array > Edit.") from None
            raise
        microphones, self.array_file = chosen.array_file.array(), chosen.array_file
        if picked:  # choosing an array anew means the array as its file has it
            self.preferences.mountings.pop(_mounting_key(name, microphones), None)
        pose = self.preferences.mountings.get(_mounting_key(name, microphones), microphones.pose)
        setup = self.setup(microphones.posed(pose), name, chosen.array_file)
        engine = LiveEngine(Capture(chosen), setup, heading=self._headings.get(product_name(chosen.device.name)))
        engine.watched().start()
        self.preferences.device = name
        if array:
            self.preferences.arrays[key] = array
        return engine

    def save(self, array: MicArray, device: str | None) -> Path:
        """As one of the user's, with what the device's array file says beyond the array itself."""
        described = self.array_file if device else None
        if not device and (replaced := own_path(array.name)).exists():
            described = read_array_file(replaced)
        if described:
            return save_own(array, device, described.device, described.filters_for(array))
        return save_own(array, device, Hardware())

    def demo(self, array: MicArray | str | None) -> tuple[LiveEngine, DemoScene]:
        scene = DemoScene(load_array(array) if isinstance(array, str) else array or ARRAY)
        engine = LiveEngine(
            demo_feed(scene), self.setup(scene.array, DEVICE_NAME), heading=self._headings.get(DEVICE_NAME)
        )
        engine.watched().start()
        return engine, scene


def _mounting_key(device: str, array: MicArray) -> str:
    return f"{array.name} on {product_name(device)}"


def _sectors_key(device: str, array: MicArray) -> str:
    """Sectors are in the room's frame, so they hold only for the mounting that they were drawn in."""
    mounting, *angles_deg = array.pose
    return " ".join([_mounting_key(device, array), mounting, *map("{:zg}".format, angles_deg)])
