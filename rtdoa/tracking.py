"""Gives detections ids that last through pauses and crossings, and keeps ghosts from getting one."""

import math
from itertools import combinations

from rtdoa.arrays.directions import DirectionGrid
from rtdoa.dsp.angles import wrap_deg
from rtdoa.report import Detection, Source

GATE_DEG, WIDEST_GATE_DEG = 16.0, 32.0
MERGE_DEG = 22.0  # closer than this, two sources' peaks pull at each other or show as one
CROSSING_DEG_S, CROSSING_S = 8.0, 3.0  # the least closing speed that counts as crossing, and the longest it may take
SETTLED_S = 1.0  # a younger track's speed means little
MEMORY_S = 10.5
WARM_UP_S = 0.15  # a device pops as it opens, and so does the key that started it
KEEP_SHARE = 0.75  # of what it took to start: a reported source stays down to this
# A peak beside a clear source is often its echo or a rustle. It needs a share of that source's odds, up to a limit.
SECOND_SHARE, SECOND_ODDS = 0.7, 6.0
NOISE_DEG2, WANDER_DEG2_S3, SPEED_DEG2_S2 = 40.0, 12.0, 300.0  # the Kalman filter's variances
ELEVATION_S, DIRECT_S = 0.8, 3.0  # time constants
WALKING_DEG_S = 8.0
DETECTION_WEIGHT = 0.005  # against the weight of direct sound


class _Track:
    """A constant-speed Kalman filter, for matching. It would lag, so what is reported is the detection."""

    def __init__(self, key: int, time_s: float, detection: Detection) -> None:
        self.id, self.reported = key, False
        self.azimuth_deg = self.seen_deg = detection.azimuth_deg
        self.speed_deg_s = 0.0
        self.born_s = self.seen_s = self.corrected_s = time_s
        self.ring_profile = [0.0] * len(detection.ring_profile)
        self._direct_deg, self._direct_weight = self.azimuth_deg, 0.0
        self._variances = NOISE_DEG2, 0.0, SPEED_DEG2_S2  # of the azimuth, between the two, and of the speed

    def predict(self, time_s: float, elapsed_s: float) -> None:
        if time_s - self.corrected_s > CROSSING_S:  # nobody keeps a pace for long
            self.speed_deg_s, self._variances = 0.0, (10 * NOISE_DEG2, 0.0, SPEED_DEG2_S2)
            return
        self.azimuth_deg += self.speed_deg_s * elapsed_s
        place, both, speed = self._variances
        self._variances = (
            place + elapsed_s * (2 * both + elapsed_s * speed),
            both + elapsed_s * speed,
            speed + WANDER_DEG2_S3 * elapsed_s,
        )

    def correct(self, time_s: float, azimuth_deg: float) -> None:
        place, both, speed = self._variances
        total, surprise_deg = place + NOISE_DEG2, wrap_deg(azimuth_deg - self.azimuth_deg)
        self.azimuth_deg += place / total * surprise_deg
        self.speed_deg_s += both / total * surprise_deg
        self._variances = place * NOISE_DEG2 / total, both * NOISE_DEG2 / total, speed - both**2 / total
        self.corrected_s = time_s

    def see(self, time_s: float, detection: Detection) -> float:
        """The azimuth to report: the detection's, drawn towards where the direct sound has lately come from."""
        elapsed_s, self.seen_s, self.seen_deg = time_s - self.seen_s, time_s, detection.azimuth_deg
        kept, profiles = math.exp(-elapsed_s / ELEVATION_S), zip(self.ring_profile, detection.ring_profile, strict=True)
        self.ring_profile = [kept * old + new for old, new in profiles]
        if not (self._direct_weight or detection.direct):
            return detection.azimuth_deg
        walking = self.speed_deg_s**4 / (self.speed_deg_s**4 + WALKING_DEG_S**4)  # a slow drift is only the network's
        self._direct_deg += walking * self.speed_deg_s * min(elapsed_s, CROSSING_S)
        self._direct_weight *= math.exp(-elapsed_s / DIRECT_S * (1 + 3 * walking))
        if detection.direct:
            direct_deg, weight = detection.direct
            self._direct_weight += weight
            self._direct_deg += wrap_deg(direct_deg - self._direct_deg) * weight / (self._direct_weight + 1e-9)
        trust = self._direct_weight / (self._direct_weight + DETECTION_WEIGHT)
        return detection.azimuth_deg + trust * wrap_deg(self._direct_deg - detection.azimuth_deg)

    def miss_deg(self, detection: Detection) -> float:
        return abs(wrap_deg(detection.azimuth_deg - self.azimuth_deg))

    def cost(self, time_s: float, detection: Detection) -> float | None:
        """None if the detection is neither where the track is heading nor where it was last heard."""
        ahead_deg, behind_deg = self.miss_deg(detection), abs(wrap_deg(detection.azimuth_deg - self.seen_deg))
        doubt_deg = abs(self.speed_deg_s) * (0.4 + 0.5 * (time_s - self.corrected_s))
        if behind_deg > GATE_DEG and ahead_deg > min(GATE_DEG + doubt_deg, WIDEST_GATE_DEG):
            return None
        return (
            min(ahead_deg, behind_deg + 8) + min(8, 2 * (time_s - self.seen_s)) + 4 * (time_s - self.born_s < SETTLED_S)
        )


