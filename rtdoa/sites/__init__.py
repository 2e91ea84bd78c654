"""Positions in metres, from the bearings of several arrays."""
