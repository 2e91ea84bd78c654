"""Whether the channels' order, and the array's size and shape, fit the sound."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rtdoa.arrays.geometry import MicArray
from rtdoa.dsp.lattices import even_sphere
from rtdoa.errors import RtdoaError
from rtdoa.health.fit import FieldFit, agreement, informative_cells, steady_sum
from rtdoa.health.orders import Neighbourliness, plainest, symmetries
from rtdoa.health.statistics import CELL_HZ

CANDIDATES, SWAPS, MOST_ROUNDS = 5, 8, 6
# A rival must explain this share of what the array as described leaves over.
ORDER_MARGIN, SCALE_MARGIN = 0.05, 0.05
LONGEST_CROSSING_S, DOUBTING_GAIN = 0.004, 0.01
SCALES = np.array([0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.63, 0.8, 1.0, 1.25, 1.6, 2.0, 2.5, 3.2, 5.0, 10.0])
BODY_SCALES = (1.0, 1.2, 1.4)  # an egg or a head is larger than the sphere through its microphones
AS_GOOD = 0.995  # of the best fit. A larger plane with a higher source fits alike, so the smallest counts
MISFIT_MARGIN, MISFIT_SHARE = 0.1, 0.3  # of what free delays explain; of what the array as described leaves over
MISFIT_TOP_HZ = 4500  # a case bends shorter waves too much
FAIR_SCALES = (0.7, 1.7)  # a casing, or a room whose echoes are mostly level, makes an array sound larger


@dataclass(frozen=True)
class Layout:
    order: tuple[int, ...] | None = None  # the microphone that stands at each position, if not as described
    scale: float | None = None  # the true size against the described one, if they are far apart
    close_call: bool = False  # another order or shape fits about as well
    misshapen: bool = False  # no order and no size fits the delays


def can_judge(array: MicArray, coherence: np.ndarray | None = None) -> bool:
    """Three microphones fit nearly any order, and those that are metres apart share too little of a block.

    Unless they are not: if by the `coherence`, (F, M, M), they all hear the bass alike, the unit may be mistaken.
    """
    sounds_small = coherence is not None and agreement(coherence)[:4].min() > 0.5
    return len(array) > 3 and not array.ambisonics and bool(array.crossing_s < LONGEST_CROSSING_S or sounds_small)


def order_in_doubt(array: MicArray, coherence: np.ndarray, verdict: Layout) -> bool:
    """Whether the quick guide, on (F, M, M), would swap two microphones of the order that was found."""
    order = np.array(verdict.order or range(len(array)))
    return Neighbourliness(array, coherence[informative_cells(array, coherence)]).best_gain(order) > DOUBTING_GAIN


def judge_layout(array: MicArray, coherences: np.ndarray, *, thorough: bool) -> Layout:
    """From informative blocks, (S, F, M, M). Unless `thorough`, an order that the quick guide likes best passes."""
    cells, own = informative_cells(array, coherences.mean(axis=0)), np.arange(len(array))
    heard = coherences.swapaxes(0, 1)[cells]
    fit = FieldFit(array, cells)
    as_described = fit.explained(heard, own, near=True)  # rivals get no such benefit of the doubt
    verdict = _verdict(array, fit, cells, heard, as_described, thorough)
    if verdict.order or verdict.scale:  # a drawing often leaves out the case, which harms no azimuth
        as_described = max([as_described, *_on_a_body(array, cells, heard)], key=np.sum)
        verdict = _verdict(array, fit, cells, heard, as_described, thorough)
    if verdict.order or verdict.scale or array.correction or array.measured:  # those have measured the true delays
        return verdict
    misfit = _misfit(array, cells[CELL_HZ[cells] < MISFIT_TOP_HZ], coherences.swapaxes(0, 1))
    return Layout(close_call=verdict.close_call or 0.5 < misfit <= 1, misshapen=misfit > 1)


def _misfit(array: MicArray, cells: np.ndarray, coherences: np.ndarray) -> float:
    """How far free delays lead the array, in open air or on a body: past 1, clearly.

    They must lead by much, and then explain much of what is left. Knocks, or two loudspeakers, fit no one wave.
    """
    fit, heard = FieldFit(array, cells), coherences[cells]
    freely, tried = fit.explained_freely(heard), [fit.explained(heard, np.arange(len(array)), near=True)]
    if np.sum(freely - tried[0]) > MISFIT_MARGIN / 2 * freely.sum():
        electrical = fit.explained_by(np.ones((len(cells), 1, len(array))), heard)
        tried += [electrical, *_on_a_body(array, cells, heard)]
    as_described = np.max(tried, axis=0)
    needed = max(MISFIT_MARGIN * freely.sum(), MISFIT_SHARE * np.sum(fit.total(heard) - as_described))
    return steady_sum(freely - as_described) / float(needed + 1e-9)


def _on_a_body(array: MicArray, cells: np.ndarray, heard: np.ndarray) -> Iterator[np.ndarray]:
    """What spheres through the microphones would explain, if there are any."""
    for scale in BODY_SCALES:
        with suppress(RtdoaError):
            on_body = replace(array, positions=scale * (array.positions - array.positions.mean(axis=0)), body="sphere")
            yield FieldFit(on_body, cells).explained_by(on_body.response(CELL_HZ[cells], even_sphere(300)), heard)


def _verdict(
    array: MicArray, fit: FieldFit, cells: np.ndarray, heard: np.ndarray, as_described: np.ndarray, thorough: bool
) -> Layout:
    own, left_over = np.arange(len(array)), np.sum(1.03 * fit.total(heard) - as_described)

    def lead(explained: np.ndarray) -> float:
        return steady_sum(explained - as_described) / float(left_over)

    def scaled(scale: float) -> np.ndarray:
        return FieldFit(array, cells, scale).explained(heard, own)

    scale, scale_lead = 1.0, 0.0
    if max(scaled(edge).sum() for edge in FAIR_SCALES) > fit.explained(heard, own).sum():
        tried = {float(s): scaled(s) for s in SCALES}
        best = max(tried, key=lambda s: tried[s].sum())
        scale = min(s for s in tried if s >= min(best, 1) and tried[s].sum() >= AS_GOOD * tried[best].sum())
        scale_lead = 0.0 if FAIR_SCALES[0] < scale < FAIR_SCALES[1] else lead(tried[scale])
    rival = _best_rival(array, fit, heard, thorough)
    order, order_lead, margin = None, -np.inf, ORDER_MARGIN
    if rival is not None:
        order, order_lead = tuple(rival[0].tolist()), lead(rival[1])
        margin *= 1 - np.mean(rival[0] == own) ** 2  # the share of the pairs that it changes
    if scale_lead > max(SCALE_MARGIN, order_lead):
        return Layout(scale=scale)
    return Layout(order) if order_lead > margin else Layout(close_call=bool(order_lead > -margin / 2))


def _best_rival(
    array: MicArray, fit: FieldFit, heard: np.ndarray, thorough: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """The other order that explains most, and how much, by swaps from the guide's candidates."""
    alike, guide, own = symmetries(array), Neighbourliness(array, heard.mean(axis=1)), tuple(range(len(array)))
    candidates = list(dict.fromkeys(plainest(order, alike) for order in guide.candidates()))[:CANDIDATES]
    if candidates[0] == own and not thorough:
        return None
    tried: dict[tuple[int, ...], np.ndarray] = {}
    fresh = [own, *candidates]
    for _ in range(MOST_ROUNDS):
        tried |= {order: fit.explained(heard, np.array(order)) for order in dict.fromkeys(fresh) if order not in tried}
        best = max(tried, key=lambda order: tried[order].sum())
        fresh = [plainest(order, alike) for order in islice(guide.swaps(np.array(best)), SWAPS)]
    rival = max(tried.keys() - {own}, key=lambda order: tried[order].sum(), default=None)
    return None if rival is None else (np.array(rival), tried[rival])
