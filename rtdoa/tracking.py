"""Gives detections ids that last through pauses and crossings."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rtdoa.dsp.angles import wrap_deg
from rtdoa.report import Detection, Source

GATE_DEG = 16.0
MERGE_DEG = 20.0  # two sources closer than this can show as one peak
CROSSING_DEG_S, CROSSING_S = 9.0, 2.5  # the least closing speed that counts as crossing, and the longest it may take
MEMORY_S = 10.5
KEEP_SHARE = 0.6  # of the threshold: a reported source stays down to this
SPEED_S, COAST_S, ELEVATION_S = 0.7, 1.2, 0.6  # time constants


@dataclass(slots=True, eq=False)
class _Track:
    id: int
    azimuth_deg: float  # where it is expected now
    seen_deg: float
    seen_s: float
    born_s: float
    trail_deg: float  # lags behind the azimuth by speed x SPEED_S
    ring_profile: list[float]
    speed_deg_s: float = 0.0
    reported: bool = False

    def distance_deg(self, azimuth_deg: float) -> float:
        expected = abs(wrap_deg(azimuth_deg - self.azimuth_deg))
        return expected if self.reported else min(expected, abs(wrap_deg(azimuth_deg - self.seen_deg)))


class Tracker:
    """The estimators smooth over time, so a detection's azimuth is reported as it is, with no further lag."""

    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._next_id, self._time_s, self._reported = 1, 0.0, 0

    def forget(self) -> None:
        self._tracks = []

    def update(
        self,
        time_s: float,
        detections: list[Detection],
        threshold: float,
        elevation_of: Callable[[list[float]], float | None],
    ) -> list[Source]:
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        self._predict(elapsed_s)
        detections = [d for d in detections if d.audible or d.confidence >= KEEP_SHARE * threshold]
        found: list[tuple[_Track, float, float]] = []
        for detection, track in self._match(detections, threshold):
            self._observe(track, detection, elapsed_s, crossing := self._crossing(track, detection, detections))
            if crossing is None:
                found.append((track, detection.azimuth_deg, detection.confidence))
            else:
                found += [(t, t.azimuth_deg, detection.confidence) for t in (track, crossing)]
        sources = {}
        for track, azimuth_deg, confidence in found:
            elevation_deg = elevation_of(track.ring_profile)
            elevation_deg = None if elevation_deg is None else round(elevation_deg, 1) + 0.0
            sources[track.id] = Source(track.id, round(azimuth_deg % 360, 2) % 360, elevation_deg, round(confidence, 2))
        self._reported = len(sources)
        for track in self._tracks:
            track.reported = track.id in sources
        return [sources[key] for key in sorted(sources)]

    def _predict(self, elapsed_s: float) -> None:
        self._tracks = [track for track in self._tracks if self._time_s - track.seen_s <= MEMORY_S]
        fading = math.exp(-elapsed_s / COAST_S)
        for track in self._tracks:
            track.azimuth_deg += track.speed_deg_s * min(elapsed_s, COAST_S)
            if not track.reported:
                track.speed_deg_s *= fading

    def _match(self, detections: list[Detection], threshold: float) -> list[tuple[Detection, _Track]]:
        """Nearest first, and sounding tracks before silent ones. A strong detection left over starts a track."""
        strong = [d.audible or d.confidence >= threshold for d in detections]
        candidates = sorted(
            (distance + (0 if track.reported else 6), index, track.id, track)
            for index, detection in enumerate(detections)
            for track in self._tracks
            if (strong[index] or track.reported)
            and (distance := track.distance_deg(detection.azimuth_deg)) <= GATE_DEG + 0.3 * abs(track.speed_deg_s)
        )
        matched: dict[int, _Track] = {}
        for _, index, _, track in candidates:
            if index not in matched and track not in matched.values():
                matched[index] = track
        for index, detection in enumerate(detections):
            if strong[index] and index not in matched:
                at, now = detection.azimuth_deg, self._time_s
                matched[index] = _Track(self._next_id, at, at, now, now, at, [0.0] * len(detection.ring_profile))
                self._tracks.append(matched[index])
                self._next_id += 1
        return [(detections[index], track) for index, track in matched.items()]

    def _crossing(self, track: _Track, detection: Detection, detections: list[Detection]) -> _Track | None:
        """Another sounding track that is passing through `track`, and has no peak of its own."""
        if len(detections) >= self._reported or not track.reported or self._time_s - track.seen_s > CROSSING_S:
            return None
        for other in self._tracks:
            if (
                other is not track
                and other.reported
                and self._time_s - max(other.born_s, track.born_s) > 2 * SPEED_S
                and abs(other.speed_deg_s - track.speed_deg_s) > CROSSING_DEG_S
                and other.distance_deg(track.azimuth_deg) < MERGE_DEG
                and all(d is detection or other.distance_deg(d.azimuth_deg) > GATE_DEG for d in detections)
            ):
                return other
        return None

    def _observe(self, track: _Track, detection: Detection, elapsed_s: float, crossing: _Track | None) -> None:
        if crossing is not None:  # the shared peak belongs to neither, so both run on at their own speeds
            for coasting in (track, crossing):
                coasting.trail_deg = coasting.azimuth_deg - coasting.speed_deg_s * SPEED_S
            return
        track.azimuth_deg += wrap_deg(detection.azimuth_deg - track.azimuth_deg)
        if track.reported:
            track.trail_deg += (track.azimuth_deg - track.trail_deg) * elapsed_s / (SPEED_S + elapsed_s)
            track.speed_deg_s = (track.azimuth_deg - track.trail_deg) / SPEED_S
        else:
            track.trail_deg = track.azimuth_deg - track.speed_deg_s * SPEED_S
        kept = math.exp(-(self._time_s - track.seen_s) / ELEVATION_S)
        profiles = zip(track.ring_profile, detection.ring_profile, strict=True)
        track.ring_profile = [kept * old + new for old, new in profiles]
        track.seen_deg, track.seen_s = detection.azimuth_deg, self._time_s
