"""The keys of a language model's sources, mix and benchmarks. One text's config has none of them.

Resolved, they are `data.sources.NAME.KEY`, and `data.mix.NAME` for every source.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import ValidationError

from ablations.records.validation import describe_error, suggestion
from ablations.tasks.benchmarks import BENCHMARKS, benchmarks_in
from ablations.tasks.contract import Config
from lightning_modules.data.config import BenchmarkConfig, MixtureConfig, TextSourceConfig
from lightning_modules.errors import SettingError
from lightning_modules.settings import Settings

SOURCES, MIX = "data.sources", "data.mix"
_OWN = re.compile(rf"{BENCHMARKS}|data\.(sources|mix)(\..*)?")
_NAME = re.compile(r"\w([\w -]{0,58}\w)?")
_ORIGINS = ("path", "hub", "demo")
_OF_ONE_TEXT = ("path", "hub", "config", "revision", "train", "valid", "test")

S = TypeVar("S", bound=Settings)


def without_data_keys(config: Config) -> Config:
    return {key: x for key, x in config.items() if not _OWN.fullmatch(key)}


def keys_of_source(name: str) -> list[str]:
    """For the place of an error."""
    return [f"{SOURCES}.{name}", *(f"{SOURCES}.{name}.{x}" for x in TextSourceConfig.model_fields)]


def _under(config: Config, section: str) -> Config:
    start = f"{section}."
    return {key.removeprefix(start): x for key, x in config.items() if key.startswith(start)}


def weights_in(config: Config) -> dict[str, float]:
    return _under(config, MIX)


def sources_in(config: Config) -> dict[str, TextSourceConfig]:
    """In the order of their names, so that the order in the study file changes no run."""
    usual = {key: config[f"data.{key}"] for key in ("column", "encoding")}
    return {
        name: TextSourceConfig(**usual | _under(config, f"{SOURCES}.{name}"))
        for name in sorted(weights_in(config))
    }


def benchmark_configs(config: Config) -> dict[str, BenchmarkConfig | None]:
    """None stands for the held-out text of the source of that name."""
    usual = {"encoding": config["data.encoding"]}
    return {
        name: None if x is None else BenchmarkConfig(**usual | _as_mapping(x))
        for name, x in benchmarks_in(config).items()
    }


def resolve_data_keys(settings: Config) -> Config:
    sources = _sources(settings)
    if sources and (key := next((x for x in _OF_ONE_TEXT if settings.get(f"data.{x}")), None)):
        example = f"{SOURCES}.{next(iter(sources))}.{key}"
        message = f"data.{key} is for one text. With {SOURCES}, set it for a source, as {example}."
        raise SettingError(message, f"data.{key}")
    weights = _weights(settings, sources)
    mixture = _validated(MixtureConfig, "data", {"sources": sources, "mix": weights})
    config: Config = {}
    for name, source in mixture.sources.items():
        given = source.model_dump(exclude_none=True)
        if sum(bool(given.get(key)) for key in _ORIGINS) != 1:
            message = f"the source '{name}' needs a path, or a hub, and not both."
            raise SettingError(message, *keys_of_source(name))
        config |= {f"{SOURCES}.{name}.{key}": x for key, x in given.items()}
    if sources and not any(mixture.mix.values()):
        keys = (MIX, *(f"{MIX}.{name}" for name in sources))
        raise SettingError(f"{MIX} has no weight above 0, so there is nothing to train on.", *keys)
    config |= {f"{MIX}.{name}": x for name, x in mixture.mix.items()}
    return config | _benchmarks(settings, sources)


def _as_mapping(data: Any) -> Config:
    return data if isinstance(data, dict) else {"path": data or None}


def _validated(kind: type[S], section: str, values: Config) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        parts = [section, *map(str, error["loc"])]
        key = ".".join(parts)
        message = describe_error(key, error)
        if error["type"] == "extra_forbidden":
            known = (TextSourceConfig if kind is MixtureConfig else kind).model_fields
            message = f"unknown key '{key}'.{suggestion(parts[-1], known)}"
        owner = BENCHMARKS if kind is BenchmarkConfig else ".".join(parts[:3])
        raise SettingError(message, key, owner) from None


def _sources(settings: Config) -> dict[str, Config]:
    if SOURCES in settings:
        message = f"{SOURCES} must name each source, as in {{wiki: wiki/, news: news.txt}}."
        raise SettingError(message, SOURCES)
    sources: dict[str, Config] = defaultdict(dict)
    for key, value in _under(settings, SOURCES).items():
        name, _, field = key.partition(".")
        if not _NAME.fullmatch(name):
            message = f"'{name}' is no name for a source. Use up to 60 letters, digits, _ and -."
            raise SettingError(message, f"{SOURCES}.{key}")
        sources[name] |= {field: value} if field else _as_mapping(value)
    return dict(sources)


def _weights(settings: Config, sources: Iterable[str]) -> Config:
    """A whole mix gives 0 to the sources that it does not name."""
    whole, names = settings.get(MIX), list(sources)
    if not isinstance(whole, dict | None):
        raise SettingError(f"{MIX} must give weights, as in {{wiki: 2, news: 1}}.", MIX)
    given = (whole or {}) | _under(settings, MIX)
    for name in (name for name in given if name not in names):
        known = f" There are: {', '.join(names)}." if names else f" List it under {SOURCES}."
        hint = suggestion(name, names) or known
        raise SettingError(f"there is no source '{name}'.{hint}", f"{MIX}.{name}")
    return dict.fromkeys(names, 1 if whole is None else 0) | given


def _benchmarks(settings: Config, sources: Iterable[str]) -> Config:
    given, names = settings.get(BENCHMARKS, {}), list(sources)
    if not isinstance(given, dict):
        raise SettingError("benchmarks belong at the top of the study file.", BENCHMARKS)
    for name, data in given.items():
        if data is None and name in names:
            continue
        benchmark = _validated(BenchmarkConfig, f"{BENCHMARKS}.{name}", _as_mapping(data))
        if bool(benchmark.path) == bool(benchmark.hub):
            raise SettingError(
                f"the benchmark '{name}' needs a path, as in 'benchmarks: {{{name}: FILE}}', or "
                f"else a hub{', or the name of a source' if names else ''}.",
                BENCHMARKS,
            )
        if benchmark.path and (benchmark.split or benchmark.config or benchmark.revision):
            message = (
                f"the benchmark '{name}' has a path, so it takes no split, config or revision."
            )
            raise SettingError(message, BENCHMARKS)
    return {BENCHMARKS: given} if given else {}
