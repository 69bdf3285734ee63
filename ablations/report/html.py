"""The table as HTML. Templates escape everything that they are given."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.panels import panels
from ablations.report.printable import printable


def render_template(name: str, table: Table, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ablations.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(name).render(
        title=printable(table.title),
        scope=wording.scope(table),
        panels=panels(table),
        notes=[wording.method(table), *wording.notes(table), *wording.signatures(table)],
        warnings=[printable(warning) for warning in table.warnings],
        **context,
    )
