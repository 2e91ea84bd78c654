"""Runs the checks on a stream. Like the localizer, it has no clock, so any chunking gives the same verdicts."""

from collections import deque
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.errors import RtdoaError
from rtdoa.health import findings
from rtdoa.health.copies import CopyWatch
from rtdoa.health.layout import Layout, can_judge, judge_layout, order_in_doubt
from rtdoa.health.microphones import MicrophoneWatch
from rtdoa.health.state import Health, assess
from rtdoa.health.statistics import BLOCK_LENGTH_S, BlockAnalyser, BlockStatistics

SILENT_BLOCKS = 10
LEAST_JUDGED, FIRST_JUDGED, MOST_JUDGED = 4, 10, 24  # informative blocks
JUDGED_AGAIN = 4  # each time their count has grown by this factor
EAGER_BLOCKS = 150  # the longest that it waits, looking at everything, for enough sound to judge
WATCHED, QUIET_BLOCKS = 3, 20  # the newest informative ones, which may put a verdict in doubt once it is this old
RESTED_BLOCKS = 14  # skipped after each one, once there is nothing to decide


class Monitor:
    """A `thorough` one looks at all the audio, and leaves the layout to a call of `judge`."""

    def __init__(self, array: MicArray, rate_hz: int, step: int, *, thorough: bool = False) -> None:
        self.health = Health()
        self.layout: Layout | None = None
        self.spare_channels = False  # whether the stream has more channels than microphones
        self.microphones, self._copies = MicrophoneWatch(array), CopyWatch(array, strict=thorough)
        self._array, self._analyser, self._thorough = array, BlockAnalyser(array, rate_hz), thorough
        self.hears_bass = self._analyser.hears_bass
        self._coherences: deque[np.ndarray] = deque(maxlen=MOST_JUDGED * (3 if thorough else 1))
        self.started, self._rate_hz, self._silent = False, rate_hz, 0
        self._position, self._judged_at = 0, 0  # in blocks, looked at or not
        self.use_step(step)
        self._forget()

    def use_step(self, step: int) -> None:
        """Blocks start anew, and last a whole number of these."""
        self._step, self._length = step, round(BLOCK_LENGTH_S * self._rate_hz / step) * step
        self._pieces: list[np.ndarray] = []
        self._wanted, self._rest = self._length, 0

    def restart(self) -> None:
        """After a gap. A device that was opened again may have come back in another order."""
        self.use_step(self._step)
        self._forget()

    def _forget(self) -> None:
        self._coherences.clear()
        self._judged: tuple[MicArray, list[int], Layout] | None = None
        self._seen = 0
        self._informative, self._due = 0, LEAST_JUDGED if self._copies.undecided else FIRST_JUDGED

    def push(self, audio: np.ndarray) -> list[tuple[int, Health]]:
        """Takes (microphones, samples). Gives each new state, with the sample from which it holds.

        That is where it became known or, for the very first, a step earlier: before any bearing has been reported.
        """
        changes, at = [], self._rest
        while at < audio.shape[1]:
            piece = audio[:, at : at + self._wanted]
            self._pieces.append(piece)
            at, self._wanted = at + piece.shape[1], self._wanted - piece.shape[1]
            if self._wanted:
                break
            before = self.health
            self._see(self._analyser(np.concatenate(self._pieces, axis=1, dtype=np.float32)))
            self._pieces, self._wanted = [], self._length
            if self.health != before:
                changes.append((at if self.started else at - self._step, self.health))
            self.started = True
            rested = 0 if self._eager else RESTED_BLOCKS
            at, self._position = at + rested * self._length, self._position + rested + 1
        self._rest = at - audio.shape[1]
        return changes

    def judge(self) -> None:
        """Tests the layout on what has been heard, with the microphones that work."""
        coherences = np.array(self._coherences)
        if len(coherences) >= LEAST_JUDGED:
            with suppress(RtdoaError):  # what is left of the array may be no array
                if self._copies.undecided:
                    self._copies.judge(coherences)
                self.layout = self._judge_layout(coherences)
        self._assess()

    def _judge_layout(self, coherences: np.ndarray) -> Layout | None:
        array, left_out = self._array, self._assess().left_out
        good = [microphone for microphone, channel in enumerate(array.channels) if channel not in left_out]
        working, heard = array.without(left_out), coherences[:, :, good][..., good] if left_out else coherences
        if not can_judge(working, heard.mean(axis=0)) or any(set(group) <= set(good) for group in self._copies.groups):
            return None
        layout = judge_layout(working, heard, thorough=self._thorough)
        if layout.close_call and self.layout and self.layout.misshapen:
            layout = self.layout
        self._judged, self._judged_at = (working, good, layout), self._position
        if layout.order is None:
            return layout
        order = np.arange(len(array))
        order[good] = np.take(good, layout.order)
        return replace(layout, order=tuple(order.tolist()))

    @property
    def _eager(self) -> bool:
        unsure = self._copies.undecided or (self.layout is not None and self.layout.close_call)
        wanted = FIRST_JUDGED * JUDGED_AGAIN if unsure else FIRST_JUDGED
        settling = self._informative < wanted and self._seen < EAGER_BLOCKS
        return self._thorough or settling or self.microphones.undecided or 0 < self._silent < SILENT_BLOCKS

    def _see(self, block: BlockStatistics) -> None:
        self._seen += 1
        self._silent = 0 if block.power.any() else self._silent + 1
        before = set(self.microphones.bad), self._copies.groups
        self.microphones.see(block)
        self._copies.see(block)
        if before != (set(self.microphones.bad), self._copies.groups):  # what was heard until now no longer holds
            self._forget()
            self.layout = None
        if block.informative:
            self._informative += 1
            self._coherences.append(block.coherence)
            if self._in_doubt():  # the verdict stands until there is a new one, from fresh sound alone
                self._forget()
        if self._informative == self._due and not self._thorough:
            self._due *= JUDGED_AGAIN
            self.judge()
        self._assess()

    def _in_doubt(self) -> bool:
        """A full verdict is costly, so they grow rarer. In between, a quick test watches for a change of order.

        A wrong shape has no quick test, and a loudspeaker on the board can pass for it, so it is always in doubt.
        """
        if self._thorough or self._judged is None or self._position - self._judged_at < QUIET_BLOCKS:
            return False
        array, good, layout = self._judged
        newest = np.mean(list(self._coherences)[-WATCHED:], axis=0)
        return layout.misshapen or order_in_doubt(array, newest[:, good][..., good], layout)

    def _assess(self) -> Health:
        if self._silent >= SILENT_BLOCKS and not self._thorough:
            self.health = replace(self.health, findings=(findings.SILENT,), doubtful=False)
        else:
            self.health = assess(self._array, self.microphones, self._copies, self.layout, self.spare_channels)
        return self.health
