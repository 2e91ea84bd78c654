"""Whether each channel is a working microphone. None of it depends on where the microphones are."""

from collections import Counter, deque

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.health.findings import Kind
from rtdoa.health.statistics import BlockStatistics

ONE_PLACE_M = 0.36  # over which a room's treble is even
FEWEST_COMPARED = 3  # of two that disagree, either could be wrong
DEAD_DB = 30  # below the other microphones; raw ones are too quiet for any fixed level to mean dead
REVIVED_DB = 10
CLEAR_BASS, INVERTED, APART = 0.65, -0.7, 0.45  # the last two are against a typical microphone's share in the bass
PATIENCE, MOST_SUSPICION = 3, 6  # in blocks: a knock or a breath on one microphone passes sooner
WANDER_DB, LEAST_WANDER_BLOCKS, MOST_WANDER_BLOCKS = 11.5, 6, 24
MUFFLED_DB, LEVELS_KEPT = 9, 0.7  # a case that the drawing leaves out shades the treble by up to 6 dB
SWELL = 5
CLIPPED_BLOCKS, CLIP_KEPT = 1.5, 0.95


def are_dead(power: np.ndarray, busy: np.ndarray) -> np.ndarray:
    """For each microphone, whether it is far below those that are `busy`. With none busy, all are dead."""
    return power < _typical(power, busy) * 10 ** (-DEAD_DB / 10)


def _typical(power: np.ndarray, busy: np.ndarray) -> float:
    """The second loudest or, of two microphones, the louder."""
    return float(np.sort(power[busy])[-2 if len(power) > 2 else -1 :][0]) if busy.any() else np.inf


