"""Offline work on flights: evaluation, smoothing, tuning and simulation."""
