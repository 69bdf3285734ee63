"""The tables of docs/results.md: Table 3 beside the paper's, and the scorecard."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ablations.analysis.claims import judge_claims
from ablations.analysis.scores import JudgedScore
from ablations.planning.results import read_results
from ablations.records.results import ClaimResult
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.workflows.lookup import stored_plans
from benchmarks.harness import markdown_line
from lightning_modules.plugins import load_class

CONVERGED = {x: f"{x} (converged, multi30k en-de)" for x in ("attention", "positions", "table3")}
"""The titles of the studies that claims rest on, by the names of their exports."""
TABLE3 = CONVERGED["table3"]
CLAIMS = "claims (quick, multi30k en-de)"
METRICS = {"perplexity": "perplexity", "bleu": "BLEU"}


def _markdown(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rules = ["--:" if x in (*METRICS.values(), "paper") else ":--" for x in headings]
    return "".join(f"{markdown_line(*cells)}\n" for cells in (headings, rules, *lines))


def with_table(text: str, table: str) -> str:
    """In place of the one that has the same headings."""
    headings = re.escape(table.partition("\n")[0])
    text, found = re.subn(rf"^{headings}\n(?:\|.*\n)*", lambda _: table, text, flags=re.MULTILINE)
    if found != 1:
        raise ValueError(f"{found} tables start with {table.splitlines()[0]}")
    return text


def beside_the_paper(table: dict) -> str:
    base, *rows = table["rows"]

    def cells(row: dict, name: str) -> list[str]:
        score, origin = row["metrics"][name], base["metrics"][name]
        digits = 1 if name == "bleu" else 2  # as the paper prints them
        if row is base:
            return [f"{score['mean']:.2f}", "", f"{score['paper']:.{digits}f}"]
        verdict = JudgedScore(**score).in_words
        verdict += ", **unlike the paper**" if score["agreement"] == "disagrees" else ""
        published = score["paper"] - origin["paper"]
        return [f"{score['delta']:+.2f}", verdict, f"{published:+.{digits}f}"]

    headings = ["variant", *(x for label in METRICS.values() for x in (label, "verdict", "paper"))]
    lines = ([x["name"], *(c for name in METRICS for c in cells(x, name))] for x in (base, *rows))
    return _markdown(headings, lines)


def claims_of(title: str, store: Store) -> dict[int, ClaimResult]:
    """Those whose variants were all run, by their numbers in the scorecard."""
    plan = stored_plans(title, store)[0]
    rows = {row.name for row in plan.rows}
    own = {
        n: claim
        for n, claim in enumerate(load_study("claims", Overrides()).file.claims, 1)
        if claim.study == plan.name and all({x.row, x.against} <= rows for x in claim.tests)
    }
    # An export has no weights, and these claims' computations read neither a model nor a batch.
    references = [claim.computed for claim in own.values() if claim.computed]
    computed = {x: load_class(x)(None, None, None) for x in references}
    judged = judge_claims(list(own.values()), {plan.name: read_results(store, plan)}, computed)
    return dict(zip(own, judged, strict=True))


def evidence(claims: Mapping[int, ClaimResult]) -> str:
    lines = ([f"{n}. {x.finding}", x.verdict] for n, own in claims.items() for x in own.evidence)
    return _markdown(["test", "verdict"], lines)


def scorecard(quick_page: str, converged: Mapping[int, ClaimResult]) -> str:
    verdicts = quick_page.partition("**The claims' evidence**")[0]
    lines = (
        [f"{n}. {says}", verdict, converged[int(n)].verdict if int(n) in converged else "not run"]
        for n, says, verdict in re.findall(r"^\| (\d+)\. (.*) \| (\w+) \|$", verdicts, re.MULTILINE)
    )
    return _markdown(["claim", "at `quick`", "at `converged`"], lines)
