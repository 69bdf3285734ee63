"""A sheet as HTML. Templates escape everything that they are given."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablations.report.sheets import Sheet


def render_template(name: str, sheet: Sheet, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ablations.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(name).render(**vars(sheet), **context)
