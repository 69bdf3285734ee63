"""What `ablations.run` and `ablations.table` return."""

import copy
import io
from typing import TYPE_CHECKING, Any

from ablations.report.formats import render
from ablations.report.sheets import Sheet
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Result:
    """A study's table. It prints as text, and displays as a table in a notebook."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each variant, with the columns of `--format csv`, such as `bleu_mean`."""
        import pandas

        return pandas.DataFrame(self._sheet.records)

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return copy.deepcopy(dict(self._sheet.data))

    def plot(self, name: str = "") -> "Figure":
        """The first of the report's figures with `name` in its own, such as `curves`."""
        from ablations.report.plots.canvas import styled
        from ablations.report.plots.figures import laid_out

        names = []
        with styled():
            for setting, plot in laid_out(self._sheet.table) if self._sheet.table else ():
                names.append(f"{plot.section} {plot.name} {setting}".strip())
                if name in names[-1]:
                    plot.figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
                    # A notebook shows a bare figure only once pyplot has been used.
                    vars(plot.figure)["_repr_png_"] = picture.getvalue
                    return plot.figure
        raise InputError(f"There is no figure '{name}'. There are: {', '.join(names) or 'none'}.")

    def __repr__(self) -> str:
        return render(self._sheet, details=False).rstrip("\n")

    def _repr_html_(self) -> str:
        from ablations.report.formats.html import render_template

        return render_template("notebook.html", **vars(self._sheet))
