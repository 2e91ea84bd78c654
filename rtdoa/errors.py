"""The one exception that users are meant to read."""


class RtdoaError(Exception):
    """Bad input or a missing resource. The message names the cause and the way out."""
