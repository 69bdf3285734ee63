"""What `ablations.run` and `ablations.table` return."""

from typing import TYPE_CHECKING, Any

from ablations.analysis.table import Table
from ablations.report.formats import render
from ablations.report.records import to_dict, to_records
from ablations.report.sheets import Sheet, render_sheet, render_sheet_html

if TYPE_CHECKING:
    import pandas


class Result:
    """A study's table. It prints as text, and displays as a table in a notebook."""

    def __init__(self, table: Table | Sheet) -> None:
        self._table = table

    def to_pandas(self) -> "pandas.DataFrame":
        """A line per row, with the columns of `--format csv`: `name`, `bleu_mean` and so on."""
        import pandas

        return pandas.DataFrame(
            self._table.records if isinstance(self._table, Sheet) else to_records(self._table)
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return dict(self._table.data) if isinstance(self._table, Sheet) else to_dict(self._table)

    def __repr__(self) -> str:
        if isinstance(self._table, Sheet):
            return render_sheet(self._table, "text").rstrip("\n")
        return render(self._table, "text").rstrip("\n")

    def _repr_html_(self) -> str:
        from ablations.report.html import render_template

        if isinstance(self._table, Sheet):
            return render_sheet_html(self._table, "notebook.html")
        return render_template("notebook.html", self._table)
