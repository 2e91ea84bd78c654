"""Simulated sounds, rooms and scenes, for the demo, the tests and training."""
