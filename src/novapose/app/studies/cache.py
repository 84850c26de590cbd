"""Results of a study's steps, kept by the content of their inputs. Losing them costs only time."""

import contextlib
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

import novapose
from novapose.io.files import files_under
from novapose.io.outputs.folder import LEDGER, Outputs

T = TypeVar("T")

FOLDER = "cache"
_DIGESTS = f"{FOLDER}/digests.json"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _code_digest() -> str:
    files = sorted(
        path for path in Path(novapose.__file__).parent.rglob("*") if path.suffix in (".py", ".html", ".toml", ".json")
    )
    return _digest(b"".join(path.read_bytes() for path in files))


class Cache:
    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._digests: dict[str, tuple[list[int], str]] = {}
        with contextlib.suppress(OSError, msgspec.DecodeError):
            self._digests = msgspec.json.decode(
                (outputs.folder / _DIGESTS).read_bytes(), type=dict[str, tuple[list[int], str]]
            )

    def content(self, sources: Iterable[Path]) -> str:
        """A hash of files, and of all that is under folders. A file is read again only if it was touched."""
        own = self._outputs.folder.resolve()
        parts = []
        before = dict(self._digests)
        for source in (source.resolve() for source in sources):
            for path in files_under(source):
                ours = path.is_relative_to(own) and (not source.is_relative_to(own) or source == own)
                if path.is_file() and not path.name.startswith(LEDGER) and not ours:
                    status = path.stat()
                    name = path.as_uri()
                    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                    if self._digests.get(name, [None])[0] != stamp:
                        with path.open("rb") as stream:
                            self._digests[name] = stamp, hashlib.file_digest(stream, "sha256").hexdigest()[:32]
                    parts.append(f"{path.relative_to(source)} {self._digests[name][1]}")
        if self._digests != before:
            self._outputs.write(_DIGESTS, msgspec.json.encode(self._digests))
        return _digest("\n".join(parts).encode(errors="replace"))

    @staticmethod
    def key(*inputs: Any) -> str:
        return _digest(msgspec.json.encode([_code_digest(), *inputs]))

    def get(self, key: str, kind: type[T]) -> T | None:
        try:
            return msgspec.msgpack.decode((self._outputs.folder / FOLDER / key).read_bytes(), type=kind)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def put(self, key: str, value: object) -> None:
        self._outputs.write(f"{FOLDER}/{key}", msgspec.msgpack.encode(value, enc_hook=lambda number: number.item()))
