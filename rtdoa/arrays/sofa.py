"""Measured impulse responses from a SOFA file (AES69). D directions, M microphones, N taps, F frequencies."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rtdoa.arrays.gaps import leave_a_gap, vouched_for
from rtdoa.arrays.geometry import MAX_MICROPHONES, MIN_SPACING_M, spread_out
from rtdoa.arrays.measured import Measured
from rtdoa.arrays.response import OpenAir
from rtdoa.dsp.angles import SOUND_SPEED_M_S, angles_deg, unit_vectors
from rtdoa.dsp.frames import NYQUIST_SHARE
from rtdoa.dsp.lattices import even_sphere
from rtdoa.errors import RtdoaError

LEAST_DIRECTIONS, MOST_DIRECTIONS = 5, 400  # of more, an even sample is kept: one every 10 degrees of a sphere
MOST_MEASUREMENTS, MOST_TAPS = 200_000, 1 << 20
KNOT_HZ, HIGHEST_HZ = 250.0, 20_000.0
BEFORE_S, AFTER_S = 0.001, 0.003  # round the direct sound: a body's own echoes fall within, and a room's do not
DELAYS_UP_TO_HZ = 6000.0
DRAWN_SIDE = "GLOBAL_DeviceSide"  # a calibration's file has it, unless that array too faced the listener's front


def read_sofa(path: Path) -> tuple[np.ndarray, Measured, list[int]]:
    """The microphones' positions, their responses and, if a calibration wrote the file, their channels."""
    path = path.resolve()  # netCDF would fetch a name that looks like an address
    try:
        return _read(path, path.stat().st_mtime_ns)
    except OSError as error:
        raise RtdoaError(f"Cannot read {path} as SOFA: {error.strerror or error}.") from None
    except (AttributeError, IndexError, ValueError, TypeError, RuntimeError) as error:
        raise RtdoaError(f"{path} is not a SOFA file of impulse responses: {str(error).rstrip('.')}.") from None


@lru_cache(2)
def _read(path: Path, _modified_ns: int) -> tuple[np.ndarray, Measured, list[int]]:
    from sofar import SofaStream  # late, as it takes half a second

    with SofaStream(str(path)) as file:
        if str(file.GLOBAL_DataType).upper() != "FIR":
            raise ValueError(f"its data type is {file.GLOBAL_DataType}, and FIR is needed")
        measurements, count, taps = file.Data_IR.shape
        if measurements > MOST_MEASUREMENTS or not 2 <= count <= MAX_MICROPHONES or taps > MOST_TAPS:
            raise ValueError(
                f"it has {measurements} measurements of {taps} taps at {count} receivers. The limits are "
                f"{MOST_MEASUREMENTS}, {MOST_TAPS}, and 2 to {MAX_MICROPHONES}"
            )
        directions = np.broadcast_to(_directions(file), (measurements, 3))
        distinct = np.unique(directions.round(3), axis=0, return_index=True)[1]
        if len(distinct) < LEAST_DIRECTIONS:
            raise ValueError(f"it measures {len(distinct)} directions, and {LEAST_DIRECTIONS} are needed")
        kept = np.sort(distinct[spread_out(directions[distinct], MOST_DIRECTIONS)])
        stated_m = _cartesian(_numbers(file.ReceiverPosition).reshape(count, 3, -1)[..., 0], file.ReceiverPosition_Type)
        channels = list(map(int, str(getattr(file, "GLOBAL_DeviceChannels", "")).split()))
        faces_ahead = not hasattr(file, DRAWN_SIDE)
        rate_hz = float(_numbers(file.Data_SamplingRate).ravel()[0])
        if not 8000 <= rate_hz <= 768_000:
            raise ValueError(f"its sample rate is {rate_hz:g} Hz")
        delays_s = np.broadcast_to(_numbers(file.Data_Delay), (measurements, count))[kept] / rate_hz
        crossing_s = np.linalg.norm(np.ptp(stated_m, axis=0)) / SOUND_SPEED_M_S
        direct = np.array([_direct(_numbers(file.Data_IR, int(d)), rate_hz, min(crossing_s, 0.03)) for d in kept])
    measured = _measured(direct, delays_s, rate_hz, directions[kept], stated_m, str(path))
    placed = np.linalg.norm(stated_m[:, None] - stated_m, axis=2)[np.triu_indices(count, 1)].min() >= MIN_SPACING_M
    positions_m = stated_m if placed else measured.acoustic_positions_m.round(5)
    return positions_m, replace(_completed(measured, positions_m), faces_ahead=faces_ahead), channels


def _numbers(variable: Any, index: int | slice = slice(None)) -> np.ndarray:
    values = np.ma.filled(variable[index].astype(float), np.nan)
    if not np.isfinite(values).all():
        raise ValueError(f"{variable.name} has missing values")
    return values


