"""A study's benchmarks in a config: each name with its data, or None if the code reports it."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ablations.records.plan import Setup
from ablations.tasks.contract import Config
from lightning_modules.errors import InputError, SettingError

BENCHMARKS = "benchmarks"
"""A config has this key only if its study does, and no training id covers it."""


class Hashed(Protocol):
    @property
    def digests(self) -> Mapping[str, str]: ...


C = TypeVar("C", bound=Hashed)


def benchmarks_in(config: Config) -> dict[str, Any]:
    return dict(config.get(BENCHMARKS, {}))


def without_benchmarks(config: Config) -> Config:
    return {key: x for key, x in config.items() if key != BENCHMARKS}


def resolve_benchmarks(settings: Config, need_data: bool) -> Config:
    """What a resolved config has of them."""
    given = settings.get(BENCHMARKS, {})
    if not isinstance(given, dict):
        raise SettingError("benchmarks belong at the top of the study file.", BENCHMARKS)
    for name, data in given.items():
        if need_data and not isinstance(data, str):
            cause = f"the benchmark '{name}' needs a path, as in 'benchmarks: {{{name}: FILE}}'."
            raise SettingError(cause, BENCHMARKS)
        if data is not None and not need_data:
            cause = f"your code reads its own data, so list just the names: 'benchmarks: [{name}]'."
            raise SettingError(cause, BENCHMARKS)
    return {BENCHMARKS: given} if given else {}


def read_benchmarks(config: Config, read: Callable[[str, Path], C]) -> Iterator[C]:
    for name, path in benchmarks_in(config).items():
        try:
            yield read(name, Path(path))
        except InputError as error:
            raise SettingError(f"the benchmark '{name}': {error}", BENCHMARKS) from None


def edited_benchmarks(setup: Setup, read: Callable[[str, Path], Hashed]) -> Iterator[str]:
    """Data that is gone changes no result. A path may be just the start of its files' names."""
    for name, path in benchmarks_in(setup.config).items():
        try:
            is_edited = (
                read(name, Path(path)).digests[name] != setup.evaluation_identity["data"][name]
            )
        except InputError:
            is_edited = any(x.name.startswith(Path(path).name) for x in Path(path).parent.glob("*"))
        if is_edited:
            yield f"the benchmark '{name}'"
