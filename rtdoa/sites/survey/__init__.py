"""The arrays' places and turns, from one person who walks and talks, and one measured distance.

Places on the floor plan are complex numbers, in metres, and bearings are complex numbers of length 1. The first array
is at 0, and the second on the real axis. N moments, A arrays.
"""
