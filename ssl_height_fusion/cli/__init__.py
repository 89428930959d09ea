"""Argument handling for `ssl-height`."""
