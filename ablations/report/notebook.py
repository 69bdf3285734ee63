"""What `ablations.run` and `ablations.table` return."""

import copy
from typing import TYPE_CHECKING, Any

from ablations.report.formats import render
from ablations.report.sheets import Sheet

if TYPE_CHECKING:
    import pandas


class Result:
    """A study's table. It prints as text, and displays as a table in a notebook."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    def to_pandas(self) -> "pandas.DataFrame":
        """A line per row, with the columns of `--format csv`: `name`, `bleu_mean` and so on."""
        import pandas

        return pandas.DataFrame(self._sheet.records)

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return copy.deepcopy(dict(self._sheet.data))

    def __repr__(self) -> str:
        return render(self._sheet, details=False).rstrip("\n")

    def _repr_html_(self) -> str:
        from ablations.report.formats.html import render_template

        return render_template("notebook.html", **vars(self._sheet))
