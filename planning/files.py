"""Atomic writes, and the versioned `.npz` archive that every saved object uses."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from planning.errors import FormatError

StrPath = str | os.PathLike[str]

MAX_INFLATION_BYTES = 1 << 30
"""The most by which an archive's contents may outgrow the file. Large ones are not compressed."""
MAX_TEXT_BYTES = 1 << 29
"""The limit on a text file that is read whole."""

_HEADER = "plyward"


@contextmanager
def atomic_write(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` only once it is complete and on disk."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():  # a device or a pipe must not be replaced
        with target.open("wb") as file:
            yield file
        return
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_file_size(path: StrPath, most: int = MAX_TEXT_BYTES) -> None:
    """Refuse a file that is too large, before any of it is read."""
    if os.path.getsize(path) > most:
        raise FormatError(f"{path} is over the limit of {most >> 20:,} MiB for a file of its kind")


def save_archive(
    path: StrPath,
    kind: str,
    version: int,
    meta: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    *,
    compress: bool = False,
) -> None:
    """Write `arrays` and JSON-able `meta` as one `.npz` of the given kind and format version."""
    header = json.dumps({**meta, "kind": kind, "version": version}).encode()
    write = np.savez_compressed if compress else np.savez
    with atomic_write(path) as file:
        write(file, allow_pickle=False, **{_HEADER: np.frombuffer(header, np.uint8), **arrays})


def load_archive(
    path: StrPath, versions: Mapping[str, int]
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Read an archive's meta (with its `kind` and `version`) and arrays.

    `versions` gives the kinds that the caller accepts, each with its newest format version.
    """
    with _opened(path) as archive:
        meta = _header(archive)
        kind, version = meta["kind"], meta["version"]
        readable = version <= versions.get(kind, 0)
        names = [name for name in archive.namelist() if readable and name != f"{_HEADER}.npy"]
        arrays = {name.removesuffix(".npy"): _array(archive, name) for name in names}
    if kind not in versions:
        raise FormatError(f"{path} holds a saved {kind}, not a {' or a '.join(versions)}")
    if version > versions[kind]:
        raise FormatError(
            f"{path} is in {kind} format {version}, and this Plyward reads up to "
            f"{versions[kind]}: upgrade Plyward"
        )
    return meta, arrays


def kind_of(path: StrPath) -> str:
    """What an archive says that it holds, found without reading its arrays."""
    with _opened(path) as archive:
        return str(_header(archive)["kind"])


@contextmanager
def refusing_damage(path: StrPath) -> Iterator[None]:
    """Turn whatever goes wrong in rebuilding a saved object into a `FormatError`."""
    try:
        yield
    except (
        ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError,
    ) as error:  # fmt: skip
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"{path} is damaged: {why}") from error


@contextmanager
def _opened(path: StrPath) -> Iterator[zipfile.ZipFile]:
    with open(path, "rb") as file:
        unpacked = 0
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if any(member.comment for member in members):  # which has swallowed other members
                    raise ValueError("its list of contents is broken")
                unpacked = sum(member.file_size for member in members)
                if unpacked > os.path.getsize(path) + MAX_INFLATION_BYTES:
                    raise ValueError(f"it is compressed, and unpacks to {unpacked:,} bytes")
                yield archive
        except Exception as error:  # zipfile, its codecs and NumPy raise a dozen kinds
            if isinstance(error, MemoryError) and unpacked > MAX_INFLATION_BYTES:
                raise
            raise FormatError(
                f"{path} is damaged, or is not a file that Plyward saved: {error}"
            ) from error


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    if f"{_HEADER}.npy" not in archive.namelist():
        raise ValueError("it has no Plyward header")
    meta: dict[str, Any] = json.loads(_array(archive, f"{_HEADER}.npy").tobytes())
    if type(meta["kind"]) is not str or type(meta["version"]) is not int or meta["version"] < 1:
        raise ValueError("its header names no format")
    return meta


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is compared only on reaching the end
            raise ValueError(f"{name} is longer than it says")
    if not array.itemsize:
        raise ValueError(f"{name} holds no numbers")
    return array
