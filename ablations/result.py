"""What `ablations.run` and `ablations.table` return."""

from typing import TYPE_CHECKING, Any

from ablations.analysis.table import Table
from ablations.report.formats import render
from ablations.report.records import to_dict, to_records

if TYPE_CHECKING:
    import pandas


class Result:
    """A study's table. It prints as text, and displays as a table in a notebook."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def to_pandas(self) -> "pandas.DataFrame":
        """A line per row, with the columns of `--format csv`: `name`, `bleu_mean` and so on."""
        import pandas

        return pandas.DataFrame(to_records(self._table))

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return to_dict(self._table)

    def __repr__(self) -> str:
        return render(self._table, "text").rstrip("\n")

    def _repr_html_(self) -> str:
        from ablations.report.html import render_template

        return render_template("notebook.html", self._table)
