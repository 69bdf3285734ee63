"""Data sets on the Hugging Face Hub. `datasets` downloads them, and we read its Arrow files."""

import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any

from lightning_modules.data.readers.columnar import read_columnar
from lightning_modules.data.readers.records import Part, Reading
from lightning_modules.data.readers.split_names import assign_splits
from lightning_modules.errors import InputError

_PROBE_SECONDS = 4.0
_REQUEST_SECONDS = 30
_PAUSES = (2, 5, 15)
"""Before each further try, unless the Hub says how long to wait."""
_LONGEST_PAUSE = 60
_SECONDS_BETWEEN_REPORTS = 5.0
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
    obstacle = _obstacle(repo)
    with _quiet_client(offline=obstacle is not None):
        try:
            loaded = _download(repo, config, revision)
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


def _download(repo: str, config: str | None, revision: str | None) -> Any:
    import datasets

    pauses = iter(_PAUSES)
    while True:
        try:
            with _reporting_downloads(repo):
                # The prefix keeps a local folder of the same name from standing in.
                return datasets.load_dataset(f"hf://datasets/{repo}", config, revision=revision)
        except Exception as error:
            causes = list(_causes(error))
            replies = [x.response for x in causes if getattr(x, "response", None) is not None]
            busy = next((reply for reply in replies if reply.status_code == 429), None)
            is_slow = any(type(x).__name__ == "ReadTimeout" for x in causes)
            if (busy is None and not is_slow) or (pause := next(pauses, None)) is None:
                raise
            _wait(busy, pause)


def _causes(error: Any) -> Iterator[Any]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _wait(reply: Any, pause: float) -> None:
    asked = "" if reply is None else reply.headers.get("retry-after", "")
    seconds = min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause
    print(f"The Hugging Face Hub is busy. Trying again in {seconds:g} s.", file=sys.stderr)
    time.sleep(seconds)


def _obstacle(repo: str) -> str | None:
    """Why the Hub cannot be used, if so. Without a network its own client retries for minutes."""
    import datasets
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE or datasets.config.HF_HUB_OFFLINE:
        return "offline mode is set"
    url = f"{datasets.config.HF_ENDPOINT}/api/datasets/{repo}"
    reply = _ask(url, _PROBE_SECONDS)
    if reply == "ReadTimeout":  # it is there, but slow
        reply = _ask(url, _REQUEST_SECONDS)
    for pause in _PAUSES:
        if not isinstance(reply, str) and reply.status_code == 429:
            _wait(reply, pause)
            reply = _ask(url, _REQUEST_SECONDS)
    if isinstance(reply, str):
        return reply
    # The Hub names its own refusals in this header; a proxy or a mirror doesn't.
    status = reply.status_code
    from_hub = status < 400 or status == 401 or "x-error-code" in reply.headers
    return None if from_hub and status != 429 else f"HTTP {status}"


def _ask(url: str, seconds: float) -> Any:
    """The reply, or in words why there is none."""
    from huggingface_hub import get_session

    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            answer.set_result(get_session().get(url, timeout=seconds))
        except Exception as error:
            answer.set_result(type(error).__name__)

    Thread(target=ask, daemon=True).start()  # no timeout covers the look-up of the host's name
    try:
        return answer.result(1.5 * seconds)
    except TimeoutError:
        return f"no answer in {seconds:g} seconds"


@contextmanager
def _reporting_downloads(repo: str) -> Iterator[None]:
    """In lines, for a log. A terminal has the libraries' progress bars."""
    blobs, done = _cache_folder(repo) / "blobs", Event()

    def size() -> int:
        with suppress(OSError):  # a file is renamed when it is whole
            return sum(path.stat().st_size for path in blobs.iterdir())
        return 0

    def report(before: int) -> None:
        shown = 0
        while not done.wait(_SECONDS_BETWEEN_REPORTS):
            if (megabytes := (size() - before) // 10**6) > 1.2 * shown:
                print(f"Downloading {repo}: {megabytes:,} MB so far.", file=sys.stderr, flush=True)
                shown = megabytes

    if not sys.stderr.isatty():
        Thread(target=report, args=(size(),), daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _cache_folder(repo: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"datasets--{repo.replace('/', '--')}")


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
        is_watched = sys.stderr.isatty()
        if not (is_watched or datasets.are_progress_bars_disabled()):
            datasets.disable_progress_bars()
            restore.callback(datasets.enable_progress_bars)
        if not (is_watched or are_progress_bars_disabled()):
            disable_progress_bars()
            restore.callback(enable_progress_bars)
        yield


def _at_revision(loaded: Any, repo: str, revision: str) -> Any:
    """Without the Hub, `datasets` returns its newest copy whichever revision was asked for."""
    from datasets.packaged_modules.cache.cache import Cache

    ref = _cache_folder(repo) / "refs" / revision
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
