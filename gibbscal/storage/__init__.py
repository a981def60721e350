"""Chain files, calibration files and the in-memory store."""
