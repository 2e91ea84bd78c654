"""Signal processing that knows nothing of arrays' files, devices or threads."""
