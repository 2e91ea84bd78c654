"""Runs the checks on a stream, and decides which microphones to go on with. Like the localizer, it has no clock."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rtdoa.arrays.geometry import FEWEST_WORKING, MicArray
from rtdoa.errors import RtdoaError
from rtdoa.health import findings
from rtdoa.health.findings import Finding, Kind
from rtdoa.health.glimpse import GLIMPSE_S, Glimpse, Glimpser
from rtdoa.health.layout import LEAST_GLIMPSES, Layout, judge_layout, the_copy
from rtdoa.health.microphones import MicrophoneWatch

SILENT_GLIMPSES = 10
FIRST_JUDGED, MOST_JUDGED = 10, 24  # telling glimpses; later verdicts come at four times the count
EAGER_GLIMPSES, RESTED_GLIMPSES = 150, 9  # once all seems well, or after the first, the second are skipped each time


@dataclass(frozen=True)
class Health:
    findings: tuple[Finding, ...] = ()
    left_out: tuple[int, ...] = ()  # channels
    doubtful: bool = False  # the bearings may be wrong, however clear they seem
    helpless: bool = False  # too few microphones are left for any bearing

    @property
    def outcome(self) -> str:
        if self.helpless:
            return "Too few microphones work to give a bearing."
        going_on = f"Going on without {findings.listed(self.left_out)}." if self.left_out else ""
        return f"{going_on} {'Bearings may be wrong, so their confidence is held low.' * self.doubtful}".strip()

    def __str__(self) -> str:
        return " ".join([*map(str, self.findings), self.outcome]).strip()


class Monitor:
    """A `thorough` one looks at all the audio, and leaves the layout to a call of `judge`."""

    def __init__(self, array: MicArray, rate_hz: int, step: int, *, thorough: bool = False) -> None:
        self.health, self.telling = Health(), 0
        self.layout: Layout | None = None
        self.spare_channels = False  # whether the stream has more channels than microphones
        self.microphones = MicrophoneWatch(len(array))
        self._array, self._glimpser, self._thorough = array, Glimpser(array, rate_hz), thorough
        self.hears_bass = self._glimpser.hears_bass
        self._length = round(GLIMPSE_S * rate_hz / step) * step
        self._coherences: deque[np.ndarray] = deque(maxlen=MOST_JUDGED * (3 if thorough else 1))
        self._copy: int | None = None
        self._silent = 0
        self.restart()

    def restart(self) -> None:
        """After a gap. A device that was opened again may have come back in another order."""
        self._pieces: list[np.ndarray] = []
        self._wanted, self._rest, self._seen = self._length, 0, 0
        self._coherences.clear()
        self.telling, self._due = 0, LEAST_GLIMPSES if self.microphones.copies else FIRST_JUDGED

    def push(self, audio: np.ndarray) -> list[tuple[int, Health]]:
        """Takes (microphones, samples). Gives each new state, with the sample at which it became known."""
        changes, at = [], self._rest
        while at < audio.shape[1]:
            self._pieces.append(audio[:, at : at + self._wanted])
            at, self._wanted = at + self._pieces[-1].shape[1], self._wanted - self._pieces[-1].shape[1]
            if self._wanted:
                break
            before = self.health
            self._see(self._glimpser(np.concatenate(self._pieces, axis=1)))
            self._pieces, self._wanted = [], self._length
            self.health = self._health()
            if self.health != before:
                changes.append((at, self.health))
            at += 0 if self._eager else RESTED_GLIMPSES * self._length
        self._rest = at - audio.shape[1]
        return changes

    def judge(self) -> None:
        """Tests the layout on what has been heard, if every microphone works."""
        copies, coherences = self.microphones.copies, np.array(self._coherences)
        self.layout = None
        if len(coherences) >= LEAST_GLIMPSES and not self.microphones.bad:
            if not copies:
                self.layout = judge_layout(self._array, coherences, thorough=self._thorough)
            elif [len(group) for group in copies] == [2]:
                self._copy = the_copy(self._array, coherences, *copies[0])
        self.health = self._health()

    @property
    def _eager(self) -> bool:
        unsure = self.layout.close_call if self.layout else bool(self.microphones.copies) and self._copy is None
        settling = self.telling < FIRST_JUDGED * (4 if unsure else 1) and self._seen < EAGER_GLIMPSES
        return self._thorough or settling or self.microphones.undecided or 0 < self._silent < SILENT_GLIMPSES

    def _see(self, glimpse: Glimpse) -> None:
        self._seen += 1
        self._silent = 0 if glimpse.power.any() else self._silent + 1
        before = set(self.microphones.bad), self.microphones.copies
        self.microphones.see(glimpse)
        if before != (set(self.microphones.bad), self.microphones.copies):  # what was heard until now no longer holds
            self.restart()
            self.layout = self._copy = None
        if (self._thorough or self._due - self.telling <= MOST_JUDGED) and not glimpse.telling:
            return
        self.telling += 1
        if self._thorough or self._due - self.telling < MOST_JUDGED:
            self._coherences.append(glimpse.coherence)
        if self.telling == self._due and not self._thorough:
            self._due *= 4
            self.judge()

    def _health(self) -> Health:
        array, bad, copies = self._array, self.microphones.bad, self.microphones.copies
        if self._silent >= SILENT_GLIMPSES and not self._thorough:
            return Health((findings.SILENT,), self.health.left_out)

        def channels(microphones: list[int]) -> list[int]:
            return [array.channels[microphone] for microphone in microphones]

        if copies and len(copies[0]) == len(array):
            return Health((findings.ONE_SIGNAL,), doubtful=True)
        by_kind: dict[Kind, list[int]] = {kind: sorted(m for m in bad if bad[m] == kind) for kind in bad.values()}
        by_kind["clipping"] = [microphone for microphone in self.microphones.clipping if microphone not in bad]
        found = [findings.of_microphones(kind, channels(some)) for kind, some in by_kind.items() if some]
        # A processed channel at one end, with others to spare, is the mark of a channel map that is off by one.
        ends = {min(array.channels), max(array.channels)}
        left_out, doubtful = (
            set(bad),
            self.spare_channels and not ends.isdisjoint(channels(by_kind.get("processed", []))),
        )
        if copies:
            found.append(findings.duplicated(list(map(channels, copies))))
            suspects = {microphone for group in copies for microphone in group} if self._copy is None else {self._copy}
            too_few = len(array) - len(left_out | suspects) < FEWEST_WORKING
            doubtful |= too_few
            # With no other way, the later channel is taken for the copy.
            left_out |= suspects if not too_few else {max(suspects)} if len(suspects) == 2 else set()
        if self.layout and self.layout.order:
            found.append(findings.out_of_order(channels(list(self.layout.order))))
            doubtful = True
        if self.layout and self.layout.scale and array.response is None:  # a calibration has measured the true size
            found.append(findings.out_of_scale(self.layout.scale, array.aperture_m))
            doubtful = True
        gone = tuple(channels(sorted(left_out)))
        with suppress(RtdoaError):
            return Health(tuple(found), gone, doubtful or _mirrors_more(array.without(gone), array))
        return Health(tuple(found), gone, helpless=True)


def _mirrors_more(rest: MicArray, whole: MicArray) -> bool:
    """Whether the rest has flattened into a line or a tilted plane, which takes a source for its mirror image."""
    return rest is not whole and rest.dimensions < whole.dimensions and (rest.has_height or rest.dimensions == 1)
