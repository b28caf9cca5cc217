"""A folder in which an unfinished fit keeps its work."""

import hashlib
import json
import os
import warnings
import zipfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from stretto.errors import StrettoError
from stretto.inference.archive import read_arrays, write_arrays
from stretto.inference.lock import locked

if TYPE_CHECKING:
    from stretto.data.events import Events
    from stretto.inference.model_file import ModelSource

_IDENTITY = "checkpoint.json"
_NOT_SEEN_BY_MODELS = ("notes", "row", "fixed_spans")


@dataclass(frozen=True)
class Checkpoint:
    """Chains save themselves in `folder` every `interval` seconds, and when they finish."""

    folder: Path
    interval: float = 60.0

    def holds_work(self) -> bool:
        """Whether anything has been saved."""
        return any(self.folder.glob("*.checkpoint.npz"))

    def load(self, name: str) -> Any:
        """Return what was saved under this name, or None."""
        path = self.folder / f"{name}.checkpoint.npz"
        try:
            return read_arrays(path) if path.exists() else None
        except (zipfile.BadZipFile, KeyError, ValueError):
            raise StrettoError(f"{path} is damaged: delete it to redo that part.") from None

    def save(self, name: str, arrays: Any) -> None:
        """Save dicts and lists of arrays under a name. A failure is only a warning."""
        if not (self.folder / _IDENTITY).exists():
            return  # A Dask worker that does not share the client's disk.
        partial = self.folder / f"{name}.{os.getpid()}.checkpoint.partial"
        try:
            write_arrays(partial, arrays, compress=False)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(self.folder / f"{name}.checkpoint.npz")
        except OSError as error:
            partial.unlink(missing_ok=True)
            warnings.warn(f"Cannot checkpoint in {self.folder}: {error.strerror}.", stacklevel=1)

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        """Do a long stage once. `compute` returns dicts and lists of arrays."""
        arrays = self.load(name)
        if arrays is None:
            arrays = compute()
            self.save(name, arrays)
        return arrays

    def forget(self, names: str) -> None:
        """Drop what was saved under the names that match this pattern."""
        for path in self.folder.glob(f"{names}.checkpoint.npz"):
            path.unlink()

    def clear(self) -> None:
        """Delete all that was saved, and the folder if that empties it."""
        for path in [*self.folder.glob("*.checkpoint.*"), self.folder / _IDENTITY]:
            path.unlink(missing_ok=True)
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()


def checkpoint_lock(where: str | Path | Checkpoint | None) -> AbstractContextManager[None]:
    """Keep other runs out of a fitting function's `checkpoint` folder."""
    if where is None:
        return nullcontext()
    return locked(where.folder if isinstance(where, Checkpoint) else Path(where))


def open_checkpoint(
    where: str | Path | Checkpoint | None,
    events: "Events",
    settings: Mapping[str, Any],
    model: "ModelSource",
) -> Checkpoint | None:
    """Tie a fitting function's `checkpoint` argument to this fit.

    Work that the folder holds is continued if it is of the same fit, and refused otherwise.

    Args:
        where: The folder, or None for no checkpoints.
        events, model: Those of the fit.
        settings: Whatever else changes the result, so not the number of cores.

    Returns:
        The checkpoint, with an absolute path that workers can use, or None.
    """
    if where is None:
        return None
    checkpoint = where if isinstance(where, Checkpoint) else Checkpoint(Path(where))
    checkpoint = Checkpoint(checkpoint.folder.absolute(), checkpoint.interval)
    identity = {"events": _digest(events), "model": model.text or model.name, **settings}
    identity = json.loads(json.dumps(identity | {"release": version("stretto")}, default=str))
    path = checkpoint.folder / _IDENTITY
    try:
        if not checkpoint.holds_work():
            checkpoint.folder.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(identity))
        saved = json.loads(path.read_text())
    except (OSError, ValueError) as error:
        raise StrettoError(f"Cannot use the checkpoint in {checkpoint.folder}: {error}") from None
    if changed := [key for key in identity | saved if identity.get(key) != saved.get(key)]:
        raise StrettoError(
            f"The checkpoint in {checkpoint.folder} is of another fit (it differs in "
            f"{', '.join(changed)}): repeat the first run's input and options, or delete it."
        )
    return checkpoint


def _digest(events: "Events") -> str:
    """A digest of all that a model can see of the events, down to their times within a bin."""
    digest = hashlib.sha256()
    for field in fields(events):
        value = getattr(events, field.name)
        if field.name in _NOT_SEEN_BY_MODELS or value is None:
            continue
        digest.update(field.name.encode())
        if isinstance(value, np.ndarray):
            digest.update(np.ascontiguousarray(value).data)
        else:
            plain = value.tolist() if hasattr(value, "tolist") else value
            digest.update(json.dumps(plain, default=str).encode())
    return digest.hexdigest()
