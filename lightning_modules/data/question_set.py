"""A multiple-choice benchmark, read once and cached under the hash of its files' content."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lightning_modules.data.cache import Manifest, cached_reading, content_hashes, read_manifest
from lightning_modules.data.config import BenchmarkConfig
from lightning_modules.data.readers.named_rows import DataFile
from lightning_modules.data.readers.questions import Question, read_questions
from lightning_modules.data.readers.records import Reading

READER_VERSION = 1
"""Raise it when the same files could give other questions or notes."""
_FILE = "questions.json"


@dataclass(frozen=True)
class QuestionSet:
    folder: Path
    digest: str
    size: int
    """In bytes, with the context before each choice."""
    notes: list[str]

    def questions(self) -> list[Question]:
        return [Question(*fields) for fields in json.loads((self.folder / _FILE).read_bytes())]


def prepare_questions(
    label: str, files: Sequence[DataFile], config: BenchmarkConfig, reading: Reading, cache: Path
) -> QuestionSet:
    def write(folder: Path) -> Manifest:
        questions = read_questions(files, config, label, reading)
        (folder / _FILE).write_text(json.dumps(questions))
        size = sum(len((x.context + choice).encode()) for x in questions for choice in x.choices)
        return {"digest": content_hashes([folder / _FILE])[0], "size": size, "notes": reading.notes}

    key = ["questions", READER_VERSION, reading.notes, [x.name for x in files]]
    key.append(config.model_dump(exclude={"path"}))
    return open_questions(cached_reading(cache, key, label, [x.path for x in files], write))


def open_questions(folder: Path) -> QuestionSet:
    return QuestionSet(folder, **{k: x for k, x in read_manifest(folder).items() if k != "bytes"})
