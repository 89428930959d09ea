"""The default method: a Kalman filter whose noises a trained network sets. See docs/methods.md."""
