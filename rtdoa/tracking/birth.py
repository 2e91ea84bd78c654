"""Which detections may start a source, and which may only keep one going."""

import math

from rtdoa.report import Detection

WARM_UP_S = 0.15  # a device pops as it opens, and so does the key that started it
KEEP_SHARE = 0.7  # of what it took to start: a reported source stays down to this
ONE_SOURCE = 0.14  # nearer than this, two detections are one
MOST_SOURCES = 12


def admit(time_s: float, detections: list[Detection], threshold: float) -> list[tuple[Detection, bool]]:
    """The detections worth following, each with whether it may start a source."""
    least = KEEP_SHARE * threshold if time_s > WARM_UP_S else math.inf
    candidates = [d for d in detections if d.audible or d.confidence >= least]
    admitted: list[tuple[Detection, bool]] = []
    for detection in sorted(candidates, key=lambda d: -d.confidence):
        if all(math.dist(detection.point, other.point) > ONE_SOURCE for other, _ in admitted):
            admitted.append((detection, detection.audible or detection.confidence >= threshold))
    return admitted[:MOST_SOURCES]
