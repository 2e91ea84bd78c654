"""Audio in and out: devices, files and the ring buffer between threads."""
