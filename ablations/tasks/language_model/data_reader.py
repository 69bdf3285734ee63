"""Reads a config's sources and benchmarks, each once for all of a study's variants."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ablations.records.plan import Setup
from ablations.tasks.benchmarks import BENCHMARKS
from ablations.tasks.contract import Config
from ablations.tasks.language_model.data_keys import benchmark_configs, keys_of_source, sources_in
from ablations.tasks.language_model.inputs import ONE_TEXT, typed_config
from lightning_modules.data.config import BenchmarkConfig, TextConfig
from lightning_modules.data.mixture import Mixture
from lightning_modules.data.question_set import QuestionSet
from lightning_modules.data.text_benchmarks import prepare_benchmark
from lightning_modules.data.text_corpus import TextCorpus, prepare_text
from lightning_modules.errors import InputError, SettingError

DIGESTS = "digests"
"""Among a mixture's details: those of each source's splits."""


class DataReader:
    def __init__(self) -> None:
        self._corpus, self._benchmark = cache(prepare_text), cache(prepare_benchmark)

    def read(self, config: Config, corpora: Path) -> Mixture:
        sources = self._sources(config, corpora)
        benchmarks = {}
        for name, own in benchmark_configs(config).items():
            try:
                benchmarks[name] = self._read(own, config, corpora) if own else sources[name]
            except InputError as error:
                raise SettingError(f"the benchmark '{name}': {error}", BENCHMARKS) from None
        return Mixture(sources, benchmarks)

    def _read(
        self, own: BenchmarkConfig, config: Config, corpora: Path
    ) -> TextCorpus | QuestionSet:
        return self._benchmark(own, config["data.column"], corpora)

    def _sources(self, config: Config, corpora: Path) -> dict[str, TextCorpus]:
        sources, owners = dict[str, TextCorpus](), dict[str, str]()
        for name, own in sources_in(config).items():
            try:
                corpus = self._corpus(own, corpora)
            except InputError as error:
                raise SettingError(f"the source '{name}': {error}", *keys_of_source(name)) from None
            if (other := owners.setdefault(corpus.digests["train"], name)) != name:
                message = f"the sources '{other}' and '{name}' have the same training text."
                raise SettingError(message, *keys_of_source(name))
            sources[name] = corpus
        return sources or {ONE_TEXT: self._corpus(typed_config(config).data, corpora)}

    def changes(self, setup: Setup, corpora: Path) -> Iterator[str]:
        """Data that is gone changes no result, and the Hub is not asked."""
        config, hashed = setup.config, setup.evaluation_identity["data"]
        splits = {x: hashed[x] for x in ("valid", "test") if x in hashed}
        stored = setup.details.get(DIGESTS) or [
            {"train": setup.training_identity["data"], **splits}
        ]
        sources = list[TextConfig](sources_in(config).values()) or [typed_config(config).data]
        for source, digests in zip(sources, stored, strict=True):
            if source.path and Path(source.path).exists():
                yield from self._changed_files(source, digests, corpora)
        for name, own in benchmark_configs(config).items():
            is_there = own and own.path and Path(own.path).exists()
            if own and is_there and self._digest(own, config, corpora) != hashed[name]:
                yield f"the benchmark '{name}'"

    def _changed_files(
        self, source: TextConfig, digests: dict[str, str], corpora: Path
    ) -> list[str]:
        try:
            corpus = self._corpus(source, corpora)
        except InputError:
            return [str(source.path)]
        changed = (x for x in digests if corpus.digests.get(x) != digests[x])
        return [corpus.files.get(split, str(source.path)) for split in changed]

    def _digest(self, own: BenchmarkConfig, config: Config, corpora: Path) -> str | None:
        try:
            found = self._read(own, config, corpora)
        except InputError:
            return None
        return found.digest if isinstance(found, QuestionSet) else found.digests["test"]
