"""The variables that a program is started with, and the versions of the packages that it uses."""

import os
import re
import shutil
import socket
import sys
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from ablations.tasks.project import sources
from ablations.variables import without_overrides

RESEEDING = Path(__file__).with_name("reseeding")
_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_PORTS = ("MASTER_PORT", "PET_MASTER_PORT")
_IMPORTED = re.compile(r"^\s*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "hydra": "hydra-core"}


def search_path() -> str:
    """With our own environment last, so that there is a `python` where none is activated."""
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    ours = str(Path(sys.executable).parent)
    return os.pathsep.join(folders if ours in folders else [*folders, ours])


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def program_environment(late: Mapping[str, str], place: Path, threads: int) -> dict[str, str]:
    users = without_overrides(os.environ)
    defaults = {
        # The other pools would take precedence over a count that the user gave to OpenMP.
        **dict.fromkeys(_THREAD_POOLS, users.get(_THREAD_POOLS[0], str(threads))),
        # Otherwise every torchrun job on a machine asks for port 29500.
        **dict.fromkeys(_PORTS, users.get(_PORTS[0]) or str(_free_port())),
        "PYTHONUNBUFFERED": "1",
        # Python trusts bytecode whose source has the same size and second.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    documented = {f"ABLATE_{name.upper()}": value for name, value in late.items()}
    return defaults | users | documented | {"PATH": search_path(), "PWD": str(place)}


def with_reseeding(environment: Mapping[str, str]) -> dict[str, str]:
    folders = [str(RESEEDING), environment.get("PYTHONPATH")]
    return {**environment, "PYTHONPATH": os.pathsep.join(filter(None, folders))}


def revision_python_path(here: Path, subfolder: str, copy: Path) -> str:
    """The commit's modules come first, or an editable install would bring in the work tree's."""
    repository = here.resolve().joinpath(*[".."] * len(Path(subfolder).parts)).resolve()
    roots = [*sources.python_roots(here.resolve()), repository, repository / "src"]
    inside = [x for x in map(Path.resolve, roots) if x.is_relative_to(repository)]
    moved = [str(copy / x.relative_to(repository)) for x in inside]
    return os.pathsep.join(filter(None, [*moved, os.environ.get("PYTHONPATH")]))


def package_versions(program: str, place: Path, texts: Sequence[str]) -> dict[str, str]:
    """Of the packages that `texts` import, as installed beside `program` or else `python`."""
    candidates = (str(place / x) if "/" in x else x for x in (program, "python"))
    found = filter(None, (shutil.which(x, path=search_path()) for x in candidates))
    folders = (list(Path(x).parents[1].glob("lib/python*/*-packages")) for x in found)
    path = list(map(str, next((x for x in folders if x and x[0].parts[1] != "usr"), [])))
    names = {name for text in texts for name in _IMPORTED.findall(text)} - sys.stdlib_module_names
    return {
        name: distribution.version
        for name in sorted(_DISTRIBUTIONS.get(x, x) for x in names)
        for distribution in metadata.distributions(name=name, path=path)
    }
