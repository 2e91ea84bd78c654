"""How much of the coherence between microphones a geometry can explain.

Shapes: F cells of frequency, S blocks, M microphones, P pairs, D directions.
"""

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.lattices import even_sphere
from rtdoa.health.statistics import CELL_HZ

MOST_WAVELENGTHS = 2.5  # across the array; shorter waves would need many more directions
MOST_VALUES = 2500  # F * P, past which cells are skipped
NEAREST_M, ROUNDS = 0.15, 3
FREE_LEADS = np.linspace(-1.5, 1.5, 41, dtype=np.float32)  # in apertures
STEADINESS = 3.5  # standard errors
_SPHERE = even_sphere(400).astype(np.float32)


def informative_cells(array: MicArray, coherence: np.ndarray) -> np.ndarray:
    """Up to the shortest wave worth fitting, or further if the array sounds smaller than it is said to be."""
    count = int(np.searchsorted(CELL_HZ, MOST_WAVELENGTHS / array.crossing_s))
    count = min(max(4, count, 3 * int(np.sum(agreement(coherence) > 0.5))), len(CELL_HZ))
    return np.arange(0, count, -(-count * len(array) * (len(array) - 1) // (2 * MOST_VALUES)))


def agreement(coherence: np.ndarray) -> np.ndarray:
    """(F,), from (F, M, M): 1 where all the microphones hear the same."""
    count = coherence.shape[1]
    return (coherence.real.sum(axis=(1, 2)) - np.trace(coherence.real, axis1=1, axis2=2)) / (count * (count - 1))


def steady_sum(gains: np.ndarray) -> float:
    """Of one fit's gains over another, (S,). Zero unless the blocks agree on its sign."""
    return float(gains.sum()) if abs(gains.mean()) * np.sqrt(len(gains) - 1) > STEADINESS * gains.std() else 0.0


class FieldFit:
    """Explains each block as one plane wave and a diffuse room, mixed freely at each frequency.

    The wave tests the delays. The room tests the distances, which tells apart microphones that hear the wave at once.
    """

    def __init__(self, array: MicArray, cells: np.ndarray, scale: float = 1.0) -> None:
        self._pairs, self._sampled = np.triu_indices(len(array), 1), array.pairs
        self._wavenumbers = (2 * np.pi * scale / array.sound_speed_m_s * CELL_HZ[cells, None, None]).astype(np.float32)
        self._nearest_m, self._aperture_m = max(NEAREST_M, array.aperture_m / 2), array.aperture_m
        self._positions_m = positions_m = (array.acoustic_positions_m @ array.rotation.T).astype(np.float32)
        self._baselines_m, sampled_m = (
            positions_m[one] - positions_m[other] for one, other in (self._pairs, array.pairs)
        )
        self._to_turn = np.linalg.pinv(self._baselines_m, array.coverage.thinnest)
        room = np.sinc(self._wavenumbers * np.linalg.norm(self._baselines_m, axis=1) / np.float32(np.pi))
        self._room = room / np.sqrt(np.square(room).sum(axis=2, keepdims=True) + np.float32(0.01 * room.shape[2]))
        heard = _SPHERE if array.coverage.has_height else _SPHERE[: len(_SPHERE) // 2]
        self._directions = heard @ (self._to_turn @ self._baselines_m)  # without the part that the array cannot sense
        phases = self._wavenumbers * (sampled_m @ self._directions.T)
        self._waves = np.concatenate([np.cos(phases), np.sin(phases)], axis=1)  # (F, 2 * sampled pairs, D)

    def explained(self, coherences: np.ndarray, order: np.ndarray, *, near: bool = False) -> np.ndarray:
        """(S,), from (F, S, M, M) and the microphone that is taken to stand at each position.

        With `near`, the wave may be curved, as a close talker's is.
        """
        sampled, pairs = (coherences[..., order[one], order[other]] for one, other in (self._sampled, self._pairs))
        matches = np.maximum(np.concatenate([sampled.real, sampled.imag], axis=2) @ self._waves, 0)
        directions = self._directions[np.einsum("fsd,fsd->sd", matches, matches).argmax(axis=1)]
        real, imaginary = np.ascontiguousarray(pairs.real), np.ascontiguousarray(pairs.imag)
        curvatures = np.zeros((len(directions), 1), np.float32)  # one over the distance
        best = np.zeros(len(directions), np.float32)
        for _ in range(ROUNDS):  # off the grid, or luck with it would decide between geometries that fit equally well
            bends_m2 = self._bends_m2(directions)
            explained, errors_m = self._mixed(
                real, imaginary, self._wavenumbers * (directions @ self._baselines_m.T + curvatures * bends_m2)
            )
            best = np.maximum(best, explained)
            directions = directions + errors_m @ self._to_turn.T
            directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1)
            if near:
                pull = np.sum(errors_m * bends_m2, axis=1, keepdims=True)
                stiffness = np.square(bends_m2).sum(axis=1, keepdims=True) + 1e-12
                curvatures = np.clip(curvatures + pull / stiffness, 0, 1 / self._nearest_m)
        return best

    def explained_by(self, waves: np.ndarray, coherences: np.ndarray) -> np.ndarray:
        """(S,), where the wave is the best of these, (F, D, M), and not one in open air."""
        unit = waves / (np.abs(waves) + 1e-9)
        matches = np.maximum(np.einsum("fsdm,fdm->fsd", unit.conj()[:, None] @ coherences, unit).real, 0)
        best = unit[:, np.square(matches).sum(axis=0).argmax(axis=1)]
        pairs = coherences[..., *self._pairs]
        phases = np.angle(best[..., self._pairs[0]] * best[..., self._pairs[1]].conj())
        return self._mixed(pairs.real, pairs.imag, phases)[0]

    def explained_freely(self, coherences: np.ndarray) -> np.ndarray:
        """(S,), where the wave may reach each microphone at any time, as it would in some other geometry."""
        tried_m, count = FREE_LEADS * np.float32(self._aperture_m), coherences.shape[2]
        turns = np.exp(-1j * self._wavenumbers[:, 0] * tried_m)
        others = coherences * (1 - np.eye(count, dtype=np.float32))
        chosen = (coherences[..., 0].transpose(1, 2, 0) @ turns).real.argmax(axis=2)
        for microphone in range(count):  # first against one microphone, and now against all
            aligned = np.sum(others[:, :, microphone] * turns[:, chosen].conj(), axis=2)
            chosen[:, microphone] = (aligned.T @ turns).real.argmax(axis=1)
        to_pairs = np.subtract(*(np.eye(count, dtype=np.float32)[:, side] for side in self._pairs))
        pairs, leads_m, best = coherences[..., *self._pairs], tried_m[chosen], np.zeros(len(chosen), np.float32)
        for _ in range(ROUNDS):
            explained, errors_m = self._mixed(pairs.real, pairs.imag, self._wavenumbers * (leads_m @ to_pairs))
            best, leads_m = np.maximum(best, explained), leads_m + errors_m @ to_pairs.T / count
        return best

    def _bends_m2(self, directions: np.ndarray) -> np.ndarray:
        """(S, P): how each pair's lead changes with the wave's curvature, less what a turn would do as well."""
        sags = (np.square(directions @ self._positions_m.T) - np.square(self._positions_m).sum(axis=1)) / 2
        bends_m2 = sags[:, self._pairs[0]] - sags[:, self._pairs[1]]
        return bends_m2 - bends_m2 @ self._to_turn.T @ self._baselines_m.T

    def _mixed(self, real: np.ndarray, imaginary: np.ndarray, phases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the best mix of the room and a wave with these phases explains; and each pair's error in lead."""
        count = real.shape[2]
        cosines, sines = np.cos(phases), np.sin(phases)
        by_wave = np.maximum((real * cosines + imaginary * sines).sum(axis=2), 0)
        by_room, shared = (real * self._room).sum(axis=2), (cosines * self._room).sum(axis=2)
        wave = np.maximum(by_wave - shared * by_room, 0) / (1.002 * count - shared**2)
        both = np.where(by_room > wave * shared, by_room**2 + wave * (by_wave - shared * by_room), 0)
        either = np.maximum(np.maximum(by_room, 0) ** 2, by_wave**2 / count)  # neither share may be negative
        slopes = np.minimum(wave, by_wave / count)[..., None] * self._wavenumbers
        errors_m = (slopes * (imaginary * cosines - real * sines)).sum(axis=0) / (np.square(slopes).sum(axis=0) + 1e-9)
        return np.maximum(both, either).sum(axis=0) / count, errors_m

    def total(self, coherences: np.ndarray) -> np.ndarray:
        """(S,): what there is to explain."""
        return np.square(np.abs(coherences[..., *self._pairs])).mean(axis=2).sum(axis=0)
