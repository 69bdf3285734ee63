"""A language model's benchmark, from disk or the Hub. Its columns tell text from questions."""

from pathlib import Path

from lightning_modules.data.config import BenchmarkConfig
from lightning_modules.data.hub import download_benchmark
from lightning_modules.data.question_set import QuestionSet, prepare_questions
from lightning_modules.data.readers.file_names import NamedFile
from lightning_modules.data.readers.files import require_file
from lightning_modules.data.readers.named_rows import DataFile
from lightning_modules.data.readers.questions import holds_questions
from lightning_modules.data.readers.records import Reading
from lightning_modules.data.readers.text_layout import files_in
from lightning_modules.data.text_corpus import TextCorpus, hub_label, prepare_held_out_text
from lightning_modules.errors import InputError


def prepare_benchmark(
    config: BenchmarkConfig, usual_column: str | None, cache: Path
) -> TextCorpus | QuestionSet:
    reading, path = Reading(None, config.encoding), Path(config.path or "")
    if config.hub:
        shards = download_benchmark(config, reading).items()
        files = [DataFile(shard, ".arrow", name, name) for name, shard in shards]
    elif path.is_dir():
        files = list(map(DataFile.of, files_in(path, reading)))
    else:
        require_file(path)
        files = [DataFile.of(NamedFile.of(path, path.parent))]
    label = hub_label(config.hub, config.config) if config.hub else path.name
    if holds_questions(files[0], config):
        return prepare_questions(label, files, config, reading, cache)
    if config.path and path.is_dir():
        raise InputError(f"{path} is a folder. Name one file of text, JSON Lines or Parquet.")
    return prepare_held_out_text(label, files, config.column or usual_column, reading, cache)
