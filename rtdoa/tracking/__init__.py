"""Gives detections ids that last through pauses and crossings. Points and lengths are as in `arrays.coverage`."""
