"""Panels that sum up several columns or variants: the Average, effects, trends and compute."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ablations.analysis.flags import listed
from ablations.analysis.scaling import Multiplier, Scaling
from ablations.analysis.table import Table
from ablations.report.columns import direction
from ablations.report.model import BreakdownCells, TableCell, TableModel, effect_cells, trend_cells
from ablations.report.notes import INTERACTION, INTERPOLATED
from ablations.report.panels import MARKS, Field, Panel, mean_field, variant_panel, verdict_field

Fits = Callable[[Panel], bool]


def breakdown_panels(model: TableModel, fits: Fits = lambda _: True) -> Iterator[Panel]:
    """Each without its standard deviations, if it is too wide with them."""
    for own in model.breakdowns:
        for layout in (_side_by_side, _average) if own.average else (_side_by_side,):
            full = layout(model, own, True)
            yield full if fits(full) else layout(model, own, False)


def _side_by_side(model: TableModel, own: BreakdownCells, with_sd: bool) -> Panel:
    def field(heading: str, cells: Sequence[TableCell]) -> Field:
        texts = [cell.mean_sd if with_sd else cell.mean for cell in cells]
        marks = [MARKS.get(cell.score.verdict or "", " ") for cell in cells]
        marked = [f"{text} {mark}" for text, mark in zip(texts, marks, strict=True)]
        return Field(heading, marked if "".join(marks).strip() else texts)

    fields = [field(heading, cells) for heading, cells in own.columns.items()]
    fields += [field("Average", own.average)] if own.average else []
    remarks = "; ".join(filter(None, [direction(own.breakdown), own.aside]))
    return variant_panel(f"{own.title} ({remarks})", model.first_lines, fields)


def _average(model: TableModel, own: BreakdownCells, with_sd: bool) -> Panel:
    cells, outcomes = own.average, "/".join(MARKS.get(x, x[0].upper()) for x in own.outcomes)
    fields = [
        # Without its standard deviation, the mean stands in the panel above.
        *([mean_field(cells)] if with_sd else []),
        Field("Δ", [cell.difference for cell in cells]),
        verdict_field(cells),
        Field(outcomes, [cell.tally for cell in cells]),
    ]
    counted = f"; {outcomes} counts them" if outcomes else ""
    counted += (
        f" as {listed(own.outcomes)}" if MARKS.keys().isdisjoint(own.outcomes) and outcomes else ""
    )
    return variant_panel(f"{own.title}: {own.averaged}{counted}", model.first_lines, fields)


def contrast_panels(model: TableModel, left_out: Sequence[str] = ()) -> Iterator[Panel]:
    table = model.table
    shown = {name: label for name, label in model.shown_metrics.items() if name not in left_out}
    for metric, label in shown.items():
        for setting, own in model.with_effects.items():
            yield from _effects(own, metric, ": ".join(filter(None, [setting, label])))
        if table.scaling:
            yield from _trends(table.scaling, metric, label)
            yield from _multipliers(table.scaling, metric, label)


def _contrast_fields(heading: str, cells: Sequence[TableCell]) -> list[Field]:
    fields = [
        Field(heading, [cell.delta for cell in cells]),
        Field("≥95% interval", [cell.interval for cell in cells]),
        verdict_field(cells),
    ]
    return [field for field in fields if any(field.cells)]


def _effects(table: Table, metric: str, label: str) -> Iterator[Panel]:
    if cells := effect_cells(table, metric):
        names = Field("effect", [" × ".join(x.of) for x in table.effects], numeric=False)
        fields = [names, *_contrast_fields("Δ", cells)]
        yield Panel(f"{label}: main effects and interactions", fields, legend=INTERACTION)


def _trends(scaling: Scaling, metric: str, label: str) -> Iterator[Panel]:
    cells = trend_cells(scaling, metric)
    if any(cell.interval for cell in cells.values()):
        *numbers, verdict = _contrast_fields("slope", [*cells.values()])
        fields = [Field("variant", [*cells], False), *numbers, replace(verdict, heading="the gain")]
        of = "the log ratio" if metric in scaling.ratios else "Δ"
        yield Panel(f"{label}: the trend of {of} against {scaling.against}", fields)


def _multipliers(scaling: Scaling, metric: str, label: str) -> Iterator[Panel]:
    if variants := scaling.multipliers.get(metric):
        fields = [
            Field(setting, [as_multiple(own.get(setting)) for own in variants.values()])
            for setting in scaling.sizes
        ]
        title = f"{label}: the compute that the baseline needs to match it (95% interval)"
        yield Panel(title, [Field("variant", [*variants], False), *fields], legend=INTERPOLATED)


def as_multiple(multiplier: Multiplier | None) -> str:
    """Such as `1.30× [1.10, 1.62]`. A question mark is beyond the baseline's range."""
    if multiplier is None:
        return "–"
    sign = {"at least": "≥", "at most": "≤"}.get(multiplier.bound or "", "")
    low, high = ("?" if x is None else f"{x:.2f}" for x in (multiplier.low, multiplier.high))
    return f"{sign}{multiplier.value:.2f}× [{low}, {high}]"
