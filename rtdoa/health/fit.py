"""How much of the coherence between microphones a geometry can explain.

Shapes: F cells of frequency, S glimpses, M microphones, P pairs, D directions.
"""

import numpy as np

from rtdoa.arrays.geometry import THINNEST, MicArray
from rtdoa.dsp.angles import SOUND_SPEED_M_S, unit_vectors
from rtdoa.health.glimpse import CELL_HZ

MOST_WAVELENGTHS = 2.5  # across the array; shorter waves would need many more directions
MOST_VALUES = 2500  # F * P, past which cells are skipped
_SPHERE = unit_vectors(137.508 * np.arange(400), np.rad2deg(np.arcsin(np.linspace(1, -1, 400)))).astype(np.float32)


def telling_cells(array: MicArray, coherence: np.ndarray) -> np.ndarray:
    """Up to the shortest wave worth fitting, or further if the array sounds smaller than it is said to be."""
    count = int(np.searchsorted(CELL_HZ, MOST_WAVELENGTHS * SOUND_SPEED_M_S / array.aperture_m))
    count = min(max(4, count, 3 * int(np.sum(agreement(coherence) > 0.5))), len(CELL_HZ))
    return np.arange(0, count, -(-count * len(array) * (len(array) - 1) // (2 * MOST_VALUES)))


def agreement(coherence: np.ndarray) -> np.ndarray:
    """(F,), from (F, M, M): 1 where all the microphones hear the same."""
    count = coherence.shape[1]
    return (coherence.real.sum(axis=(1, 2)) - np.trace(coherence.real, axis1=1, axis2=2)) / (count * (count - 1))


class FieldFit:
    """Explains each glimpse as one plane wave and a diffuse room, mixed freely at each frequency.

    The wave tests the delays. The room tests the distances, which tells apart microphones that hear the wave at once.
    """

    def __init__(self, array: MicArray, cells: np.ndarray, scale: float = 1.0) -> None:
        self._pairs, self._sampled = np.triu_indices(len(array), 1), array.pairs
        self._wavenumbers = (2 * np.pi * scale / SOUND_SPEED_M_S * CELL_HZ[cells, None, None]).astype(np.float32)
        positions_m = array.room_positions.astype(np.float32)
        self._baselines_m, sampled_m = (
            positions_m[one] - positions_m[other] for one, other in (self._pairs, array.pairs)
        )
        self._to_turn = np.linalg.pinv(self._baselines_m, THINNEST)
        room = np.sinc(self._wavenumbers * np.linalg.norm(self._baselines_m, axis=1) / np.float32(np.pi))
        self._room = room / np.sqrt(np.square(room).sum(axis=2, keepdims=True) + np.float32(0.01 * room.shape[2]))
        heard = _SPHERE if array.has_height else _SPHERE[: len(_SPHERE) // 2]
        self._directions = heard @ (self._to_turn @ self._baselines_m)  # without the part that the array cannot sense
        phases = self._wavenumbers * (sampled_m @ self._directions.T)
        self._waves = np.concatenate([np.cos(phases), np.sin(phases)], axis=1)  # (F, 2 * sampled pairs, D)

    def explained(self, coherences: np.ndarray, order: np.ndarray) -> np.ndarray:
        """(S,), from (F, S, M, M) and the microphone that is taken to stand at each position."""
        sampled, pairs = (coherences[..., order[one], order[other]] for one, other in (self._sampled, self._pairs))
        matches = np.maximum(np.concatenate([sampled.real, sampled.imag], axis=2) @ self._waves, 0)
        directions = self._directions[np.einsum("fsd,fsd->sd", matches, matches).argmax(axis=1)]
        real, imaginary = np.ascontiguousarray(pairs.real), np.ascontiguousarray(pairs.imag)
        by_room = (real * self._room).sum(axis=2)
        best = np.zeros(len(directions), np.float32)
        for _ in range(3):  # off the grid, or luck with it would decide between geometries that fit equally well
            phases = self._wavenumbers * (directions @ self._baselines_m.T)
            cosines, sines = np.cos(phases), np.sin(phases)
            match = np.maximum((real * cosines + imaginary * sines).sum(axis=2), 0)
            shared, count = (cosines * self._room).sum(axis=2), real.shape[2]
            wave = np.maximum(match - shared * by_room, 0) / (1.002 * count - shared**2)
            both = by_room**2 + wave * (match - shared * by_room)
            either = np.maximum(np.maximum(by_room, 0) ** 2, match**2 / count)
            best = np.maximum(best, np.maximum(both * (by_room > wave * shared), either).sum(axis=0))
            wave = np.minimum(wave, match / count)
            pulls = (wave[..., None] * self._wavenumbers * (imaginary * cosines - real * sines)).sum(axis=0)
            stiffness = np.square(wave[..., None] * self._wavenumbers).sum(axis=0) + 1e-9
            directions = directions + pulls / stiffness @ self._to_turn.T
            directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1)
        return best / count

    def total(self, coherences: np.ndarray) -> np.ndarray:
        """(S,): what there is to explain."""
        return np.square(np.abs(coherences[..., *self._pairs])).mean(axis=2).sum(axis=0)
