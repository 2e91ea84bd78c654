"""What can be wrong, each with its cause and its cure. Channels count from 0, as in an array file."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "firmware", "silent", "dead", "duplicated", "clipping", "inverted", "muffled", "processed", "channels",
    "order", "scale", "shape", "steep", "device", "dropped",
]  # fmt: skip
ORIENT = "`rtdoa orient` mends this and sets the zero direction too."
CHECK_LAYOUT = "The audio has no header, so first check its rate, channels and bits."
RAW_FIRMWARE = "Flash the firmware that gives the raw microphones, and open the hardware device, not a mixer's."
_MICROPHONE = {
    "dead": (
        "dead: silent, or only noise while the others hear sound",
        "Check the wiring, the mixer's capture switch, and `channels` in the array file.",
    ),
    "inverted": ("inverted in polarity", "Swap the two signal wires, or turn off the input's phase switch."),
    "muffled": ("muffled", "Clear its port of tape, dust or whatever covers it."),
    "processed": (
        "processed, or not a microphone: delayed, gated or under automatic gain",
        "Name only raw microphones in the array file's `channels`, and turn off any audio enhancements.",
    ),
    "clipping": ("clipping", "Lower the input's gain, or move the sound further away."),
}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    cause: str
    cure: str

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}"


SILENT = Finding(
    "silent",
    "The microphones give only zeros.",
    "Grant the microphone permission to the program that starts rtdoa, and turn on the mixer's capture switches.",
)
ONE_SIGNAL = Finding(
    "firmware", "Every microphone's channel carries the same signal, so the raw channels are hidden.", RAW_FIRMWARE
)
PROCESSED_STEREO = Finding(
    "processed",
    "Both channels carry the same signal: they are processed, and the two microphones are hidden.",
    "Turn off the system's audio enhancements, noise suppression and echo cancellation, or choose the raw input.",
)
MISSHAPEN = Finding(
    "shape",
    "The delays between the channels fit no source: this is another array, or a driver delivers a channel late.",
    "Check the preset or the positions. If they are right, `rtdoa calibrate` measures the delays.",
)


def listed(channels: Iterable[int]) -> str:
    *others, last = map(str, channels)
    return f"channels {', '.join(others)} and {last}" if others else f"channel {last}"


def of_microphones(kind: Kind, channels: list[int]) -> Finding:
    state, cure = _MICROPHONE[kind]
    return Finding(kind, f"{listed(channels).capitalize()} {'are' if len(channels) > 1 else 'is'} {state}.", cure)


def duplicated(groups: list[list[int]]) -> Finding:
    return Finding(
        "duplicated",
        f"One signal is duplicated on {', and one on '.join(map(listed, groups))}.",
        "Check the routing in the mixer or the firmware, and open the hardware device, not a mixer's.",
    )


def out_of_order(channels: list[int]) -> Finding:
    return Finding(
        "order",
        "The channels are in an order that does not fit the geometry.",
        f"In a TOML array file, channels = {channels} fits, as would a rotation or mirror of it. {ORIENT}",
    )


def out_of_scale(scale: float, aperture_m: float) -> Finding:
    return Finding(
        "scale",
        f"The geometry has the wrong scale: it is {1000 * aperture_m:.0f} mm across, but the array sounds about "
        f"{scale:g} times that size.",
        "Measure it again. Positions are in metres, and a ring's are its radius from the centre, not its diameter.",
    )


def steep(slope_deg: float) -> Finding:
    return Finding(
        "steep",
        f"The microphones' line slopes by {slope_deg:.0f}°, so a source's height passes for its azimuth.",
        "Lay it level.",
    )


def few_channels(channels: int, needed: int, advice: str) -> Finding:
    cause = f"The audio has {channels} channel{'s' * (channels != 1)}, but the array needs {needed}"
    if channels > 2:
        return Finding("channels", f"{cause}.", "Choose the right array, or record all of the device's channels.")
    return Finding("firmware", f"{cause}: the firmware hides the raw channels.", f"{RAW_FIRMWARE} {advice}".strip())


def only_stereo(alive: list[int], advice: str) -> Finding:
    return Finding(
        "firmware",
        f"There is sound only on {listed(alive)}: the firmware or a mixer hides the raw channels.",
        f"Turn on all of the mixer's capture switches. If they are on: {RAW_FIRMWARE} {advice}".strip(),
    )


def elsewhere(channels: list[int]) -> Finding:
    return Finding(
        "channels",
        "The raw microphones are on other channels than the array says.",
        f"Set channels = {channels} in a TOML array file; `rtdoa arrays ARRAY --out a.toml` writes one. "
        "A driver that shifts them at each start must be started again.",
    )


def muted(zeros_s: float) -> Finding:
    return Finding(
        "silent",
        f"The microphones gave only zeros for {zeros_s:.1f} s.",
        "Check the mute button and the cable, and turn off any noise gate in the system's sound settings.",
    )


def dropped(count: int, lost_s: float) -> Finding:
    return Finding(
        "dropped",
        f"Audio was dropped {'once' if count == 1 else f'{count} times'}, {lost_s:.2f} s in all.",
        "Check the cable, give the array a USB port of its own, close heavy programs, or lower the sample rate.",
    )
