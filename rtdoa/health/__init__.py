"""Tells from the sound itself whether the microphones work, and whether they are where the array says."""
