"""Recorded sessions on disk."""
