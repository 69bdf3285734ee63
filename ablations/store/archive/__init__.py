"""A study as one ZIP file: `export.json` with its plan, and its files under their store paths."""

import re

from ablations.records.plan import Plan, Record

FORMAT = 1
MANIFEST = "export.json"
PROJECT = "/ablate-export"
"""In an export's paths, stands for the folder that holds the study and its code."""
WEIGHTS = ("weights.pt", "checkpoint.pt", "optimizer.pt")
PREDICTIONS = re.compile(r"predictions(-[\w .-]+)?\.(csv|jsonl)")
PROGRAM_OUTPUT = re.compile(
    rf"output\.txt|(metrics(-time)?|score-files)\.json|{PREDICTIONS.pattern}"
)
"""What a user's code wrote may quote their data, so an export holds it only on request."""


class Manifest(Record):
    format: int = FORMAT
    plan: Plan
    incomplete: list[str] = []
    """Files that the study needs to run, and that were left out or had a secret removed."""


def plans_in(plan: Plan) -> list[Plan]:
    return [*plan.included.values(), plan]
