"""The file: an uncompressed zip of one JSON document and its arrays in NumPy's format."""

import io
import json
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.files import atomic_path
from bayeslin.storage.codec import decode, encode
from bayeslin.storage.migrations import current_version
from bayeslin.storage.tags import NewerFormatError

_DOCUMENT = "bayeslin.json"
# Where a zip file's first member has its name, which is there even if the file is cut short.
_NAME_OFFSET = 30


def _is_archive(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(_NAME_OFFSET + len(_DOCUMENT))[_NAME_OFFSET:] == _DOCUMENT.encode()


def refuse_to_replace_other_file(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not _is_archive(path):
        raise FileExistsError(
            f"Cannot write {path}: it exists, and is not a file that bayeslin saved. "
            "Give another name, or remove it."
        )


def write_archive(path: Path, stored: Any) -> None:
    # By identity, so that an array which several objects share is written once.
    numbered: dict[int, tuple[int, Array]] = {}
    value = encode(stored, lambda array: numbered.setdefault(id(array), (len(numbered), array))[0])
    refuse_to_replace_other_file(path)
    document = {
        "version": current_version(),
        "written_by": version("bayeslin"),
        "shapes": [array.shape for _, array in numbered.values()],
        "value": value,
    }
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for number, array in numbered.values():
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: Path) -> Any:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if not _is_archive(path):
        raise ValueError(f"{path} is not a file that bayeslin saved, or is cut short.")
    with path.open("rb") as stream:
        try:
            return _read(zipfile.ZipFile(stream), path.stat().st_size)
        except NewerFormatError as error:
            raise ValueError(
                f"{path} is from a newer bayeslin than this one, {version('bayeslin')}: {error}. "
                "Upgrade bayeslin to load it."
            ) from None
        except Exception as error:  # Damage can surface in any parser, as any exception.
            raise ValueError(
                f"{path} is damaged or cut short ({error}). Copy or save it again."
            ) from error


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    # Nothing is unpacked, so no file can ask for much more memory than its own size.
    members = archive.infolist()
    if sum(m.file_size for m in members) > size or any(m.compress_type for m in members):
        raise ValueError("its members are compressed, or larger than the file")
    document = json.loads(archive.read(_DOCUMENT))
    found, writer = document["version"], document["written_by"]
    if found > current_version():
        raise NewerFormatError(f"release {writer} wrote it in format {found}")
    if found < 1:
        raise ValueError(f"there is no format {found}")

    @cache
    def array(number: int) -> Array:
        # Reading a member whole checks its CRC before its header is believed.
        stored = np.load(io.BytesIO(archive.read(f"{number}.npy")), allow_pickle=False)
        if found > 1 and stored.shape != (saved := tuple(document["shapes"][number])):
            raise ValueError(f"{number}.npy has shape {stored.shape}, and was saved as {saved}")
        return stored

    return decode(document["value"], array, found)
