"""Atomic writes, and the versioned `.npz` archive that every saved object uses."""

import json
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from planning.errors import FormatError

StrPath = str | os.PathLike[str]

MAX_ARCHIVE_BYTES = 1 << 35
"""Archives that unpack to more than 32 GiB are refused."""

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
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
                raise ValueError(f"it unpacks to over {MAX_ARCHIVE_BYTES >> 30} GiB")
        with np.load(path, allow_pickle=False) as archive:
            if _HEADER not in archive:
                raise ValueError("it has no Plyward header")
            arrays = {name: np.asarray(archive[name]) for name in archive}
        meta = json.loads(arrays.pop(_HEADER).tobytes())
        kind, version = str(meta["kind"]), int(meta["version"])
    except (
        ValueError, KeyError, TypeError, EOFError, MemoryError, RuntimeError,
        zipfile.BadZipFile, zlib.error,
    ) as error:  # fmt: skip
        raise FormatError(
            f"{path} is damaged, or is not a file that Plyward saved: {error}"
        ) from error
    if kind not in versions:
        raise FormatError(f"{path} holds a saved {kind}, not a {' or a '.join(versions)}")
    if version > versions[kind]:
        raise FormatError(
            f"{path} is in {kind} format {version}, and this Plyward reads up to "
            f"{versions[kind]}: upgrade Plyward"
        )
    return meta, arrays
