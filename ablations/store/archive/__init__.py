"""A study as one ZIP file: `export.json` with its plan, and its files under their store paths."""

from ablations.records.plan import Plan, Record

FORMAT = 1
MANIFEST = "export.json"
PROJECT = "/ablate-export"
"""In an export's paths, stands for the folder that holds the study and its code."""
WEIGHTS = ("weights.pt", "checkpoint.pt")


class Manifest(Record):
    format: int = FORMAT
    plan: Plan


def plans_in(plan: Plan) -> list[Plan]:
    return [*plan.included.values(), plan]
