"""Which detections may start a source, and which may only keep one going."""

import math

from rtdoa.report import Detection, Point

WARM_UP_S = 0.15  # a device pops as it opens, and so does the key that started it
ONE_SOURCE, NEAR = 0.14, 0.6  # nearer than the first, two detections are one
MOST_SOURCES = 12
# Real rooms are fuller of faint noises than simulated ones, and a voice comes and goes. So the threshold's odds are
# multiplied by these, for a voice and for any other sound: to start a source, and to keep one.
TO_START, TO_KEEP = (1.0, 2.5), (0.35, 2.0)
# Real arrays also give a clear source more satellites. Beside one, a detection's odds are divided by the first of
# these, or if it is near by the second, and again if it is 10 dB weaker.
APART_DOUBT, NEAR_DOUBT, WEAKER_DOUBT = 3.0, 6.0, 3.0
FAINT, CLEARLY_A_VOICE = (0.1, 0.6), 0.8  # confidences; the chance of speech
DOUBLED_AFTER_S, MOST_FOR_LASTING = 0.4, 4.0  # the odds of a lone, faint voice grow while it lasts


class Admission:
    def __init__(self) -> None:
        self._faint_voice: Point | None = None
        self._faint_since_s = 0.0

    def admit(self, time_s: float, detections: list[Detection], threshold: float) -> list[tuple[Detection, bool]]:
        """The detections worth following, each with whether it may start a source."""
        ranked, admitted = sorted(detections, key=_doubtfulness), list[tuple[Detection, bool]]()
        needed, lasting = threshold / (1 - threshold), self._lasting(time_s, ranked[0] if ranked else None)
        for detection in ranked:
            odds = math.inf if detection.audible else detection.confidence / (1.001 - detection.confidence) / needed
            odds *= lasting if detection is ranked[0] else 1
            if odds < TO_KEEP[0] or (time_s <= WARM_UP_S and not detection.audible):
                continue
            doubt = max([_doubt(detection, surer) for surer, _ in admitted], default=1)
            other = 0 if detection.speech is None else 1 - detection.speech
            if doubt < math.inf and odds >= doubt * _between(TO_KEEP, other):
                admitted.append((detection, odds >= doubt * _between(TO_START, other)))
        return admitted[:MOST_SOURCES]

    def _lasting(self, time_s: float, surest: Detection | None) -> float:
        """What the surest detection's odds are multiplied by. Noise gives faint peaks too, but none that stays put."""
        before, self._faint_voice = self._faint_voice, None
        if surest and FAINT[0] < surest.confidence < FAINT[1] and (surest.speech or 0) > CLEARLY_A_VOICE:
            self._faint_voice = surest.point
        if not (before and self._faint_voice and math.dist(before, self._faint_voice) < ONE_SOURCE):
            self._faint_since_s = time_s
        return min(1 + (time_s - self._faint_since_s) / DOUBLED_AFTER_S, MOST_FOR_LASTING)


def _between(ends: tuple[float, float], share: float) -> float:
    return ends[0] + share * (ends[1] - ends[0])


def _doubtfulness(detection: Detection) -> float:
    return -detection.confidence


def _doubt(detection: Detection, surer: Detection) -> float:
    if (distance := math.dist(detection.point, surer.point)) < ONE_SOURCE:
        return math.inf
    weaker = WEAKER_DOUBT ** (min(max(surer.level_db - detection.level_db, 0), 10) / 10)
    return float(((NEAR_DOUBT if distance < NEAR else APART_DOUBT) * weaker) ** (surer.confidence**4))
