"""Defines and trains the networks. Needs the `train` extra."""
