"""The JSON files in a file, a zip or a folder."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from earmark.errors import FormatError, StorageError
from earmark.text.ids import storable
from earmark.transfer.formats.records import Skipped
from earmark.types import from_seconds

MAX_BYTES = 8 * 2**30  # Of JSON in one import, once unzipped.
MAX_FILES = 100_000
MAX_EXPANSION = 500
MAX_ZIP_DEPTH = 3  # OpenAI's privacy portal puts the export's zip inside another.
MAX_INNER_ZIPS = 100
DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_SMALL = 64 * 2**20  # Up to this, a zip may expand by any factor.
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".zip")
_VENDOR_FILE = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_VENDOR_MEMORIES = re.compile(r"(^|/)memories(/[^/]+)?\.json$", re.IGNORECASE)
_LITTER = ("__MACOSX", ".DS_Store", "._")  # What macOS adds to zips and folders.
_ACCOUNT_FILES = {"user.json", "users.json"}  # ChatGPT's and Claude.ai's.
_BESIDE_CHATS = "taken for an export's account details or uploads: if it holds chats or memories, import it alone"
_UPLOADS = re.compile(r"files_.*-files-\d+\.zip", re.IGNORECASE)  # That portal's zip of what the user uploaded.


@dataclass(frozen=True)
class Source:
    place: str
    stem: str
    size: int
    modified: datetime
    open: Callable[[], IO[bytes]]


def sources_in(path: Path, stack: ExitStack, unread: list[Skipped]) -> list[Source]:
    """Zips stay open on `stack`, and other files go in `unread`. Names inside a zip never become paths here."""
    try:
        if not path.is_dir() and not path.is_file():
            raise StorageError(f"there is no file or folder {path}: check the path")
        found: list[Source] = []
        for file in _files_under(path, unread) if path.is_dir() else [path]:
            found += _Zip(file, stack, unread).sources() if _is_zip(file) else [_loose(file)]
            if len(found) > MAX_FILES:
                raise FormatError(f"{path} holds over {MAX_FILES:,} JSON files: import it in parts")
    except OSError as error:
        raise StorageError(f"cannot read {error.filename or path}: {error.strerror}") from error
    if not found:
        raise FormatError(
            f"{path} holds no .json or .jsonl file: give a JSON export (Markdown and HTML cannot be read)"
        )
    if sum(source.size for source in found) > MAX_BYTES:
        raise FormatError(f"{path} holds over the limit of {MAX_BYTES >> 30} GiB of JSON: import it in parts")
    return found


def _files_under(folder: Path, unread: list[Skipped]) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    exports: list[Path] = []  # The folders that are a vendor's zip, unpacked.
    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = [name for name in sorted(folders) if _is_read(Path(parent, name), unread, folder=True)]
        if _ACCOUNT_FILES.intersection(names) and any(map(_VENDOR_FILE.fullmatch, names)):
            exports.append(Path(parent))
        for path in (Path(parent, name) for name in sorted(names)):
            if not _is_read(path, unread):
                continue
            if any(map(path.is_relative_to, exports)) and _is_extra(path.as_posix()):
                unread.append(Skipped(storable(str(path)), _BESIDE_CHATS))
            else:
                yield path


def _holds_vendors_chats(place: str) -> bool:
    return bool(_VENDOR_FILE.fullmatch(place.rpartition("/")[2]))


def _is_extra(place: str) -> bool:
    """Beside its chats and memories, a vendor's export holds account details and uploaded files."""
    return not (_holds_vendors_chats(place) or _VENDOR_MEMORIES.search(place))


