"""Data sets on the Hugging Face Hub. `datasets` downloads them, and we read its Arrow files."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from lightning_modules.data.config import (
    BenchmarkConfig,
    DataConfig,
    SourceConfig,
    TextSourceConfig,
)
from lightning_modules.data.readers.arrow_files import read_columnar
from lightning_modules.data.readers.records import Part, Reading
from lightning_modules.data.readers.split_names import assign_splits, usual_split
from lightning_modules.errors import InputError

_PROBE_SECONDS = 10
_PAUSES = (2, 15, 60)


def download_parts(source: SourceConfig, reading: Reading) -> tuple[list[Part], list[Path]]:
    """The parts with training first, and the files that they read."""
    repo, config = source.hub or "", source.config
    if repo == "wmt/wmt14" and reading.languages and not config:
        # It has one configuration for both directions, with English last.
        config = "-".join(sorted(map(str.lower, reading.languages), key=lambda code: code == "en"))
    loaded = _load(source, config, reading)
    names, parts, files = list(map(str, loaded)), [], []
    for split, name in assign_splits(names, source.chosen_splits(), repo, reading).items():
        for place, path in _shards(source, loaded, name).items():
            parts.append(Part(split, place, "row", partial(read_columnar, path, place=place)))
            files.append(path)
    if not parts:
        raise InputError(
            f"{repo}: cannot tell the splits among {', '.join(names)}. Set data.train."
        )
    return parts, files


def download_benchmark(source: BenchmarkConfig, reading: Reading) -> dict[str, Path]:
    """The files of one split, each by its name in messages."""
    loaded = _load(source, source.config, reading)
    names = list(map(str, loaded))
    usual = [x for split in ("test", "valid") for x in names if usual_split(x) == split]
    chosen = source.split or next(iter(usual or (names if len(names) == 1 else ())), None)
    if chosen is None or chosen not in names:
        raise InputError(f"{source.hub} has the splits {', '.join(names)}. Name one with 'split'.")
    return _shards(source, loaded, chosen)


def _use_files(source: SourceConfig | BenchmarkConfig) -> str:
    if isinstance(source, DataConfig):
        return "To use a copy on disk, add --data FOLDER --languages en-de (or your own pair)."
    if isinstance(source, BenchmarkConfig | TextSourceConfig):
        return "To use a copy on disk, give its path."
    return "To use a copy on disk, add --data FOLDER."


def _shards(source: SourceConfig | BenchmarkConfig, loaded: Any, split: str) -> dict[str, Path]:
    dataset, place = loaded[split], f"{source.hub}, split {split}"
    if dataset.info.builder_name == "csv" and any(x.null_count for x in dataset.data.columns):
        raise InputError(
            f"{source.hub} is CSV with missing cells, which may have held text such as NA or "
            f"None: `datasets` drops those. {_use_files(source)}"
        )
    paths = [Path(entry["filename"]) for entry in dataset.cache_files]
    return {f"{place}, shard {n}" if len(paths) > 1 else place: x for n, x in enumerate(paths, 1)}


def _load(source: SourceConfig | BenchmarkConfig, config: str | None, reading: Reading) -> Any:
    repo, revision, advice = source.hub or "", source.revision, _use_files(source)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", repo):
        raise InputError(f"On the Hub, {repo!r} is not an id such as wmt/wmt14. {advice}")
    offline = not _is_reachable(repo)
    absent = (
        f"The Hugging Face Hub is out of reach, and {repo} has not been downloaded before"
        f"{f' at revision {revision}' if revision else ''}. {advice}"
    )
    with _client_settings(offline):
        try:
            loaded = _download(repo, config, revision)
        except Exception as error:  # `datasets` raises built-in types for most faults of input
            cause = error.__cause__ if type(error).__name__ == "DatasetGenerationError" else error
            words = " ".join(str(cause).splitlines()[:2]).rstrip(".")
            message = absent if offline else f"Cannot load {repo}: {words}. {advice}"
            raise InputError(message) from None
        if exact := _at_revision(loaded, repo, revision or "main"):
            return exact
    if revision:
        raise InputError(absent)
    reading.note(f"Using the copy of {repo} that was downloaded last, which may be out of date.")
    return loaded


def _download(repo: str, config: str | None, revision: str | None) -> Any:
    import datasets

    # The prefix keeps a local folder of the same name from standing in.
    load = partial(datasets.load_dataset, f"hf://datasets/{repo}", config, revision=revision)
    for seconds in _PAUSES:
        try:
            return load()
        except Exception as error:
            if "Too Many Requests" not in f"{error} {error.__cause__}":
                raise
        print(f"The Hugging Face Hub is busy. Trying again in {seconds} s.", file=sys.stderr)
        time.sleep(seconds)
    return load()


def _is_reachable(repo: str) -> bool:
    """Without a network, `datasets` would retry for minutes."""
    import datasets
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE or datasets.config.HF_HUB_OFFLINE:
        return False
    url = f"{datasets.config.HF_ENDPOINT}/api/datasets/{repo}"
    try:
        reply = get_session().get(url, timeout=_PROBE_SECONDS)
    except Exception:  # the client's HTTP library, and so its errors, depend on its version
        return False
    # The Hub names its own refusals in this header; a proxy doesn't. A 429 is from a busy Hub.
    status = reply.status_code
    return status < 400 or status in (401, 429) or "x-error-code" in reply.headers


@contextmanager
def _client_settings(offline: bool) -> Iterator[None]:
    """Both libraries read their environment variables on import, which may be long past."""
    import datasets
    from huggingface_hub import constants

    with ExitStack() as restore:
        for module, name, value in (
            (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (datasets.config, "USE_PARQUET_EXPORT", False),  # it asks a second host
            (datasets.config, "HF_HUB_OFFLINE", offline),
            (constants, "HF_HUB_OFFLINE", offline),
            (constants, "HF_HUB_DISABLE_TELEMETRY", True),
        ):
            restore.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)
        yield


def _at_revision(loaded: Any, repo: str, revision: str) -> Any:
    """Without the Hub, `datasets` returns its newest copy whichever revision was asked for."""
    from datasets.packaged_modules.cache.cache import Cache
    from huggingface_hub import constants

    ref = Path(constants.HF_HUB_CACHE, f"datasets--{repo.replace('/', '--')}", "refs", revision)
    commit = ref.read_text().strip() if ref.is_file() else revision
    folder = Path(next(iter(loaded.values())).cache_files[0]["filename"]).parent
    config, version, loaded_commit = folder.parts[-3:]
    if loaded_commit == commit:
        return loaded
    if not (folder.parent / commit).is_dir():
        return None
    name = repo.rpartition("/")[2]
    return Cache(
        repo_id=repo, dataset_name=name, config_name=config, version=version, hash=commit
    ).as_dataset()
