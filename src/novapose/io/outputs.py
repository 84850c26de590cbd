"""An output folder that may also hold files of the user's."""

import hashlib
import json
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from novapose.errors import InputError
from novapose.io.files import read_text, replacing, unfinished, write_text

LEDGER = ".novapose-"  # followed by the name of a job
_FIRST_LEDGER = ".novapose-files"  # version 1: one for all jobs, with a name on each line and no digest


class Outputs:
    """Writes files whole, and lists them in its job's ledger, so that a rerun replaces its own files and no others.

    A file is the job's own only while it holds what the job wrote. Its name and then its digest enter the ledger
    before it takes its place, so the ledger is right wherever a run is killed.
    """

    def __init__(self, folder: Path, job: str, names: Iterable[str] = (), inputs: Iterable[Path] = ()) -> None:
        """Check that the `names` to come are free. Nothing is changed yet, and the `inputs` never are."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: this is a file; name a folder for the outputs")
        self.folder, self._ledger, self._lock = folder, folder / f"{LEDGER}{job}", threading.Lock()
        self._inputs = {path.resolve() for path in inputs}
        self._digests: dict[str, set[str]] = {}
        for line in read_text(self._ledger).splitlines() if self._ledger.exists() else ():
            if (entry := _entry(line)) is not None:
                self._digests.setdefault(entry[0], set()).add(entry[1])
        first = folder / _FIRST_LEDGER
        self._first_lines = set(read_text(first).splitlines() if first.exists() and not self._ledger.exists() else ())
        self.written: set[str] = set()  # by this run
        self.check(names)

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        return name in self._digests and path.is_file() and _digest(path) in self._digests[name]

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.folder / name
            if name in self.written or not (path.exists() or path.is_symlink()):
                continue
            if path.resolve() in self._inputs:
                raise InputError(f"{path}: this input would be replaced; copy it elsewhere or choose another folder")
            if json.dumps(name) in self._first_lines and path.is_file():  # taken over only to be written again
                self._digests.setdefault(name, {_digest(path)})
            if not self._is_ours(name):
                raise InputError(
                    f"{path}: this command did not write it, or it has changed since; move it or choose another folder"
                )

    def clear(self, keep_under: str | None = None) -> None:
        """Remove what an earlier run wrote, but for the inputs and the files of one subfolder."""
        root, left = self.folder.resolve(), {}
        for name, digests in self._digests.items():
            path = self.folder / name
            if name in self.written:
                left[name] = {_digest(path)}
            elif path.resolve() in self._inputs or (keep_under and name.startswith(f"{keep_under}/")):
                left[name] = digests
            elif path.parent.resolve().is_relative_to(root) and self._is_ours(name):
                path.unlink()
        for folder in {(self.folder / name).parent for name in self._digests}:
            for path, target in unfinished(folder):
                if target.relative_to(self.folder).as_posix() in self._digests:
                    path.unlink(missing_ok=True)
        self._digests = left
        self._write_ledger()

    def _write_ledger(self) -> None:
        entries = sorted((name, digest) for name, digests in self._digests.items() for digest in digests)
        write_text(self._ledger, "".join(_line(*entry) for entry in entries))

    def _enter(self, name: str, digest: str) -> None:
        with self._lock:
            if not self._ledger.exists():
                self._write_ledger()
            with self._ledger.open("a") as ledger:
                ledger.write(_line(name, digest))
            self._digests.setdefault(name, set()).add(digest)

    @contextmanager
    def creating(self, name: str) -> Iterator[Path]:
        """A temporary path that becomes the file `name` once the block has succeeded."""
        self.check([name])
        if name not in self._digests:
            self._enter(name, "")
        with replacing(self.folder / name) as temporary:
            yield temporary
            self._enter(name, _digest(temporary))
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


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def _line(name: str, digest: str) -> str:
    return "\n" + json.dumps([name, digest])


def _entry(line: str) -> tuple[str, str] | None:
    """A name inside the folder, and a digest. A line that a kill cut short is none."""
    try:
        name, digest = map(str, json.loads(line))
    except (ValueError, TypeError):
        return None
    return (name, digest) if name and not Path(name).anchor and ".." not in PurePosixPath(name).parts else None


def safe_name(name: str) -> str:
    """A user's name for an object or a method, if it can be the name of a folder."""
    if not name or name.startswith(".") or len(name.encode()) > 200 or any(c in '/\\:*?"<>|' or c < " " for c in name):
        raise InputError(f"{name!r} cannot be the name of a folder; use letters, digits, spaces, - and _")
    return name
