"""lm-evaluation-harness's output folders."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.in_process import call
from tests.support import real_data

TASKS = ("arc", "piqa", "sciq")
FOLDERS = ("base=base", "mine=mine")


def evaluate(model, tasks=TASKS, time="2026-01-01T10-00-00.1", filters=("none",), size=100, **more):
    """Writes what the harness does, and returns each task's answers under the last filter."""
    random = np.random.default_rng(list(model.encode()))
    (folder := Path(model) / "org__model").mkdir(parents=True, exist_ok=True)
    results, answers = {task: {"alias": task} for task in tasks}, {}
    for task in tasks:
        lines = []
        for name in filters:
            answers[task] = values = (random.random(size) < 0.6).astype(float)
            results[task] |= {f"hit,{name}": values.mean(), f"hit_stderr,{name}": "N/A"}
            lines += [
                {"doc_id": n, "doc_hash": f"{task}{n}", "filter": name, "hit": values[n]}
                for n in random.permutation(size).tolist()
            ]
        (folder / f"samples_{task}_{time}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for group, members in more.get("group_subtasks", {}).items():
        results[group] = {"hit,none": np.mean([answers[task] for task in members])}
    content = {
        "results": results,
        "higher_is_better": {task: {"hit": True} for task in tasks},
        "n-samples": {task: {"original": 100, "effective": size} for task in tasks},
        "model_name": model,
    }
    (folder / f"results_{time}.json").write_text(json.dumps(content | more))
    return answers


def table_of(*arguments, metric="hit"):
    return json.loads(call("compare", *arguments, f"--metric={metric}", "--format=json").stdout)


def refusal(*arguments, metric="hit"):
    return call("compare", *(arguments or FOLDERS), f"--metric={metric}", code=2).stderr


def deltas(table, metric="hit"):
    return {x["name"]: x["rows"][1]["metrics"][metric]["delta"] for x in table["benchmarks"]}


def test_samples_are_paired_and_without_them_tasks_are():
    base, mine = evaluate("base"), evaluate("mine")
    gains = np.array([mine[task] - base[task] for task in TASKS])
    table = table_of(*FOLDERS)
    assert deltas(table) == pytest.approx(dict(zip(TASKS, gains.mean(1), strict=True)))
    cell = table["rows"][1]["average"]["hit"]
    assert (cell["delta"], cell["covers"]) == (pytest.approx(gains.mean()), ["examples"])
    assert cell["se"] == pytest.approx(np.linalg.norm(stats.sem(gains, axis=1)) / 3, rel=0.1)

    next(Path("mine").rglob("samples_piqa*")).unlink()
    cell = table_of(*FOLDERS)["rows"][1]["average"]["hit"]
    assert cell["covers"] == ["settings"]
    assert cell["p"] == pytest.approx(stats.ttest_1samp(gains.mean(1), 0).pvalue)


def test_the_harness_states_the_direction():
    for model in ("base", "mine"):
        evaluate(model, higher_is_better={task: {"hit": False} for task in TASKS})
    text = call("compare", *FOLDERS, "--metric=hit").stdout
    assert text == call("compare", *FOLDERS, "--metric=hit", "--goal=min").stdout
    assert text != call("compare", *FOLDERS, "--metric=hit", "--goal=max").stdout


def test_a_filter_is_never_guessed():
    base, mine = (evaluate(model, filters=("strict", "loose")) for model in ("base", "mine"))
    assert "--metric hit,strict or --metric hit,loose" in refusal()
    found = deltas(table_of(*FOLDERS, metric="hit,loose"), "hit,loose")
    assert found == pytest.approx({x: mine[x].mean() - base[x].mean() for x in TASKS})


def test_several_results_files_are_joined_only_if_their_tasks_differ():
    evaluate("base")
    evaluate("mine", TASKS[:1])
    evaluate("mine", TASKS[1:], time="2026-01-02T10-00-00.1")
    assert list(deltas(table_of(*FOLDERS))) == list(TASKS)
    evaluate("mine", time="2026-01-03T10-00-00.1")
    assert "holds several evaluations" in refusal()
    assert "seem to evaluate the same model" in refusal("base=base", "mine=mine/*/results*")
    assert list(deltas(table_of("base=base", "mine=mine/*/results*-03T*"))) == list(TASKS)


def test_a_group_of_tasks_counts_once():
    base, mine = (evaluate(x, group_subtasks={"both": ["piqa", "sciq"]}) for x in ("base", "mine"))
    gain = {task: mine[task].mean() - base[task].mean() for task in TASKS}
    table = table_of(*FOLDERS)
    expected = {"arc": gain["arc"], "both": (gain["piqa"] + gain["sciq"]) / 2}
    assert deltas(table) == pytest.approx(expected)
    assert table["rows"][1]["average"]["hit"]["covers"] == ["examples"]


def test_each_folder_is_a_seed():
    answers = {f"{x}{n}": evaluate(f"{x}{n}") for x in ("base", "mine") for n in range(3)}
    cell = table_of("base=base?", "mine=mine?")["rows"][1]["average"]["hit"]
    expected = np.mean([list(answers[f"mine{n}"].values()) for n in range(3)])
    assert (cell["mean"], cell["covers"]) == (pytest.approx(expected), ["seeds", "examples"])
    shutil.copytree("mine0", "mine3")
    assert "seem to evaluate the same model" in refusal("base=base?", "mine=mine?")


def test_a_missing_task_gives_no_average_over_the_others_alone():
    evaluate("base")
    evaluate("mine", TASKS[1:])
    assert table_of(*FOLDERS)["rows"][1]["average"]["hit"]["delta"] is None


def test_a_task_is_left_out_of_the_metrics_that_it_lacks():
    for model in ("base", "mine"):
        evaluate(model, TASKS[:2])
        evaluate(model, TASKS[2:], time="2026-01-02T10-00-00.1")
        for file in Path(model).rglob("*-02T*"):
            file.write_text(file.read_text().replace('"hit', '"em'))
    alone, both = table_of(*FOLDERS), table_of(*FOLDERS, "--metric=em")
    assert list(deltas(alone)) == ["arc", "piqa"] and "Left out sciq" in alone["warnings"][0]
    assert [list(x["rows"][1]["metrics"]) for x in both["benchmarks"]] == [["hit"], ["hit"], ["em"]]
    assert both["rows"][1]["average"]["hit"] == alone["rows"][1]["average"]["hit"]


def test_other_examples_are_refused():
    evaluate("base")
    evaluate("mine", size=50)
    assert "the same --limit" in refusal()
    evaluate("mine")
    file = next(Path("mine").rglob("samples_arc*"))
    file.write_text(file.read_text().replace('"arc7"', '"other"'))
    assert "has another doc_hash" in refusal()
    assert "Did you mean 'hit'" in refusal(metric="hits")


def test_gpt2_against_distilgpt2():
    folder = real_data("lm-eval")
    table = table_of(f"base={folder}/distil*", f"gpt2={folder}/openai*", metric="acc")
    assert sorted(deltas(table, "acc").values()) == pytest.approx([-0.02, 0.02, 0.065])
    cell = table["rows"][1]["average"]["acc"]
    assert (cell["delta"], cell["se"]) == pytest.approx((0.0217, 0.0116), abs=5e-4)
    assert cell["verdict"] == "inconclusive"
