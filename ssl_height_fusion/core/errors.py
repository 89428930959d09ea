"""The one exception that users are meant to see."""


class HeightFusionError(Exception):
    """Bad input. The message is one line that names the cause and the fix."""
