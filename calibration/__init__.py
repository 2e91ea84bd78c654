"""Array presets; installed as `rtdoa.presets`."""
