"""What this package raises."""


class VerificationError(Exception):
    """Signed data is malformed, altered or out of place. Do not use it."""


class KeyFileError(Exception):
    """A key cannot be read or written."""
