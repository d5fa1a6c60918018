"""Simulation-based calibration of every sampler in the suite."""
