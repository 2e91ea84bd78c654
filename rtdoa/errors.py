"""The one exception that users are meant to read."""

from typing import Literal

Kind = Literal["input", "unknown array"]  # more than "input" only where a caller answers it in its own way


class RtdoaError(Exception):
    """Bad input or a missing resource. Its `cause` and its `cure` are whole sentences; the cure may be empty.

    The cure speaks of the command and the library. The window reads `kind`, and may offer its own.
    """

    def __init__(self, cause: str, cure: str = "", kind: Kind = "input") -> None:
        super().__init__(cause, cure, kind)
        self.cause, self.cure, self.kind = cause, cure, kind

    def __str__(self) -> str:
        return f"{self.cause} {self.cure}".rstrip()

    def of(self, subject: object) -> RtdoaError:
        """The same, said of a file or a device."""
        return RtdoaError(f"{subject}: {self.cause}", self.cure, self.kind)
