"""A run's folder, inside the folder of the training that it evaluates."""

import io
import math
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import ValidationError

from ablations.records.plan import Record
from ablations.records.results import Counts, Status
from ablations.redaction import Secrets
from ablations.store.files import read_json, write_bytes, write_json
from ablations.store.migrations import upgraded_record

Ending = Literal["finished", "diverged", "pruned"]
Point = dict[str, float]
WEIGHTS_REMOVED = "weights.removed"
"""Marks a training whose files are absent on purpose: after `rm --weights`, or an import."""
_LARGE_FILE_BYTES = 2**20
CLOCK_KEYS = ("done", "elapsed")
"""In each point of a history, for progress: the share of the budget used, and the seconds."""


class Trained(Record):
    """Written when a training ends, after its weights."""

    status: Ending
    cause: str | None = None
    steps: int
    seconds: float
    costs: dict[str, float] = {}
    parameters: int | None = None
    flops: float | None = None
    environment: dict[str, str] = {}
    tokenizer: str | None = None
    precision: str | None = None
    device: str | None = None
    revision: int = 1
    """Of the task's loop; in a run's record, of its scoring."""
    files: dict[str, int | None] = {}
    """The CRC-32, if it is known, of each file that belongs to the record."""
    inputs: dict[str, str] = {}
    """The hash of each file or folder that it read and its id does not cover."""


class SplitResult(Record):
    metrics: dict[str, float]
    signatures: dict[str, str] = {}
    trivial: dict[str, float] = {}


class RunRecord(Trained):
    """Written last: a run is done when this exists."""

    splits: dict[str, SplitResult] = {}
    is_condensed: bool = False
    """It came from an export of scores alone, without its outputs and counts."""


R = TypeVar("R", bound=Record)


def _read(kind: type[R], path: Path) -> R | None:
    stored = read_json(path)
    if not isinstance(stored, dict):
        return None
    try:
        return kind.model_validate(upgraded_record(stored, path.parent))
    except ValidationError:
        return None


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_LARGE_FILE_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def checksums(paths: Iterable[Path]) -> dict[str, int | None]:
    return {path.name: _checksum(path) for path in paths if path.is_file()}


def _is_whole(path: Path, checksum: int | None) -> bool:
    try:
        if checksum is not None:
            return checksums([path]) == {path.name: checksum}
        if path.suffix == ".txt":
            return path.read_bytes().decode().endswith("\n")
        if path.suffix not in (".pt", ".npz"):
            return path.is_file()
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # damage can surface as nearly any error
        return False


