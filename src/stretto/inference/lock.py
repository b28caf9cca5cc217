"""One run at a time in a folder.

The lock is the system's, on the folder itself, so no file marks it and it ends with the process.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stretto.errors import StrettoError

_held: dict[tuple[Path, int], int] = {}  # By folder and thread, the descriptor that holds it.


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder, or refuse if another run does. One made for this is removed if left empty."""
    key = folder.resolve(), threading.get_ident()
    with ExitStack() as stack:
        if key not in _held and sys.platform != "win32":
            made = [path for path in (key[0], *key[0].parents) if not os.path.lexists(path)]
            _held[key] = _acquire(folder)
            stack.callback(_release, key, made)
        yield


def _acquire(folder: Path) -> int:
    import fcntl

    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        reason = "it is a file" if os.path.isfile(folder) else error.strerror  # noqa: PTH113
        raise StrettoError(f"Cannot write to the folder {folder}: {reason}.") from None
    with suppress(OSError):  # A file system without locks is no reason to refuse a run.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise StrettoError(
                f"Another run is using {folder}: wait for it, stop it, or choose another folder."
            ) from None
    return descriptor


def _release(key: tuple[Path, int], made: list[Path]) -> None:
    if key in _held:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        os.close(_held.pop(key))


def _let_go() -> None:
    """A forked worker that outlived a killed run would otherwise keep its lock."""
    while _held:
        os.close(_held.popitem()[1])


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_go)
