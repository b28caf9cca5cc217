"""The error that users are meant to read."""


class StrettoError(ValueError):
    """Bad input or a refused request. The message is one line: the cause and what to change."""