@dataclass(frozen=True)
class TrainingFolder:
    path: Path

    @property
    def weights(self) -> Path:
        return self.path / "weights.pt"

    @property
    def optimizer(self) -> Path:
        """Only a parent keeps its optimizer's state."""
        return self.path / "optimizer.pt"

    @property
    def checkpoints(self) -> tuple[Path, Path]:
        """The newest, and the one before it."""
        return self.path / "checkpoint.pt", self.path / "checkpoint.previous.pt"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    def lock(self) -> BaseFileLock:
        """Outside the folder, so that its holder can remove the folder."""
        path = self.path.parent.parent / "locks" / self.path.name
        # A soft lock would outlive a killed process.
        return FileLock(path, blocking=False, fallback_to_soft=False, preserve_lock_file=True)

    def is_claimed(self) -> bool:
        if not self.path.exists():
            return False
        try:
            with self.lock():
                return False
        except Timeout:
            return True
        except OSError:  # nobody trains in a store that cannot be written
            return False

    def begin(self, description: Mapping[str, Any]) -> None:
        if self.attempt() is None:
            write_json(self.path / "config.json", {**description, "attempt": uuid.uuid4().hex})

    def attempt(self) -> str | None:
        """Differs once a training has been removed and begun again."""
        attempt: str | None = (read_json(self.path / "config.json") or {}).get("attempt")
        return attempt

    def history(self) -> list[Point]:
        return read_json(self.path / "history.json") or []

    def write_history(self, points: Sequence[Point], durable: bool = False) -> None:
        finite = [{key: x for key, x in point.items() if math.isfinite(x)} for point in points]
        write_json(self.path / "history.json", finite, durable)

    def trained(self) -> Trained | None:
        return _read(Trained, self.path / "trained.json")

    def finish(self, trained: Trained) -> None:
        write_json(self.path / "trained.json", trained.model_dump())

    def damaged(self, thorough: bool = True) -> list[Path]:
        """Without `thorough`, weights and other large files need only be there."""
        if (trained := self.trained()) is None or (self.path / WEIGHTS_REMOVED).exists():
            return []

        def is_sound(path: Path, checksum: int | None) -> bool:
            if not path.exists():
                return False
            is_large = path == self.weights or path.stat().st_size > _LARGE_FILE_BYTES
            return (is_large and not thorough) or _is_whole(path, checksum)

        paths = {self.path / name: checksum for name, checksum in trained.files.items()}
        return [path for path, checksum in paths.items() if not is_sound(path, checksum)]

    def files_of_the_task(self) -> list[Path]:
        """For a task that does not list what its training leaves."""
        ours = {"config.json", "history.json", "log.txt", *(x.name for x in self.checkpoints)}
        return [path for path in self.path.iterdir() if path.name not in ours]

    def can_be_scored(self) -> bool:
        """Whether the files that its training left are here. One that ended early needs none."""
        if (trained := self.trained()) is None or trained.status != "finished":
            return trained is not None
        return bool(trained.files) and all((self.path / name).exists() for name in trained.files)

    def forget(self) -> None:
        for name in ("trained.json", "history.json", WEIGHTS_REMOVED):
            (self.path / name).unlink(missing_ok=True)

    def drop_checkpoints(self) -> None:
        for checkpoint in self.checkpoints:
            checkpoint.unlink(missing_ok=True)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def training(self) -> TrainingFolder:
        return TrainingFolder(self.path.parent)

    def record(self) -> RunRecord | None:
        return _read(RunRecord, self.path / "result.json")

    def finished_at(self) -> float:
        return (self.path.parent / "trained.json").stat().st_mtime

    def finish(self, record: RunRecord) -> None:
        write_json(self.path / "result.json", record.model_dump())

    def damaged(self, record: RunRecord) -> list[Path]:
        paths = {self.path / name: checksum for name, checksum in record.files.items()}
        return [path for path, checksum in paths.items() if not _is_whole(path, checksum)]

    def forget(self) -> None:
        """With the training's attempt, so that the trackers replace what they hold."""
        (self.path / "result.json").unlink(missing_ok=True)
        (self.path.parent / "config.json").unlink(missing_ok=True)

    def files(self, split: str) -> tuple[Path, Path]:
        """The outputs and the counts."""
        return self.outputs_file(split), self.path / f"{split}.counts.npz"

    def failure(self) -> str | None:
        cause: str | None = (read_json(self.path / "failure.json") or {}).get("cause")
        return cause and Secrets.of([]).hide_in_file(cause)  # an earlier release may have stored it

    def fail(self, cause: str) -> None:
        write_json(self.path / "failure.json", {"cause": cause})

    def forget_failure(self) -> None:
        (self.path / "failure.json").unlink(missing_ok=True)

    def unfinished_status(self) -> Status:
        """Of a run with no record."""
        if self.training.is_claimed():
            return "running"
        return "pending" if self.failure() is None else "failed"

    def outputs_file(self, split: str) -> Path:
        return self.path / f"{split}.txt"

    def outputs(self, split: str) -> list[str]:
        try:
            return self.outputs_file(split).read_bytes().decode(errors="replace").split("\n")[:-1]
        except FileNotFoundError:
            return []

    def write_outputs(self, split: str, lines: Sequence[str]) -> None:
        write_bytes(self.outputs_file(split), "".join(f"{line}\n" for line in lines).encode())

    def counts(self, split: str) -> dict[str, Counts]:
        import numpy as np

        try:
            with np.load(self.files(split)[1]) as arrays:
                return dict(arrays)
        except Exception:  # `damaged` names it
            return {}

    def write_counts(self, split: str, counts: Mapping[str, Counts]) -> None:
        write_bytes(self.files(split)[1], counts_as_bytes(counts))


def counts_as_bytes(counts: Mapping[str, Counts]) -> bytes:
    import numpy as np

    buffer = io.BytesIO()
    np.savez_compressed(buffer, **counts)  # type: ignore[arg-type]
    return buffer.getvalue()
