"""Microphone arrays: where the microphones are and how they respond."""
