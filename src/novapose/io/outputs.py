"""An output folder that may also hold files of the user's."""

import json
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from novapose.errors import InputError
from novapose.io.files import read_text, replacing, unfinished

LEDGER = ".novapose-files"


class Outputs:
    """Writes files whole, and lists them in a ledger, so that a rerun replaces its own files and no others.

    A name enters the ledger before its file exists, so the ledger is right wherever a run is killed.
    """

    def __init__(self, folder: Path, names: Iterable[str] = ()) -> None:
        """Check that the `names` to come are free. Nothing is changed yet."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: this is a file; name a folder for the outputs")
        self.folder, self._lock = folder, threading.Lock()
        lines = read_text(folder / LEDGER).splitlines() if (folder / LEDGER).exists() else []
        self._ours = {name for line in lines if (name := _entry(line)) is not None}
        self.written: set[str] = set()  # by this run
        for name in names:
            self._check(name)

    def _check(self, name: str) -> None:
        path = self.folder / name
        if name not in self._ours and (path.exists() or path.is_symlink()):
            raise InputError(
                f"{path}: this file exists and novapose did not write it; move it or choose another folder"
            )

    def clear(self, keep: Iterable[Path] = (), keep_under: str | None = None) -> None:
        """Remove what an earlier run wrote, but for inputs of this run and the files of one subfolder."""
        kept = {path.resolve() for path in keep}
        root, left = self.folder.resolve(), set()
        for name in self._ours:
            path = self.folder / name
            if path.resolve() in kept or (keep_under and name.startswith(f"{keep_under}/")):
                left.add(name)
            elif path.parent.resolve().is_relative_to(root) and not path.is_dir():
                path.unlink(missing_ok=True)
        for folder in {(self.folder / name).parent for name in self._ours}:
            for path, target in unfinished(folder):
                if target.relative_to(self.folder).as_posix() in self._ours:
                    path.unlink(missing_ok=True)
        with replacing(self.folder / LEDGER) as temporary:
            temporary.write_text("".join(json.dumps(name) + "\n" for name in sorted(left)))
        self._ours = left

    @contextmanager
    def creating(self, name: str) -> Iterator[Path]:
        """A temporary path that becomes the file `name` once the block has succeeded."""
        with self._lock:
            self._check(name)
            if name not in self._ours:
                self.folder.mkdir(parents=True, exist_ok=True)
                with (self.folder / LEDGER).open("a") as ledger:
                    ledger.write("\n" + json.dumps(name))
                self._ours.add(name)
        with replacing(self.folder / name) as temporary:
            yield temporary
        self.written.add(name)

    @contextmanager
    def staging(self, names: Iterable[str]) -> Iterator[Path]:
        """An empty folder for writers that need real names. Those of the names that they make move here."""
        with tempfile.TemporaryDirectory(prefix="novapose-") as folder:
            yield Path(folder)
            for name in names:
                if Path(folder, name).exists():
                    with self.creating(name) as temporary:
                        shutil.move(Path(folder, name), temporary)

    def write(self, name: str, content: bytes | str) -> Path:
        with self.creating(name) as temporary:
            temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return self.folder / name


def _entry(line: str) -> str | None:
    """A name inside the folder. A line that a kill cut short is none."""
    try:
        name = json.loads(line)
    except ValueError:
        return None
    inside = isinstance(name, str) and name and not Path(name).anchor and ".." not in PurePosixPath(name).parts
    return name if inside else None


def safe_name(name: str) -> str:
    """A user's name for an object or a method, if it can be the name of a folder."""
    if not name or name.startswith(".") or len(name.encode()) > 200 or any(c in '/\\:*?"<>|' or c < " " for c in name):
        raise InputError(f"{name!r} cannot be the name of a folder; use letters, digits, spaces, - and _")
    return name