def _cartesian(rows: np.ndarray, kind: str) -> np.ndarray:
    return rows[:, 2:] * unit_vectors(rows[:, 0], rows[:, 1]) if kind.lower() == "spherical" else rows


def _directions(file: Any) -> np.ndarray:
    """(D, 3), in the listener's frame: either the source or the array may have been turned between measurements."""

    def vectors(name: str, default: list[float], typed_by: str = "") -> np.ndarray:
        if not hasattr(file, name):
            return np.array([default])
        return _cartesian(_numbers(getattr(file, name)), getattr(file, f"{typed_by or name}_Type", "cartesian"))

    def unit(rows: np.ndarray) -> np.ndarray:
        if not (lengths := np.linalg.norm(rows, axis=1, keepdims=True)).all():
            raise ValueError("a source stands where the listener does, or the listener faces nowhere")
        return rows / lengths

    ahead = unit(vectors("ListenerView", [1, 0, 0]))
    left = unit(np.cross(vectors("ListenerUp", [0, 0, 1], "ListenerView"), ahead))
    towards = unit(vectors("SourcePosition", [0, 0, 0]) - vectors("ListenerPosition", [0, 0, 0]))
    return np.stack([np.sum(towards * axis, axis=1) for axis in (ahead, left, np.cross(ahead, left))], axis=1)


def _direct(responses: np.ndarray, rate_hz: float, crossing_s: float) -> np.ndarray:
    """Of (M, N), the stretch round the first arrival, faded out."""
    before, after = round(BEFORE_S * rate_hz), round((AFTER_S + crossing_s) * rate_hz)
    energy = np.square(responses).sum(axis=0)
    if not energy.any():
        raise ValueError("a measurement is silent")
    first = int(np.argmax(energy > 0.1 * energy.max()))
    fade = np.minimum(1, np.arange(before + after, 0, -1) / before)
    return np.pad(responses, [(0, 0), (before, after)])[:, first : first + before + after] * fade


def _measured(
    direct: np.ndarray, delays_s: np.ndarray, rate_hz: float, directions: np.ndarray, stated_m: np.ndarray, path: str
) -> Measured:
    time_s = np.arange(direct.shape[2]) / rate_hz
    # A response's delay is the slope of its phase, from one frequency to the next.
    spectra = np.fft.rfft(direct, 2 * len(time_s))[..., 1 : round(DELAYS_UP_TO_HZ * 2 * len(time_s) / rate_hz)]
    slopes = np.angle(np.sum(spectra[..., :-1] * spectra[..., 1:].conj(), axis=2)) % (2 * np.pi)
    leads_m = -SOUND_SPEED_M_S * (delays_s + slopes / np.pi * len(time_s) / rate_hz) - directions @ stated_m.T
    leads_m -= leads_m.mean(axis=1, keepdims=True)
    # Along an axis that the directions do not span, the positions stay as they are stated.
    acoustic_m = stated_m + np.linalg.lstsq(directions - directions.mean(axis=0), leads_m, 0.05)[0].T
    knots_hz = np.arange(KNOT_HZ / 2, min(HIGHEST_HZ, NYQUIST_SHARE * rate_hz), KNOT_HZ)
    turns = -2j * np.pi * knots_hz
    heard = np.moveaxis(direct @ np.exp(time_s[:, None] * turns) * np.exp(delays_s[..., None] * turns), 2, 0)
    residuals = heard * OpenAir(acoustic_m, SOUND_SPEED_M_S)(knots_hz, directions).conj()
    # What all the microphones share, such as the loudspeaker's own colour, tells nothing of direction.
    shared = np.exp(1j * np.angle(residuals.sum(axis=2))) * np.sqrt(np.mean(np.abs(residuals) ** 2, axis=2) + 1e-30)
    return Measured(acoustic_m, knots_hz, directions, (residuals / shared[..., None]).astype(np.complex64), path)


def _completed(measured: Measured, positions_m: np.ndarray) -> Measured:
    """If part of the circle was left out, the array is open air there. The nearest measurement would be worse."""
    if not leave_a_gap(measured_deg := angles_deg(measured.directions)[0], np.arange(360.0)):
        return measured
    others = even_sphere(MOST_DIRECTIONS)
    others = others[vouched_for(measured_deg, angles_deg(others)[0]) < 0.5]
    residuals = OpenAir(positions_m - measured.acoustic_positions_m, SOUND_SPEED_M_S)(measured.frequencies_hz, others)
    residuals = np.concatenate([measured.residuals, residuals], axis=1)
    return replace(measured, directions=np.r_[measured.directions, others], residuals=residuals)
