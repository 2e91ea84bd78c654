"""Trained networks and their cards; installed as `rtdoa.models`."""
