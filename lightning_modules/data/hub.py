"""Data sets on the Hugging Face Hub. `datasets` downloads them, and we read its Arrow files."""

import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from lightning_modules.data.readers.columnar import read_columnar
from lightning_modules.data.readers.records import Part, Reading
from lightning_modules.data.readers.split_names import assign_splits
from lightning_modules.errors import InputError

_PROBE_SECONDS = 4.0
_REQUEST_SECONDS = 30
_USE_FILES = "To use a copy on disk, add --data FOLDER --languages en-de (or your own pair)."


def download_parts(
    repo: str,
    config: str | None,
    revision: str | None,
    chosen: Mapping[str, str | None],
    reading: Reading,
) -> tuple[list[Part], list[Path]]:
    """The parts with training first, and the files that they read."""
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", repo):
        raise InputError(f"data.hub is {repo!r}, not an id such as wmt/wmt14. {_USE_FILES}")
    loaded = _load(repo, config or _wmt_config(repo, reading.languages), revision, reading)
    parts, files = [], []
    for split, name in assign_splits(list(map(str, loaded)), chosen, repo, reading).items():
        shards = [Path(entry["filename"]) for entry in loaded[name].cache_files]
        for index, path in enumerate(shards, 1):
            place = f"{repo}, split {name}" + f", shard {index}" * (len(shards) > 1)
            parts.append(Part(split, place, "row", partial(read_columnar, path, place=place)))
        files += shards
    if not parts:
        raise InputError(
            f"{repo}: cannot tell the splits among {', '.join(loaded)}. Set data.train."
        )
    return parts, files


def _wmt_config(repo: str, languages: tuple[str, str] | None) -> str | None:
    """WMT14 has one configuration for both directions, with English last."""
    if repo != "wmt/wmt14" or languages is None:
        return None
    return "-".join(sorted((code.lower() for code in languages), key=lambda code: code == "en"))


def _load(repo: str, config: str | None, revision: str | None, reading: Reading) -> Any:
    import datasets

    obstacle = _obstacle(repo)
    with _quiet_client(offline=obstacle is not None):
        try:
            # The prefix keeps a local folder of the same name from standing in.
            loaded = datasets.load_dataset(f"hf://datasets/{repo}", config, revision=revision)
        except Exception as error:  # `datasets` raises built-in types for most faults of input
            if obstacle:
                raise InputError(
                    f"The Hugging Face Hub is out of reach ({obstacle}), and {repo} has not been "
                    f"downloaded before. {_USE_FILES}"
                ) from None
            cause = error.__cause__ if type(error).__name__ == "DatasetGenerationError" else error
            first_lines = " ".join(str(cause).splitlines()[:2]).rstrip(".")
            raise InputError(f"Cannot load {repo}: {first_lines}. {_USE_FILES}") from None
        if exact := _at_revision(loaded, repo, revision or "main"):
            return exact
    if revision:
        raise InputError(
            f"The Hugging Face Hub is out of reach, and revision {revision} of {repo} has not "
            f"been downloaded before. {_USE_FILES}"
        )
    reading.note(f"Using the copy of {repo} that was downloaded last, which may be out of date.")
    return loaded


def _obstacle(repo: str) -> str | None:
    """Why the Hub cannot be used, if so. Its own client would retry for minutes."""
    import datasets
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE or datasets.config.HF_HUB_OFFLINE:
        return "offline mode is set"
    answer: Future[str | None] = Future()

    def ask() -> None:
        url = f"{datasets.config.HF_ENDPOINT}/api/datasets/{repo}"
        try:
            response = get_session().get(url, timeout=_PROBE_SECONDS, follow_redirects=False)
        except Exception as error:
            answer.set_result(type(error).__name__)
            return
        # The Hub names its own refusals in this header; a proxy or a mirror doesn't.
        status = response.status_code
        from_hub = status < 400 or status == 401 or "x-error-code" in response.headers
        answer.set_result(None if from_hub else f"HTTP {status}")

    Thread(target=ask, daemon=True).start()  # no timeout covers the look-up of the host's name
    try:
        return answer.result(_PROBE_SECONDS)
    except TimeoutError:
        return f"no answer in {_PROBE_SECONDS:g} seconds"


@contextmanager
def _quiet_client(offline: bool) -> Iterator[None]:
    """Both libraries read their environment variables on import, which may be long past."""
    import datasets
    from huggingface_hub import constants
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    settings: list[tuple[object, str, object]] = [
        (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
        (datasets.config, "USE_PARQUET_EXPORT", False),  # asks a second host, whatever the mirror
        (datasets.config, "HF_HUB_OFFLINE", offline),
        (constants, "HF_HUB_OFFLINE", offline),
        (constants, "HF_HUB_DISABLE_TELEMETRY", True),
        (constants, "HF_HUB_ETAG_TIMEOUT", min(constants.HF_HUB_ETAG_TIMEOUT, _REQUEST_SECONDS)),
    ]
    with ExitStack() as restore, warnings.catch_warnings(action="ignore"):
        for module, name, value in settings:
            restore.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, value)
        for logger in map(logging.getLogger, ("datasets", "huggingface_hub")):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        if not datasets.are_progress_bars_disabled():
            datasets.disable_progress_bars()
            restore.callback(datasets.enable_progress_bars)
        if not are_progress_bars_disabled():
            disable_progress_bars()
            restore.callback(enable_progress_bars)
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
