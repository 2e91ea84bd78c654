"""Every check, on all of a recording: what `rtdoa doctor` says."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.frames import step_samples
from rtdoa.health import findings
from rtdoa.health.dropouts import LONGEST_HOLE_S, DropoutWatch
from rtdoa.health.findings import Finding
from rtdoa.health.layout import can_judge
from rtdoa.health.microphones import FEWEST_COMPARED
from rtdoa.health.monitor import Monitor
from rtdoa.health.samples import refuse_broken
from rtdoa.settings import Setup

LASTING_S, LASTING_SHARE = 3.0, 0.2  # a fault that passes sooner than either was a knock, or a device starting
LEAST_JUDGED, LEAST_PAIR_S = 3, 1.0  # blocks; and to know that two channels are no copies
SHIFT_BLOCKS = 12  # how much audio each other choice of channels is tried on
Blocks = Callable[[], Iterable[np.ndarray]]  # each call gives the audio again, as (samples, channels)


@dataclass(frozen=True)
class Diagnosis:
    """`findings` are what is wrong. `passed` and `unjudged` say which checks held, and which had too little sound."""

    findings: tuple[Finding, ...]
    passed: tuple[str, ...] = ()
    unjudged: tuple[str, ...] = ()


def examine(
    blocks: Blocks,
    rate_hz: int,
    channels: int,
    array: MicArray,
    gaps_s: Iterable[float] = (),
    advice: str = "",
    *,
    live: bool = False,
) -> Diagnosis:
    """`gaps_s` are the losses that a clock saw, and `advice` is what the array's preset says of its firmware.

    Lasting zeros are a fault only `live`, as a file may have been edited.
    """
    if channels <= max(array.channels):
        return Diagnosis((findings.few_channels(channels, max(array.channels) + 1, advice),))
    Setup(array).check_input(channels, rate_hz)
    heard = _Heard(blocks(), rate_hz, channels, array)
    losses_s = [*gaps_s, *heard.dropouts.holes_s]
    dropped = (findings.dropped(len(losses_s), sum(losses_s)),) if losses_s else ()
    if heard.alive and heard.alive <= {0, 1} and len(array) - len(heard.alive & set(array.channels)) > 1:
        return Diagnosis((findings.only_stereo(sorted(heard.alive), advice), *dropped))
    found = heard.findings
    if any(finding.kind in ("silent", "dead", "processed") for finding in found):
        found += _better_channels(blocks, rate_hz, channels, array)
    diagnosis = _summed_up(heard.monitor, found + dropped, array, heard.samples / rate_hz)
    if (zeros_s := heard.dropouts.longest_s) <= LONGEST_HOLE_S:
        return diagnosis
    if live:
        return replace(diagnosis, findings=(findings.muted(zeros_s), *diagnosis.findings))
    remark = f"{findings.muted(zeros_s).cause} Unless the file was edited, the device was muted or had stopped."
    return replace(diagnosis, unjudged=(remark, *diagnosis.unjudged))


class _Heard:
    def __init__(self, blocks: Iterable[np.ndarray], rate_hz: int, channels: int, array: MicArray) -> None:
        self.monitor = monitor = Monitor(array, rate_hz, step_samples(rate_hz), thorough=True)
        self.dropouts, self.samples = DropoutWatch(len(array), rate_hz), 0
        lasted: Counter[Finding] = Counter()
        varies = np.zeros(channels, bool)
        for block in blocks:
            audio, since, health = block.T[list(array.channels)].astype(np.float32), 0, monitor.health
            refuse_broken(audio, array, self.samples, rate_hz)
            varies |= (block != block[:1]).any(axis=0)
            self.dropouts.push(audio)
            for at, later in monitor.push(audio):
                lasted.update(dict.fromkeys(health.findings, at - since))
                since, health = at, later
            lasted.update(dict.fromkeys(health.findings, len(block) - since))
            self.samples += len(block)
        monitor.judge()
        self.alive = set(np.flatnonzero(varies).tolist())
        least = min(LASTING_S * rate_hz, LASTING_SHARE * self.samples)
        lasting = [f for f, samples in lasted.most_common()[::-1] if samples >= least or f.kind == "clipping"]
        self.findings = tuple({finding.kind: finding for finding in [*lasting, *monitor.health.findings]}.values())
        if self.samples and self.alive.isdisjoint(array.channels):
            self.findings = (findings.SILENT,)


def _better_channels(blocks: Blocks, rate_hz: int, channels: int, array: MicArray) -> tuple[Finding, ...]:
    """A board's microphones lie side by side in its stream, but often not first, and some drivers shift them round."""
    if channels == len(array):
        return ()
    shifts = sorted(range(1, channels), key=lambda shift: min(shift, channels - shift))
    for shift in shifts[:8]:
        shifted = replace(array, channels=tuple((channel + shift) % channels for channel in array.channels))
        heard = _Heard(islice(blocks(), SHIFT_BLOCKS), rate_hz, channels, shifted)
        if heard.monitor.microphones.judged >= LEAST_JUDGED and {f.kind for f in heard.findings} <= {
            "order",
            "clipping",
        }:
            order = (heard.monitor.layout and heard.monitor.layout.order) or range(len(array))
            return (findings.elsewhere([shifted.channels[microphone] for microphone in order]),)
    return ()


def _summed_up(monitor: Monitor, found: tuple[Finding, ...], array: MicArray, heard_s: float) -> Diagnosis:
    kinds, layout, passed, unjudged = {finding.kind for finding in found}, monitor.layout, [], []
    if kinds - {"clipping", "dropped", "order", "scale", "shape", "steep"}:
        return Diagnosis(found, (), ("Run this again once that is mended, for a full test of the geometry.",))
    more = "Speak for five seconds, from a metre or two away."
    if array.ambisonics:
        return Diagnosis(found, (), ("Ambisonics has no geometry to test. Check its convention with a known source.",))
    if monitor.microphones.judged >= LEAST_JUDGED:
        passed.append(f"All {len(array)} microphones hear the same room, in phase.")
    elif len(array) < FEWEST_COMPARED and heard_s >= LEAST_PAIR_S:
        passed.append("The two channels differ, as raw microphones do.")
        unjudged.append("With two microphones, one that is inverted or only hisses cannot be told. Try a known source.")
    elif monitor.hears_bass or len(array) < FEWEST_COMPARED:
        unjudged.append(f"The sound so far is too little to judge the microphones. {more}")
    else:
        unjudged.append("The array is too large to test polarity and processing. Either can pass for a wrong geometry.")
    if not can_judge(array):
        unjudged.append("The geometry is tested only with 4 or more microphones, within 1.4 m. Try a known source.")
    elif layout is None:
        unjudged.append(f"The sound so far is too little to judge the geometry. {more}")
    elif layout.close_call:
        unjudged.append("The sound so far is too little to be sure of the geometry. Speak from a second side too.")
    elif not kinds & {"order", "scale", "shape"}:
        passed.append("The geometry fits the sound.")
        unjudged.append("A rotation or a mirror is indistinguishable from one place: `rtdoa orient` settles both.")
    return Diagnosis(found, tuple(passed), tuple(unjudged))
