"""The user's folders, and versioned JSON files that are never left half written."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from platformdirs import PlatformDirs

from rtdoa.errors import RtdoaError

USER = PlatformDirs("rtdoa", appauthor=False)
Stored = TypeVar("Stored")


class _Stamp(msgspec.Struct):
    format: str
    version: int


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def decoder(kind: type[Stored]) -> msgspec.json.Decoder[Stored]:
    return msgspec.json.Decoder(kind, dec_hook=lambda _kind, values: np.array(values, float))


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.{os.getpid()}.part")
    part.write_bytes(content)
    part.replace(path)


def save(path: Path, value: object, name: str, version: int) -> None:
    fields = msgspec.json.decode(encode(value))
    write_atomically(path, encode({"format": f"rtdoa {name}", "version": version, **fields}) + b"\n")


def load(path: Path, kind: type[Stored], name: str, version: int) -> Stored:
    try:
        text = path.read_bytes()
        stamp = decoder(_Stamp).decode(text)
        if stamp.format != f"rtdoa {name}":
            raise RtdoaError(f"{path} is not an rtdoa {name} file; it says that it is {stamp.format!r}.")
        if stamp.version > version:
            raise RtdoaError(f"{path} was written by a newer rtdoa (format {stamp.version}). Upgrade to open it.")
        return decoder(kind).decode(text)
    except OSError as error:
        raise RtdoaError(f"Cannot read the {name} file {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RtdoaError(f"{path} is damaged, or is not an rtdoa {name} file: {error}.") from None
