"""Makes the adaptive method's weights: `make train`. It is not installed onboard."""
