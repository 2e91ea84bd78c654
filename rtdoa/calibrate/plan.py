"""Which positions a guided run asks for, and in what order."""

from dataclasses import dataclass, replace

import numpy as np

from rtdoa.arrays.catalogue import product_name
from rtdoa.arrays.geometry import MicArray
from rtdoa.calibrate.fit import MIN_TAKES, check_calibratable
from rtdoa.errors import RtdoaError

TABLE_STEP_DEG, SMALLEST_STEP_DEG = 2.0, 0.5
MARK_STEP_DEG = 20.0  # between the stops of a slow turn, and on a further ring
PASSES_DEG = (60, 30, 10)
ELEVATIONS_DEG = (10, 75)  # of a further ring, above or below


@dataclass(frozen=True)
class Plan:
    array: MicArray
    device: str
    azimuths_deg: list[float]
    continuous: bool = False  # one slow turn, which stops at these and is heard between them too
    elevation_deg: float = 0.0

    @classmethod
    def of(
        cls,
        array: MicArray,
        device: str,
        step_deg: float | None = None,
        range_deg: tuple[float, float] | None = None,
        *,
        continuous: bool = False,
    ) -> Plan:
        check_calibratable(array)
        start_deg, stop_deg = range_deg or default_range_deg(array)
        if stop_deg < start_deg and array.coverage.axis_deg is not None:  # a half circle may run through 0
            stop_deg += 360
        if step_deg is None:
            step_deg = min(MARK_STEP_DEG, (stop_deg - start_deg) / MIN_TAKES) if continuous else TABLE_STEP_DEG
        if not (step_deg >= SMALLEST_STEP_DEG and 0 < stop_deg - start_deg <= 360):
            raise RtdoaError(
                f"The step must be {SMALLEST_STEP_DEG} degrees or more, and the range must rise, by 360 at most."
            )
        offsets_deg = np.arange(0, min(stop_deg - start_deg + 1e-6, 360 - 1e-6), step_deg)
        if len(offsets_deg) < MIN_TAKES:
            raise RtdoaError(
                f"That gives {len(offsets_deg)} positions, and {MIN_TAKES} are needed.", "Take a smaller step."
            )
        azimuths_deg = ((start_deg + offsets_deg) % 360).round(1)
        if not np.allclose(array.coverage.fold_deg(azimuths_deg), azimuths_deg, atol=0.2):
            first_deg, last_deg = default_range_deg(array)
            raise RtdoaError(
                f"A line hears only {first_deg:.0f} to {last_deg:.0f} degrees.", "Keep the range within that."
            )
        return cls(array, product_name(device), azimuths_deg.tolist(), continuous)

    @property
    def step_deg(self) -> float:
        return (self.azimuths_deg[1] - self.azimuths_deg[0]) % 360

    @property
    def order_deg(self) -> list[float]:
        """Coarse to fine, so that a run is worth finishing at any time. A slow turn only goes onwards."""
        strides = [1] if self.continuous else [*(max(1, round(each / self.step_deg)) for each in PASSES_DEG), 1]
        return list(dict.fromkeys(azimuth for stride in strides for azimuth in self.azimuths_deg[::stride]))

    @property
    def goes_round(self) -> bool:
        return (self.azimuths_deg[0] - self.azimuths_deg[-1]) % 360 < 1.5 * self.step_deg

    def ring(self, elevation_deg: float) -> Plan:
        """A coarse turn with the loudspeaker raised or lowered, for a body whose shadow changes with height."""
        if not ELEVATIONS_DEG[0] <= abs(elevation_deg) <= ELEVATIONS_DEG[1]:
            raise RtdoaError("A further ring lies {} to {} degrees above or below the level.".format(*ELEVATIONS_DEG))
        if self.array.coverage.dimensions == 1:
            raise RtdoaError("A line cannot tell height, so a further ring would add nothing.")
        stride = max(1, min(round(MARK_STEP_DEG / self.step_deg), len(self.azimuths_deg) // MIN_TAKES))
        return replace(self, azimuths_deg=self.azimuths_deg[::stride], elevation_deg=round(elevation_deg))


def default_range_deg(array: MicArray) -> tuple[float, float]:
    start_deg, span_deg = array.coverage.span_deg
    return start_deg, start_deg + span_deg
