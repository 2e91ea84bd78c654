"""The user's folders, and versioned JSON files that are never left half written."""

import json
import os
import re
from pathlib import Path

import msgspec
import numpy as np
from platformdirs import PlatformDirs

from rtdoa.errors import RtdoaError

USER = PlatformDirs("rtdoa", appauthor=False)
LARGEST_BYTES = 1 << 24  # a calibration of 32 microphones takes 2 MB
LARGEST_TYPED_BYTES, MARKED_BYTES = 1 << 20, 1 << 16
DAMAGE = (msgspec.DecodeError, ValueError, OverflowError, RecursionError)


class _Stamp(msgspec.Struct):
    format: str
    version: int


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def decoder[Stored](kind: type[Stored]) -> msgspec.json.Decoder[Stored]:
    return msgspec.json.Decoder(kind, dec_hook=_numbers)


def _numbers(_kind: type, values: object) -> np.ndarray:
    numbers = np.array(values, float)
    if not (np.abs(numbers) < 1e15).all():
        raise ValueError("Expected finite numbers")
    return numbers


def check_shapes(*expected: tuple[np.ndarray, tuple[int | None, ...]]) -> None:
    """For the tables that a stored dataclass holds. None stands for any length."""
    for table, shape in expected:
        if table.ndim != len(shape) or any(
            size not in (None, real) for size, real in zip(shape, table.shape, strict=True)
        ):
            raise ValueError(f"Expected a table of the shape {shape}, got {table.shape}")


def check_free(path: Path, *marks: bytes) -> None:
    """The rule for every path that the user names: nothing is overwritten but an earlier result of the same kind.

    That is a file with all of `marks` near its start or end. What was recorded or drawn up by hand has none.
    """
    if path.is_dir():
        taken = any(path.iterdir())
    elif taken := path.is_file() and path.stat().st_size > 0:
        with path.open("rb") as file:
            ends = file.read(MARKED_BYTES)
            file.seek(max(0, path.stat().st_size - MARKED_BYTES))
            ends += file.read()
        taken = not marks or not all(mark in ends for mark in marks)
    if taken:
        raise RtdoaError(f"{path} exists, and is never overwritten.", "Choose another name, or delete it first.")


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.{os.getpid()}.part")
    part.write_bytes(content)
    part.replace(path)


def read_typed(path: Path) -> str:
    """A small file that a user may have typed, however their editor saved it."""
    with path.open("rb") as file:
        content = file.read(LARGEST_TYPED_BYTES + 1)
    if len(content) > LARGEST_TYPED_BYTES:
        raise RtdoaError("it is over 1 MB, far too large for a file of its kind.")
    text = content.decode(json.detect_encoding(content), "replace")  # a code page's accents are never in numbers
    return re.sub(r"\r\n?", "\n", text)


def toml_lines(fields: dict[str, object]) -> bytes:
    """Text, numbers and lists are written in TOML as they are in JSON, but for one character."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items()]
    return "".join(lines).replace("\x7f", "\\u007f").encode(errors="replace")


def save(path: Path, value: object, name: str, version: int) -> None:
    fields = msgspec.json.decode(encode(value))
    write_atomically(path, encode({"format": f"rtdoa {name}", "version": version, **fields}) + b"\n")


def load[Stored](path: Path, kind: type[Stored], name: str, version: int) -> Stored:
    try:
        with path.open("rb") as file:
            text = file.read(LARGEST_BYTES)
        stamp = decoder(_Stamp).decode(text)
        if stamp.format != f"rtdoa {name}":
            raise RtdoaError(f"{path} is not an rtdoa {name} file; it says that it is {stamp.format!r}.")
        if stamp.version > version:
            raise RtdoaError(f"{path} was written by a newer rtdoa (format {stamp.version}).", "Upgrade to open it.")
        try:
            return decoder(kind).decode(text)
        except RtdoaError as error:
            raise RtdoaError(error.cause).of(f"{path} is damaged, or is not an rtdoa {name} file") from None
    except OSError as error:
        raise RtdoaError(f"Cannot read the {name} file {path}: {error.strerror}.") from None
    except DAMAGE as error:
        raise RtdoaError(f"{path} is damaged, or is not an rtdoa {name} file: {error}.") from None
