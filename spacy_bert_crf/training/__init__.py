"""Optimiser, loop, checkpoints, calibration and int8 conversion."""
