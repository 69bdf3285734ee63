"""HTML from templates, which escape all that they are given and spell out control characters."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablations.report.printable import printable


def render_template(name: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader("ablations.report"),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(name).render(**context)
