"""On-site calibration: from takes at known azimuths to a measured response."""
