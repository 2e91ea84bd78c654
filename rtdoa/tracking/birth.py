"""Which detections may start a source, and which may only keep one going."""

import math

from rtdoa.report import Detection

WARM_UP_S = 0.15  # a device pops as it opens, and so does the key that started it
KEEP_ODDS = 0.5  # of what it takes to start: a reported source stays down to this
ONE_SOURCE, NEAR = 0.14, 0.6  # nearer than the first, two detections are one
MOST_SOURCES = 12
# Real rooms and arrays give a clear source more satellites than simulated ones do. So beside one, a detection's odds
# are divided by the first of these, or if near by the second; again if it is 10 dB weaker; and if it is no voice.
APART_DOUBT, NEAR_DOUBT, WEAKER_DOUBT, OTHER_DOUBT = 2.0, 8.0, 3.0, 5.0


def admit(time_s: float, detections: list[Detection], threshold: float) -> list[tuple[Detection, bool]]:
    """The detections worth following, each with whether it may start a source."""
    needed, admitted = threshold / (1 - threshold), list[tuple[Detection, bool]]()
    for detection in sorted(detections, key=_doubtfulness):
        odds = math.inf if detection.audible else detection.confidence / (1.001 - detection.confidence)
        if odds < KEEP_ODDS * needed or (time_s <= WARM_UP_S and not detection.audible):
            continue
        doubt = max([_doubt(detection, surer) for surer, _ in admitted], default=1)
        if doubt < math.inf and odds >= KEEP_ODDS * needed * doubt:
            admitted.append((detection, odds >= needed * doubt))
    return admitted[:MOST_SOURCES]


def _doubtfulness(detection: Detection) -> float:
    return -detection.confidence


def _doubt(detection: Detection, surer: Detection) -> float:
    if (distance := math.dist(detection.point, surer.point)) < ONE_SOURCE:
        return math.inf
    weaker = WEAKER_DOUBT ** (min(max(surer.level_db - detection.level_db, 0), 10) / 10)
    other = 1 if detection.speech is None else OTHER_DOUBT ** (1 - detection.speech)
    return float(((NEAR_DOUBT if distance < NEAR else APART_DOUBT) * weaker * other) ** (surer.confidence**4))
