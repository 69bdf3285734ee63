"""One call of a function, in the process and the working directory of its run."""

import contextlib
import copy
import inspect
import math
import os
import sys
import time
from collections.abc import Generator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ablations.store.contents import Contents
from ablations.store.folders import Ending, Point, Trained, TrainingFolder
from ablations.tasks.common_paths import as_input
from ablations.tasks.contract import Work
from ablations.tasks.environment import processor
from ablations.tasks.function.generators import seed_global_generators
from ablations.tasks.function.parcel import unpack
from ablations.tasks.function.results import Returned, by_metric
from ablations.tasks.project.fixed_paths import watching_files
from ablations.tasks.project.isolation import study_folder
from ablations.tasks.pruning import lags
from lightning_modules.errors import InputError

_ADVICE = (
    "Keep that file under a relative path, or in the function's argument `folder`; both are the "
    "run's own. If it is the same for all runs, add its folder to 'shared:'"
)
_SECONDS_BETWEEN_WRITES = 1
_OF_THE_SYSTEM = ("/usr/", "/etc/", "/lib", f"{sys.prefix}/", f"{sys.base_prefix}/")
_MOST_FILES = 100
"""Of more that it has read, their folders are recorded."""
_RECORDED = {"numpy": "numpy", "sklearn": "scikit-learn", "torch": "torch"}


def _keywords(work: Work, function: Any, own_folder: Path) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    named = inspect.signature(function).parameters
    for key, value in work.setup.training_identity["args"].items():
        *outer, name = key.split(".")
        if outer and outer[0] in named and isinstance(default := named[outer[0]].default, dict):
            keywords.setdefault(outer[0], copy.deepcopy(default))
        place = keywords
        for part in outer:
            place = place.setdefault(part, {})
        place[name] = value
    ours = {"seed": work.run.seed, "folder": own_folder}
    return keywords | {name: x for name, x in ours.items() if name in named}


class Call:
    def __init__(self, work: Work, folder: TrainingFolder) -> None:
        self._work, self._folder, self._returned = work, folder, Returned()
        self._points: list[Point] = []
        self._started = 0.0

    def run(self, place: Path, own_folder: Path) -> Trained:
        work, here = self._work, study_folder(self._work.setup)
        function = unpack(work.setup, work.cache)
        os.chdir(place)
        seed_global_generators(work.run.seed)
        shared = [os.path.normpath(here / x) for x in work.setup.config["shared"]]
        with watching_files(self._folder, _ADVICE, shared) as files:
            files.refuse_files_of_earlier_runs()
            files.is_fitting, self._started = True, time.perf_counter()
            ending, cause = self._follow(function(**_keywords(work, function, own_folder)))
            seconds = time.perf_counter() - self._started
        self._folder.write_history(self._points)
        self._returned.write(self._folder.path)
        loaded = {x: version(x) for module, x in _RECORDED.items() if module in sys.modules}
        return Trained(
            status=ending,
            cause=cause,
            steps=int(self._points[-1]["step"]) if self._points else 0,
            seconds=seconds,
            environment={**loaded, "threads": str(work.threads), **processor()},
            inputs=self._inputs(files.all_read(), here),
        )

    def _follow(self, result: Any) -> tuple[Ending, str | None]:
        written = -math.inf
        while isinstance(result, Generator):
            try:
                self._add_point(next(result))
            except StopIteration as end:
                result = end.value
                break
            except Exception:
                if self._points and not all(map(math.isfinite, self._points[-1].values())):
                    return "diverged", "it gave a value that is not finite, and then crashed"
                raise
            if lags(self._work.run.pruning, self._points):
                result.close()
                return "pruned", f"it lagged behind earlier trials at step {len(self._points)}"
            if time.monotonic() - written > _SECONDS_BETWEEN_WRITES:
                self._folder.write_history(self._points)
                written = time.monotonic()
        if not self._work.setup.is_parent:
            self._returned.add(result)
            return "finished", None
        with contextlib.suppress(InputError):  # it is not scored, so it may return its model
            self._returned.add(result)
        values = self._returned.values.values()
        if any(isinstance(x, float) and not math.isfinite(x) for x in values):
            return "diverged", "it gave a value that is not finite"
        return "finished", None

    def _add_point(self, given: Any) -> None:
        values = by_metric(self._returned.add(given), list(self._work.setup.goals))
        numbers = {name: float(x) for name, x in values.items() if isinstance(x, int | float)}
        clock = {"done": 0, "elapsed": time.perf_counter() - self._started}
        self._points.append({"step": len(self._points) + 1} | numbers | clock)

    def _inputs(self, read: set[str], here: Path) -> dict[str, str]:
        """What it has read by absolute paths, which its working directory does not show."""
        store = self._folder.path.parent.parent
        data = {x for x in read if not x.startswith(_OF_THE_SYSTEM) and not x.endswith(".py")}
        names = {as_input(x, here) for x in data}
        if len(names) > _MOST_FILES:
            names = {as_input(str(Path(x).parent), here) or as_input(x, here) for x in data}
        hashes = {name: Contents(store, here).hash_of(name) for name in names if name}
        return {name: hashed for name, hashed in hashes.items() if hashed}
