"""The modes: each turns steps of audio into spectra over azimuth and detections."""