class Tracker:
    def __init__(self, grid: DirectionGrid, first_id: int = 1) -> None:
        self.grid, self.next_id = grid, first_id
        self._tracks: list[_Track] = []
        self._time_s = 0.0

    def update(
        self,
        time_s: float,
        detections: list[Detection],
        threshold: float,
    ) -> list[Source]:
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        self._tracks = [track for track in self._tracks if time_s - track.seen_s <= MEMORY_S]
        for track in self._tracks:
            track.predict(time_s, elapsed_s)
        least = KEEP_SHARE * threshold if time_s > WARM_UP_S else math.inf
        matched = self._match([d for d in detections if d.audible or d.confidence >= least], threshold)
        sources = []
        for track in self._tracks:
            detection = matched.get(track)
            track.reported = detection is not None
            if detection is None:
                continue
            if not self._crossing(track):
                track.correct(time_s, detection.azimuth_deg)
            azimuth_deg = track.see(time_s, detection)
            elevation_deg = self.grid.elevation_deg(track.ring_profile)
            elevation_deg = None if elevation_deg is None else round(elevation_deg, 1) + 0.0
            sources.append(
                Source(
                    track.id,
                    round(self.grid.array.fold_deg(float(azimuth_deg)), 2) % 360,
                    elevation_deg,
                    round(detection.confidence, 2),
                )
            )
        return sources

    def _match(self, detections: list[Detection], threshold: float) -> dict[_Track, Detection]:
        """Cheapest first. A detection left over starts a track, if it is strong enough."""
        strongest = max([detection.confidence for detection in detections], default=0)
        odds = min(max(SECOND_SHARE * strongest / (1.001 - strongest), 1), SECOND_ODDS)
        second = odds * threshold / (1 + (odds - 1) * threshold)
        starts = [d.audible or d.confidence >= (threshold if d.confidence == strongest else second) for d in detections]
        stays = [d.confidence == strongest or d.confidence >= KEEP_SHARE * second for d in detections]
        candidates = sorted(
            (cost, index, track.id, track)
            for index, detection in enumerate(detections)
            for track in self._tracks
            if (starts[index] or (stays[index] and track.reported))
            and (cost := track.cost(self._time_s, detection)) is not None
        )
        matched: dict[_Track, Detection] = {}
        unused = dict(enumerate(detections))
        for _, index, _, track in candidates:
            if index in unused and track not in matched:
                matched[track] = unused.pop(index)
        for one, other in combinations(matched, 2):  # taking the cheapest first can leave two neighbours crossed over
            if abs(wrap_deg(one.azimuth_deg - other.azimuth_deg)) < WIDEST_GATE_DEG:
                pair = matched[one], matched[other]
                matched[one], matched[other] = min(
                    pair, pair[::-1], key=lambda p: one.miss_deg(p[0]) ** 2 + other.miss_deg(p[1]) ** 2
                )
        for index, detection in unused.items():
            if starts[index]:
                self._tracks.append(_Track(self.next_id, self._time_s, detection))
                matched[self._tracks[-1]] = detection
                self.next_id += 1
        return matched

    def _crossing(self, track: _Track) -> bool:
        """Whether another source is passing through this one. Their peak then belongs to neither, and both run on."""
        now_s = self._time_s
        return now_s - track.corrected_s < CROSSING_S and any(
            abs(other.speed_deg_s - track.speed_deg_s) > CROSSING_DEG_S
            and abs(wrap_deg(other.azimuth_deg - track.azimuth_deg)) < MERGE_DEG
            and now_s - other.corrected_s < CROSSING_S
            and min(other.corrected_s - other.born_s, track.corrected_s - track.born_s) > SETTLED_S
            for other in self._tracks
        )
