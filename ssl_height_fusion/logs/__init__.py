"""Flight logs: one reader per format, all returning a Flight."""
