"""Frames from cameras and files, on the audio's clock."""
