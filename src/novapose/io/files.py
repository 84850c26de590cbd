"""Reading and writing whole files, with errors that name them."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from novapose.core.errors import InputError

MAX_TEXT_BYTES = 512 << 20


def check_is_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder; name a file' if path.is_dir() else 'no such file'}")


def checked_size(path: Path, limit: int) -> Path:
    """The path of a file that exists and is no larger than `limit` bytes."""
    check_is_file(path)
    if path.stat().st_size > limit:
        raise InputError(f"{path}: the file is larger than the limit of {limit / 2**20:g} MB for its kind")
    return path


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        return checked_size(path, limit).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.filename is None or os.fspath(error.filename) == str(temporary):
            error.filename = str(path)
            error.filename2 = None
        raise
    finally:
        temporary.unlink(missing_ok=True)


def unfinished(folder: Path) -> list[tuple[Path, Path]]:
    """The temporary files that a killed `replacing` left, each with the path that it was to take."""
    return [(path, path.with_name(path.name[1:-14])) for path in folder.glob(f".?*.{'[0-9a-f]' * 8}.part")]


def write_bytes(path: Path, data: bytes) -> None:
    """Write all of a file or none of it."""
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def natural_order(path: Path) -> list[tuple[Decimal, str]]:
    """A sort key that puts 2 before 10, and the time 1.25 before 1.5."""
    pieces = re.split(r"(^[0-9]+\.[0-9]+$|[0-9]+)", path.stem.lower())
    return [(Decimal(piece), "") if index % 2 else (Decimal(0), piece) for index, piece in enumerate(pieces)]


def files_under(path: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """A file, or all the files under a folder, through links too."""
    if not path.is_dir():
        return [path]
    entries = [] if (real := path.resolve()) in above else sorted(path.iterdir())
    return [file for entry in entries for file in files_under(entry, above | {real})]


def listing(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """A folder's visible files with these suffixes, in any letter case, in natural order. Empty if it is absent."""
    wanted = set(suffixes)
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    files = (path for path in entries if path.suffix.lower() in wanted and not path.name.startswith("."))
    return sorted(files, key=natural_order)


def by_stem(folder: Path, suffixes: Iterable[str]) -> dict[str, Path]:
    """`listing`, by name without the suffix."""
    found: dict[str, Path] = {}
    for path in listing(folder, suffixes):
        if found.setdefault(path.stem, path) != path:
            raise InputError(f"{folder}: {found[path.stem].name} and {path.name} are the same frame; keep one of them")
    return found


def subfolders(folder: Path) -> list[Path]:
    """The visible ones, in natural order. Empty if the folder is absent."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return sorted((path for path in entries if path.is_dir() and not path.name.startswith(".")), key=natural_order)


def child(folder: Path, *names: str) -> Path:
    """The entry with the first of these names that exists, in any letter case; else the path of the first name."""
    entries = {path.name.lower(): path for path in folder.iterdir()} if folder.is_dir() else {}
    for name in names:
        if (folder / name).exists():
            return folder / name
        if name.lower() in entries:
            return entries[name.lower()]
    return folder / names[0]


def safe_name(name: str) -> str:
    """A user's name for an object or a method, if it can be the name of a folder."""
    if not name or name.startswith(".") or len(name.encode()) > 200 or any(c in '/\\:*?"<>|' or c < " " for c in name):
        raise InputError(f"{name!r} cannot be the name of a folder; use letters, digits, spaces, - and _")
    return name
