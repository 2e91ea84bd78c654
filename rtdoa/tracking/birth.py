"""How strong a detection must be to start a source, and to keep one going."""

import math

from rtdoa.report import Detection

WARM_UP_S = 0.15  # a device pops as it opens, and so does the key that started it
ONE_SOURCE = 0.14  # nearer than this, two detections are one
MOST_SOURCES = 12
# Real rooms and arrays give a clear source more satellites than simulated ones do. So beside one, a detection's odds
# are divided by the first of these, or if it is near, by the second, and again if it is 10 dB weaker.
APART_DOUBT, NEAR_DOUBT, WEAKER_DOUBT, OTHER_DOUBT = 2.0, 8.0, 3.0, 6.0
NEAR = 0.6
# Those odds are multiplied by the first for a source that is being reported, and by the second for one that has been
# sure of late for this long.
REPORTED_FAVOUR, PROVEN_FAVOUR, PROOF_S = 1.3, 10.0, 1.0
SURE, PROOF_LASTS_S = 0.88, 10.0


def admit(time_s: float, detections: list[Detection], threshold: float) -> list[tuple[Detection, float]]:
    """The detections worth following, each with its odds against those of the threshold. From 1, it starts a source."""
    needed, admitted = threshold / (1 - threshold), list[tuple[Detection, float]]()
    for detection in sorted(detections, key=_doubtfulness):
        margin = math.inf if detection.audible else detection.confidence / (1.001 - detection.confidence) / needed
        if margin * REPORTED_FAVOUR * PROVEN_FAVOUR < 1 or (time_s <= WARM_UP_S and not detection.audible):
            continue
        doubt = max([_doubt(detection, surer) for surer, _ in admitted], default=1)
        if doubt < math.inf:
            admitted.append((detection, margin / doubt))
    return admitted[:MOST_SOURCES]


def favour(reported: bool, sure_s: float) -> float:
    return float((REPORTED_FAVOUR if reported else 1) * PROVEN_FAVOUR ** min(sure_s / PROOF_S, 1))


def sure_s_after(sure_s: float, elapsed_s: float, detection: Detection | None) -> float:
    """For how long a source has been sure of late."""
    return sure_s * (1 - elapsed_s / PROOF_LASTS_S) + elapsed_s * bool(
        detection and detection.confidence >= SURE and (detection.speech or 0) > 0.5
    )


def _doubtfulness(detection: Detection) -> float:
    return -detection.confidence


def _doubt(detection: Detection, surer: Detection) -> float:
    if (distance := math.dist(detection.point, surer.point)) < ONE_SOURCE:
        return math.inf
    weaker = WEAKER_DOUBT ** (min(max(surer.level_db - detection.level_db, 0), 10) / 10)
    other = OTHER_DOUBT ** (1 - (detection.speech or 0))
    return float(((NEAR_DOUBT if distance < NEAR else APART_DOUBT) * weaker * other) ** (surer.confidence**4))
