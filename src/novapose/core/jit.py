"""The decorator that compiles hot loops, and their cache on disk."""

import contextlib
import hashlib
import logging
import os
import pickle
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, event, serialize

_ROOT = Path(__file__).parents[1]
# Each package imports only those before it. import-linter checks that, from the same list in pyproject.toml.
LAYERS = (
    *("core", "model", "segmentation", "registration", "detection", "tracking", "reconstruction", "relative"),
    *("neural", "evaluation", "io", "api", "app"),
)
# Not "nnan" or "ninf": depth maps hold NaN, and a diverged pose must fail its bounds checks.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def cache_folder() -> Path:
    """Where compiled kernels and prepared models are kept."""
    return Path(os.environ.get("NOVAPOSE_CACHE") or platformdirs.user_cache_dir("novapose"))


@cache
def source_stamp(module: str) -> str:
    """A hash of all the source that a module can reach: that of its own package, and of those that it may import."""
    own = module.split(".")[1]
    paths = [path for package in LAYERS[: LAYERS.index(own) + 1] for path in sorted((_ROOT / package).rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


class _Checksummed(caching.CompileResultCacheImpl):
    """Stores machine code with its checksum: damage that still unpickles would crash the process once loaded."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(payload), payload

    def rebuild(self, target_context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, payload = stored
        return super().rebuild(target_context, pickle.loads(payload)) if zlib.crc32(payload) == checksum else None


class _KernelCache(caching.FunctionCache):
    """A cache whose faults cost only a compilation."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # a damaged pickle raises anything
            with contextlib.suppress(OSError):
                self.flush()  # saving reads the index first, so it must be whole again
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that releases the GIL and allocates nothing.

    Without allocation there are no reference counts, which threads that share an array would fight over.
    Numba checks only a kernel's own file for changes, so the cache folder is named after `source_stamp`.
    """
    dispatcher = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", _nrt=False)(function)
    folder = cache_folder() / "kernels" / source_stamp(function.__module__)
    if _is_writable(folder):  # else Numba would pick a folder that is not named after the stamp, or raise
        previous = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(folder)
        try:
            with contextlib.suppress(RuntimeError):  # Numba's own subfolder belongs to another user
                dispatcher._cache = _KernelCache(function)
        finally:
            numba.config.CACHE_DIR = previous
    return dispatcher


@cache
def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into its callers.

    A call that stayed a call would reach differently optimised code on the first run than from the cache.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)(function)


class _CompileNotice(event.Listener):
    """Says once why the first run is slow."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("novapose."):
            self.said = True
            logging.getLogger("novapose").warning(
                "Compiling kernels for this machine, once; later runs start at once."
                if _is_writable(cache_folder() / "kernels")
                else f"Compiling kernels in memory, as {cache_folder()} is not writable; NOVAPOSE_CACHE moves it."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
