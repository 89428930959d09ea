"""The default method: a Kalman filter that learns its sensors and its vehicle in flight."""
