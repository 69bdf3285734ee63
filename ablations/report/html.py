"""The table as HTML. Templates escape everything that they are given."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.panels import Panel, panels
from ablations.report.printable import printable


def render_template(name: str, table: Table, **context: Any) -> str:
    parts = (wording.scope(table), panels(table), wording.footnotes(table), table.warnings)
    return render_panels(name, table.title, *parts, **context)


def render_panels(
    name: str,
    title: str,
    scope: str,
    grids: Sequence[Panel],
    notes: Sequence[str],
    warnings: Sequence[str],
    **context: Any,
) -> str:
    environment = Environment(
        loader=PackageLoader("ablations.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(name).render(
        title=printable(title),
        scope=scope,
        panels=grids,
        notes=notes,
        warnings=[printable(warning) for warning in warnings],
        **context,
    )
