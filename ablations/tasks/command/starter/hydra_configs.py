"""A Hydra program's settings and config groups, from its YAML files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ablations.tasks.command.declarations import Declared, calls_to, keyword, literal
from ablations.tasks.command.metrics_file import flattened
from ablations.tasks.command.options import nodes_of
from ablations.tasks.project.sources import text_of


@dataclass
class HydraConfig:
    options: dict[str, Declared] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    """Each group's choices, the baseline's first."""


def _read(path: Path) -> dict[str, Any]:
    try:
        found = YAML(typ="safe").load(text_of(path))
    except (OSError, YAMLError):
        return {}
    return {str(name): x for name, x in found.items()} if isinstance(found, dict) else {}


def _settings(config: dict[str, Any], prefix: str = "") -> Iterator[Declared]:
    own = {name: x for name, x in config.items() if name not in ("defaults", "hydra")}
    return (Declared(name, x, x == "???") for name, x in flattened(own, prefix))


def hydra_config(script: Path, arguments: Sequence[str]) -> HydraConfig:
    calls = [x for x in calls_to(nodes_of([text_of(script)]), "main") if x.args or x.keywords]
    given = dict(zip(arguments, arguments[1:], strict=False))  # noqa: RUF007
    given |= dict(x.split("=", 1) for x in arguments if "=" in x)

    def setting(name: str, position: int) -> str:
        typed = given.get(f"--config-{name}") or given.get(f"-c{name[0]}")
        in_source = (literal(keyword(x, f"config_{name}", position)) for x in calls)
        return str(typed or next(filter(None, in_source), ""))

    folder = script.parent / setting("path", 0)
    primary, found = (
        _read(folder / f"{setting('name', 1).removesuffix('.yaml')}.yaml"),
        HydraConfig(),
    )
    chosen = (x for y in primary.get("defaults") or () if isinstance(y, dict) for x in y.items())
    for group, default in chosen:
        choices = sorted(x.stem for x in (folder / str(group)).glob("*.yaml"))
        if (choice := given.get(group, default)) in choices:
            found.groups[group] = [choice, *(x for x in choices if x != choice)]
            path = folder / group / f"{choice}.yaml"
            if "@package" not in text_of(path):
                prefix = f"{group.replace('/', '.')}."
                found.options |= {x.name: x for x in _settings(_read(path), prefix)}
    found.options |= {x.name: x for x in _settings(primary)}
    return found
