"""From what a user names (a device, an array, a calibration) to what the engines need."""

from pathlib import Path

from rtdoa.arrays.calibration import Calibration, active_calibration
from rtdoa.arrays.geometry import MicArray
from rtdoa.audio.feed import SimulatedFeed
from rtdoa.simulate.demo import DEVICE_NAME, RATE_HZ, DemoScene

CalibrationChoice = Calibration | Path | str | None


def choose_calibration(choice: CalibrationChoice, array: MicArray, device: str | None) -> Calibration | None:
    """A calibration or its file, "auto" for the active one if there is any, or "none"."""
    if choice is None or str(choice).lower() == "none":
        return None
    if str(choice).lower() == "auto":
        return active_calibration(array, device)
    calibration = choice if isinstance(choice, Calibration) else Calibration.load(choice)
    calibration.check(array, device)
    return calibration


def demo_feed(scene: DemoScene) -> SimulatedFeed:
    return SimulatedFeed(DEVICE_NAME, scene.channels, RATE_HZ, scene.audio)
