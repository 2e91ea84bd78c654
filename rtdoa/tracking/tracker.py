"""The tracks, and what each reports."""

import math
from operator import attrgetter

from rtdoa.arrays.coverage import Coverage
from rtdoa.report import DOUBTFUL_CONFIDENCE, Detection, Point, Source
from rtdoa.tracking.association import assign
from rtdoa.tracking.birth import Admission
from rtdoa.tracking.motion import COASTING_S, Motion
from rtdoa.tracking.places import Place, Places

GATE, WIDEST_GATE = 0.28, 0.56
BEHIND_COST, STALE_COST, YOUNG_COST, UNASSIGNED_COST = 0.14, 0.14, 0.07, 1.0  # as lengths
MERGING, CROSSING_SPEED = 0.38, 0.14  # two sources this near, and closing this fast, pull at each other's peaks
SETTLED_S = 1.0  # a younger track's speed means little
FOLLOWED_S = 10.5  # of silence, after which only its place is kept
SPEECH_S, HOME_S = 2.0, 3.0  # time constants, while it is heard
LONGEST_STEP_S = 0.05
_ID = attrgetter("id")


class _Track:
    def __init__(self, place: Place, time_s: float, point: Point) -> None:
        self.id, self.home, self.heard_s = place  # its home is where it has mostly been of late
        self.reported, self.motion = False, Motion(time_s, point)
        self.born_s = self.seen_s = time_s
        self.seen_at, self._speech_sum, self._speech_weight = point, 0.0, 0.0

    def cost(self, time_s: float, point: Point) -> float | None:
        """None if the point is neither where the track is heading nor where it was last heard."""
        ahead = math.dist(point, self.motion.point)
        behind = min(math.dist(point, self.seen_at), math.dist(point, self.home))
        if behind > GATE and (
            ahead > WIDEST_GATE or ahead > GATE + self.motion.speed * (0.4 + 0.5 * (time_s - self.motion.corrected_s))
        ):
            return None
        doubts = STALE_COST * min(1, (time_s - self.seen_s) / 4) + YOUNG_COST / (1 + self.heard_s / 2)
        return (min(ahead, behind + BEHIND_COST) + doubts) ** 2

    def see(self, time_s: float, elapsed_s: float, detection: Detection, coverage: Coverage) -> Source:
        """The filter would lag, so it serves only for matching, and what is reported is the detection."""
        kept, speech, self.heard_s = math.exp(-elapsed_s / SPEECH_S), None, self.heard_s + elapsed_s
        share, (x, y, z), (a, b, c) = elapsed_s / min(self.heard_s, HOME_S), self.home, detection.point
        self.home = x + share * (a - x), y + share * (b - y), z + share * (c - z)
        self.seen_s, self.seen_at = time_s, detection.point
        if detection.speech is not None:
            self._speech_sum = kept * self._speech_sum + detection.speech
            self._speech_weight = kept * self._speech_weight + 1
            speech = round(100 * self._speech_sum / self._speech_weight) / 100  # twice as fast as round(x, 2)
        azimuth_deg, elevation_deg = coverage.angles_deg(detection.point)
        return Source(
            self.id,
            round(100 * azimuth_deg) % 36_000 / 100,
            None if elevation_deg is None else round(10 * elevation_deg) / 10,
            round(100 * detection.confidence * (DOUBTFUL_CONFIDENCE if detection.doubtful else 1)) / 100,
            round(10 * detection.level_db) / 10,
            speech,
        )


class Tracker:
    def __init__(self, coverage: Coverage, first_id: int = 1) -> None:
        self.coverage, self.next_id = coverage, first_id
        self._tracks: list[_Track] = []
        self._admission, self._places, self._time_s = Admission(), Places(), 0.0

    def update(self, time_s: float, detections: list[Detection], threshold: float) -> list[Source]:
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        for track in [track for track in self._tracks if time_s - track.seen_s > FOLLOWED_S]:
            self._tracks.remove(track)
            self._places.keep(Place(track.id, track.home, track.heard_s))
        for track in self._tracks:
            track.motion.predict(time_s, elapsed_s)
        matched, sources = self._match(self._admission.admit(time_s, detections, threshold)), []
        for index, track in enumerate(self._tracks):
            track.reported = index in matched
            if track.reported:
                if not self._crossing(track):
                    track.motion.correct(time_s, matched[index].point)
                sources.append(track.see(time_s, min(elapsed_s, LONGEST_STEP_S), matched[index], self.coverage))
        return sorted(sources, key=_ID)

    def _match(self, admitted: list[tuple[Detection, bool]]) -> dict[int, Detection]:
        """By each track's index. A detection that is left over starts a track, if it may."""
        costs = [
            {
                index: cost
                for index, track in enumerate(self._tracks)
                if (starts or track.reported) and (cost := track.cost(self._time_s, detection.point)) is not None
            }
            for detection, starts in admitted
        ]
        matched = {}
        for (detection, starts), index in zip(admitted, assign(costs, UNASSIGNED_COST), strict=True):
            if index is not None:
                matched[index] = detection
            elif starts:
                matched[len(self._tracks)] = detection
                place = self._places.take(detection.point) or Place(self.next_id, detection.point, 0.0)
                self._tracks.append(_Track(place, self._time_s, detection.point))
                self.next_id = max(self.next_id, place.id + 1)
        return matched

    def _crossing(self, track: _Track) -> bool:
        """Whether another source is passing through this one. Their peak then belongs to neither, and both run on."""
        own = track.motion
        for other in self._tracks:
            if (
                other is not track
                and math.dist(other.motion.point, own.point) < MERGING
                and math.dist(other.motion.velocity, own.velocity) > CROSSING_SPEED
                and self._time_s - min(other.motion.corrected_s, own.corrected_s) < COASTING_S
                and min(other.motion.corrected_s - other.born_s, own.corrected_s - track.born_s) > SETTLED_S
            ):
                return True
        return False