def _is_read(path: PurePath, unread: list[Skipped], *, folder: bool = False) -> bool:
    if path.name.startswith(_LITTER):
        return False
    if path.name.startswith("."):
        reason = "hidden"
    elif _UPLOADS.fullmatch(path.name):
        reason = _BESIDE_CHATS
    elif not folder and path.suffix.lower() not in _SUFFIXES:
        reason = "not named .json, .jsonl, .ndjson or .zip"
    elif isinstance(path, Path) and (path.is_symlink() if folder else not path.is_file()):
        reason = "a link to a folder, or not an ordinary file"
    else:
        return True
    unread.append(Skipped(storable(str(path)), reason))
    return False


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def _loose(path: Path) -> Source:
    status = path.stat()
    place, stem = storable(str(path)), storable(path.stem)
    return Source(place, stem, status.st_size, from_seconds(status.st_mtime), lambda: path.open("rb"))


class _Zip:
    """A zip and the zips inside it, which share its limits."""

    def __init__(self, path: Path, stack: ExitStack, unread: list[Skipped]) -> None:
        self._path = path
        self._stack = stack
        self._unread = unread
        self._size = self._inner_zips = 0

    def sources(self) -> list[Source]:
        found = self._members(self._path, str(self._path), 1)
        wanted = self._without_extras([each.place for each in found])
        return [each for each in found if each.place in wanted]

    def _without_extras(self, places: list[str]) -> set[str]:
        extras = [*filter(_is_extra, places)] if any(map(_holds_vendors_chats, places)) else []
        self._unread += [Skipped(each, _BESIDE_CHATS) for each in extras]
        return set(places).difference(extras)

    def _wanted(self, archive: zipfile.ZipFile, place: str) -> list[tuple[str, zipfile.ZipInfo]]:
        files = (each for each in archive.infolist() if not each.is_dir())
        named = [(storable(f"{place}/" + each.filename.replace("\\", "/")), each) for each in files]
        wanted = self._without_extras([name for name, _ in named if _is_read(PurePosixPath(name), self._unread)])
        return sorted((pair for pair in named if pair[0] in wanted), key=lambda pair: pair[0])

    def _members(self, file: Path | IO[bytes], place: str, depth: int) -> list[Source]:
        try:
            archive = self._stack.enter_context(zipfile.ZipFile(file))
            found = []
            for inner, member in self._wanted(archive, place):
                self._admit(member, place)
                name = PurePosixPath(inner)
                if name.suffix.lower() == ".zip":
                    found += self._members(self._unpacked(archive, member, depth), inner, depth + 1)
                else:
                    modified, opener = self._modified(member), partial(archive.open, member)
                    found.append(Source(inner, name.stem, member.file_size, modified, opener))
        except (*DAMAGED_ZIP, ValueError) as error:
            raise FormatError(f"{place} is a truncated or damaged zip: download it again") from error
        return found

    def _admit(self, member: zipfile.ZipInfo, place: str) -> None:
        self._size += member.file_size
        if self._size > max(_SMALL, MAX_EXPANSION * self._path.stat().st_size):
            raise FormatError(
                f"{self._path} expands over the limit of {MAX_EXPANSION} times: if you trust it, unzip it first"
            )
        # Python puts no bound on what one read of the other methods expands to.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{place} is encrypted or compressed in an unusual way: unzip it first")

    def _unpacked(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, depth: int) -> IO[bytes]:
        """Reading a zip takes many seeks, and in a compressed file each would start again from the beginning."""
        self._inner_zips += 1
        if depth >= MAX_ZIP_DEPTH or self._inner_zips > MAX_INNER_ZIPS or self._size > MAX_BYTES:
            raise FormatError(
                f"{self._path} is over the limits on zips inside a zip ({MAX_ZIP_DEPTH} levels, {MAX_INNER_ZIPS} zips,"
                f" {MAX_BYTES >> 30} GiB): unzip it first"
            )
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with archive.open(member) as packed:
            shutil.copyfileobj(packed, copy)
        return copy

    def _modified(self, member: zipfile.ZipInfo) -> datetime:
        with suppress(ValueError):
            return datetime(*member.date_time, tzinfo=UTC)
        return from_seconds(self._path.stat().st_mtime)
