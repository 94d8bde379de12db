"""Records as a NumPy .npz archive: a JSON manifest, and plain arrays that it names. Never a pickle."""

import io
import zipfile
import zlib
from functools import cache
from importlib import metadata
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from qcd.errors import InputError

_LIBRARIES = ("press-qcd", "numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu")

Record = TypeVar("Record")


class UnreadableModel(InputError):
    """Stored bytes are damaged, or in a format that this version of qcd does not read."""


class _Header(msgspec.Struct):
    format: int
    libraries: dict[str, str]


class _Manifest(_Header, Generic[Record]):
    record: Record


@cache
def _library_versions() -> dict[str, str]:
    return {found.name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}


def pack(record: object, format_: int = 1, *, lasting: bool = True) -> bytes:
    """Each kind of record counts its own formats, and raises the number when its arrays change their meaning.

    A `lasting` record is compressed and names the libraries that made it. For a cached one, neither is worth the time.
    """
    arrays: dict[str, Any] = {}

    def set_aside(array: object) -> str:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"a {type(array).__name__} cannot be stored")
        name = f"array{len(arrays)}"
        arrays[name] = array
        return name

    libraries, save = (_library_versions(), np.savez_compressed) if lasting else ({}, np.savez)
    manifest = msgspec.json.encode(_Manifest(format_, libraries, record), enc_hook=set_aside)
    data = io.BytesIO()
    save(data, manifest=np.frombuffer(manifest, np.uint8), **arrays)
    return data.getvalue()


def unpack(data: bytes, kind: type[Record], format_: int = 1, oldest: int | None = None) -> Record:
    """Formats from `oldest` on are read too: they lack only fields that have defaults."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as arrays:
            manifest = arrays["manifest"].tobytes()
            found = msgspec.json.decode(manifest, type=_Header).format
            if not (oldest or format_) <= found <= format_:
                raise UnreadableModel(f"the stored model has format {found}, and this qcd reads {format_}")
            typed: Any = _Manifest[kind]  # type: ignore[valid-type]
            record: Record = msgspec.json.decode(manifest, type=typed, dec_hook=lambda _, name: arrays[name]).record
            return record
    # zipfile raises RuntimeError where damage sets a flag for encryption or an unknown compression.
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
        raise UnreadableModel(f"the stored model is damaged: {error}") from error