class MicrophoneWatch:
    """Each block adds to the suspicion of a microphone, takes from it, or cannot tell."""

    def __init__(self, array: MicArray) -> None:
        count, self._alike = len(array), not array.ambisonics  # whose channels differ, and may rightly be silent
        self.bad: dict[int, Kind] = {}
        self.judged = 0  # blocks whose bass was clear enough to test the microphones by
        self._suspicion, self._proven, self._dead = [0] * count, [False] * count, [False] * count
        self._charges: list[Counter[Kind]] = [Counter() for _ in range(count)]
        self._gains_db: deque[np.ndarray] = deque(maxlen=MOST_WANDER_BLOCKS)
        self._clipped, self._levels = np.zeros(count), np.zeros((2, count))  # the second, of treble and of bass
        self._in_the_open = not array.response.level_cues and array.aperture_m < ONE_PLACE_M

    @property
    def clipping(self) -> list[int]:
        return np.flatnonzero(self._clipped > CLIPPED_BLOCKS).tolist()

    @property
    def undecided(self) -> bool:
        return any(0 < value < MOST_SUSPICION for value in self._suspicion) or self._clipped.max() >= 1

    def see(self, block: BlockStatistics) -> None:
        self._clipped = CLIP_KEPT * self._clipped + block.clipping
        if not (self._alike and block.busy.any()):
            return
        dead = are_dead(block.power, block.busy)
        if dead.tolist() != self._dead:  # its gain while it was dead says nothing of it now
            self._gains_db.clear()
            self._levels[:] = 0
        self._dead = dead.tolist()
        loud = (block.power > _typical(block.power, block.busy) * 10 ** (-REVIVED_DB / 10)).tolist()
        charges: dict[int, Kind | None] = {m: None for m, kind in self.bad.items() if kind == "dead" and loud[m]}
        charges |= dict.fromkeys(np.flatnonzero(dead).tolist(), "dead")
        originals = np.flatnonzero(~dead & (block.twins.argmax(axis=1) == np.arange(len(dead))))
        charges |= self._by_bass(block, originals)
        charges |= {m: charges.get(m) or "muffled" for m in self._muffled(block, originals)}
        for microphone, charge in charges.items():
            self._weigh(microphone, charge)

    def _by_bass(self, block: BlockStatistics, heard: np.ndarray) -> dict[int, Kind | None]:
        windy, heard = block.windy[heard].any(), heard[~block.windy[heard]]
        if len(heard) < FEWEST_COMPARED:
            return {}
        between = block.bass[heard][:, heard]
        np.fill_diagonal(between, 0)
        values, vectors = np.linalg.eigh(between)
        shares = vectors[:, -1] * np.sqrt(max(values[-1], 0) * len(heard) / (len(heard) - 1))
        if (typical := np.sort(np.abs(shares))[len(heard) // 2]) < CLEAR_BASS:
            return {}
        self.judged += 1
        signs = np.sign(shares[np.abs(shares) > APART * typical])
        shares /= typical * (np.sign(signs.sum()) or signs[0])  # most microphones, or else the first, are upright
        wandering = (
            np.zeros(len(heard), bool) if windy else self._wandering(block, heard) & (self._clipped[heard] < 0.1)
        )
        charges: dict[int, Kind | None] = {}
        for microphone, share, wanders in zip(heard.tolist(), shares.tolist(), wandering.tolist(), strict=True):
            if share < INVERTED:
                charges[microphone] = "inverted"
            elif share < APART:
                charges[microphone] = "dead" if _only_hiss(block, microphone) else "processed"
            else:
                charges[microphone] = "processed" if wanders else None
        return charges

    def _muffled(self, block: BlockStatistics, heard: np.ndarray) -> list[int]:
        """Those with little treble for their gain. A covered port also delays the sound, which bends every bearing."""
        if not self._in_the_open or len(heard) < FEWEST_COMPARED:
            return []
        least, most = np.sort(block.treble_power)[:, [0, -1]].T
        if np.sort(most[heard])[len(heard) // 2] > SWELL * least.max():  # or it may be only their own hiss
            self._levels = LEVELS_KEPT * self._levels + [most - least, block.bass_power.sum(axis=1)]
        treble, bass = self._levels[:, heard] / (np.sort(self._levels[:, heard])[:, len(heard) // 2, None] + 1e-40)
        return heard[treble < np.minimum(bass, 1) * 10 ** (-MUFFLED_DB / 10)].tolist()  # wind adds to the bass

    def _wandering(self, block: BlockStatistics, heard: np.ndarray) -> np.ndarray:
        """Whether each one's level against the others keeps changing, as under a gate or an automatic gain."""
        levels_db = 10 * np.log10(block.bass_power)
        self._gains_db.append(levels_db - np.sort(levels_db[heard], axis=0)[len(heard) // 2])
        if len(self._gains_db) < LEAST_WANDER_BLOCKS:
            return np.zeros(len(heard), bool)
        gains_db = np.sort(np.concatenate(self._gains_db, axis=1)[heard])
        outliers = gains_db.shape[1] // 10
        return gains_db[:, -outliers] - gains_db[:, outliers] > WANDER_DB

    def _weigh(self, microphone: int, charge: Kind | None) -> None:
        suspicion = self._suspicion[microphone] + (1 if charge else -1)
        self._suspicion[microphone] = min(max(suspicion, 0), MOST_SUSPICION)
        if charge:
            self._charges[microphone][charge] += 1
            plain = charge not in ("processed", "muffled") and not self._proven[microphone]
            if plain or suspicion >= PATIENCE:
                self.bad[microphone] = self._charges[microphone].most_common(1)[0][0]
        elif suspicion <= 0:
            self._proven[microphone] = True
            self._charges[microphone].clear()
            self.bad.pop(microphone, None)


def _only_hiss(block: BlockStatistics, microphone: int) -> bool:
    """Hiss is faint and stays level, where a signal swells and fades."""
    levels, bass = np.square(np.abs(block.spectra[microphone])).sum(axis=1), block.bass_power.sum(axis=1)
    return bool(levels.max() < 2 * levels.min() and bass[microphone] < np.median(bass) / 4)
