"""An output folder that may also hold files of the user's."""

import contextlib
import hashlib
import json
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from novapose.core.errors import InputError
from novapose.io.files import read_text, replacing, unfinished, write_text

LEDGER = ".novapose-"  # followed by the name of a job
_DRAFT = ".draft-"  # follows the name of the ledger, in that of a draft's folder


class Outputs:
    """Writes files whole, and lists them in its job's ledger, so that a rerun replaces its own files and no others.

    A file is the job's own only while it holds what the job wrote. Its name and then its digest enter the ledger
    before it takes its place, so the ledger is right wherever a run is killed.
    """

    def __init__(self, folder: Path, job: str, names: Iterable[str] = (), inputs: Iterable[Path] = ()) -> None:
        """Check that the `names` to come are free. Nothing is changed yet, and the `inputs` never are."""
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: this is a file; name a folder for the outputs")
        self.folder = folder
        self._ledger = folder / f"{LEDGER}{job}"
        self._lock = threading.Lock()
        self._job = job
        self._inputs = {path.resolve() for path in inputs}
        self._digests: dict[str, set[str]] = {}
        for line in read_text(self._ledger).splitlines() if self._ledger.exists() else ():
            if (entry := _entry(line)) is not None:
                self._digests.setdefault(entry[0], set()).add(entry[1])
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
            if not self._is_ours(name):
                raise InputError(
                    f"{path}: this command did not write it, or it has changed since; move it or choose another folder"
                )

    def earlier(self, under: str | None = None, keep_under: str | None = None) -> list[str]:
        """The files of earlier runs, in one subfolder or in all but one. Inputs and changed files are left out."""
        root = self.folder.resolve()
        return [
            name
            for name in self._digests
            if name not in self.written
            and (under is None or name.startswith(f"{under}/"))
            and (keep_under is None or not name.startswith(f"{keep_under}/"))
            and (self.folder / name).resolve() not in self._inputs
            and (self.folder / name).parent.resolve().is_relative_to(root)
            and self._is_ours(name)
        ]

    def clear(self, keep_under: str | None = None) -> None:
        """Remove what an earlier run wrote, but for the inputs and the files of one subfolder."""
        for name in self.earlier(keep_under=keep_under):
            (self.folder / name).unlink()
        self._tidy()

    def _tidy(self) -> None:
        """Remove the temporary files of killed runs, and forget the files that are gone."""
        for folder in {(self.folder / name).parent for name in self._digests}:
            for path, target in unfinished(folder):
                if target.relative_to(self.folder).as_posix() in self._digests:
                    path.unlink(missing_ok=True)
        self._digests = {name: {_digest(self.folder / name)} for name in self._digests if self._is_ours(name)}
        self._write_ledger()

    @contextmanager
    def draft(self, *, last: Sequence[str] = (), keep_under: str | None = None) -> Iterator["Outputs"]:
        """Where to write results that replace the earlier ones, all together, once the block has succeeded.

        With no earlier results, that is this folder itself. The files named in `last` say that a result is complete:
        they are the first to go and the last to come. The subfolder `keep_under` is no part of a result.
        """
        if self.earlier(keep_under=keep_under):
            with self._drafts_folder() as work:
                draft = Outputs(work / "new", self._job)
                yield draft
                if not draft.written:  # `take` has moved it elsewhere
                    return
                self.take(draft, last=last, keep_under=keep_under)
        else:
            yield self
        self._tidy()
        for stale in self.folder.glob(f"{self._ledger.name}{_DRAFT}*"):
            shutil.rmtree(stale, ignore_errors=True)

    @contextmanager
    def _drafts_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix=f"{self._ledger.name}{_DRAFT}", dir=self.folder) as work:
            yield Path(work)

    def take(
        self, draft: "Outputs", *, last: Sequence[str] = (), under: str | None = None, keep_under: str | None = None
    ) -> None:
        """Move a draft's files in, in place of the earlier ones, or of those of the subfolder `under`.

        All the earlier files are set aside before a new one comes, so no kill leaves a mix. An error puts them back.
        """
        prefix = "" if under is None else f"{under}/"
        names = sorted(draft.written, key=lambda name: (name in last, name))
        self.check(prefix + name for name in names)
        earlier = sorted(self.earlier(under, keep_under), key=lambda name: name.removeprefix(prefix) not in last)
        for name in names:
            (self.folder / (prefix + name)).parent.mkdir(parents=True, exist_ok=True)
            self._enter(prefix + name, _digest(draft.folder / name))
        with self._drafts_folder() as work:
            moves = [(self.folder / name, work / "earlier" / name) for name in earlier]
            _move_all([*moves, *((draft.folder / name, self.folder / (prefix + name)) for name in names)])
        self.written |= {prefix + name for name in names}
        draft.written.clear()
        for folder in sorted({parent for name in earlier for parent in PurePosixPath(name).parents[:-1]}, reverse=True):
            with contextlib.suppress(OSError):  # it is not empty
                (self.folder / folder).rmdir()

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

    def write_all(self, contents: Mapping[str, bytes | str]) -> None:
        """A whole result, in place of the earlier one. Its last file says that it is complete."""
        self.check(contents)
        with self.draft(last=list(contents)[-1:]) as draft:
            for name, content in contents.items():
                draft.write(name, content)

    def write(self, name: str, content: bytes | str) -> Path:
        with self.creating(name) as temporary:
            temporary.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return self.folder / name


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Move each file to a path that is free. An error or an interrupt moves them back."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            shutil.move(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                shutil.move(target, source)
        raise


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
