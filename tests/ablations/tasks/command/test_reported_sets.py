"""Benchmarks, predictions and groups, as a script reports them."""

import json
import sys
import zipfile

import numpy as np
import pytest
from sklearn import metrics

from ablations.records.results import EXAMPLE_IDS, GROUPS
from lightning_modules.errors import InputError
from tests.ablations.tasks.command.programs import read_scores, setup_of
from tests.in_process import call
from tests.support import local_client, logged_runs, stored_results, trials

BENCHMARKS = """
import json, os, sys
seed = int(sys.argv[1])
print(f"piqa/accuracy: 0.{seed}5")
found = {"arc": {"accuracy": [1, 0, 0, seed % 2], "group": ["a", "b", "a", "c"]}, "drop/em": 0.5}
print(json.dumps(found, indent=1))
open(os.environ["ABLATE_FOLDER"] + "/metrics.json", "w").write(json.dumps(found))
"""
PREDICTS = """
import os, sys
for name, last in ("predictions", "b,b"), ("predictions-arc", "b,private"):
    with open(f"{os.environ['ABLATE_FOLDER']}/{name}.csv", "w") as file:
        file.write(f"label,prediction\\na,a\\na,b\\n{last}\\n")
"""
ACCURACY = {"accuracy": "max"}


@pytest.fixture
def read(tmp_path):
    def evaluate(files, names="accuracy", benchmarks=(), patterns={}):  # noqa: B006
        for name, content in ({"output.txt": ""} | files).items():
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        config = {"patterns": patterns, "lists": None, "benchmarks": dict.fromkeys(benchmarks)}
        setup = setup_of(dict.fromkeys(names.split(), "max"), config)
        return read_scores(tmp_path, setup, evaluate.warnings.append)

    evaluate.warnings = []
    return evaluate


def values(results, metric):
    return [run.metrics.get(metric) for row in results.rows for run in row.runs]


def test_benchmarks_alone_are_read_again_when_one_is_added_and_reach_trackers(study, tmp_path):
    call("run", study(BENCHMARKS, metrics=ACCURACY, benchmarks=["arc"], seeds=2), cwd=tmp_path)
    path = study(
        None, metrics=ACCURACY | {"em": "max"}, benchmarks=["piqa", "arc", "drop"], seeds=2
    )
    assert "2 to score." in call("run", path, cwd=tmp_path).stderr
    logs = [x.read_text() for x in tmp_path.glob("mlruns/runs/*/log.txt")]
    assert [log.count("train.py") for log in logs] == [1, 1]

    results = stored_results(tmp_path)
    columns = {name: [x.name for x in own.metrics] for name, own in results.benchmarks.items()}
    assert list(columns.items()) == [
        ("piqa", ["accuracy"]),
        ("arc", ["accuracy"]),
        ("drop", ["em"]),
    ]
    assert results.metrics == [] and not results.warnings
    assert values(results.benchmarks["piqa"], "accuracy") == [0.15, 0.25]
    assert values(results.benchmarks["arc"], "accuracy") == [0.5, 0.25]
    assert results.benchmarks["arc"].rows[0].runs[0].counts()[GROUPS].ravel().tolist() == [
        0,
        1,
        0,
        2,
    ]
    assert [x.value for x in trials(tmp_path / "mlruns", results.title)][-2:] == [0.15, 0.25]
    logged = logged_runs(local_client(tmp_path / "mlruns"), results.title)
    assert {run.data.metrics["arc/accuracy"] for run in logged} == {0.5, 0.25}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"benchmarks": ["../arc"]}, "suit a file, unlike '../arc'"),
        ({"benchmarks": ["Test"]}, "must not use the name 'Test'"),
        ({"benchmarks": ["arc", "ARC"]}, "'ARC' twice"),
        ({"benchmarks": {"arc": "arc.csv"}}, "list just the names"),
        ({"benchmarks": ["arc"], "metrics": {"arc/em": "max"}}, "list the metric as 'em'"),
        ({"average": True}, "an Average needs"),
    ],
)
def test_a_mistake_in_the_benchmarks_is_refused_at_its_line(study, tmp_path, keys, message):
    said = call("run", study(**keys), cwd=tmp_path, code=2).stderr
    assert message in said and "study.yaml:" in said


def test_a_benchmark_with_no_score_is_named(read):
    with pytest.raises(
        InputError, match=r"printed no 'piqa/accuracy: NUMBER'.*predictions-piqa.csv"
    ):
        read({"output.txt": "arc/accuracy: 0.5"}, benchmarks=["arc", "piqa"])
    with pytest.raises(InputError, match="printed no 'loss: NUMBER'"):
        read({"output.txt": "arc/accuracy: 0.5"}, "accuracy loss", ["arc"])


def test_a_benchmarks_score_is_not_taken_for_the_validation_splits(read):
    patterns = {"arc/accuracy": r"arc accuracy: (\S+)"}
    found = read({"output.txt": "arc accuracy: 0.5"}, benchmarks=["arc"], patterns=patterns)
    assert (found["valid"].metrics, found["arc"].metrics) == ({}, {"accuracy": 0.5})
    found = read({"output.txt": "arc/accuracy: 0.5 accuracy: 0.75"}, benchmarks=["arc"])
    assert (found["valid"].metrics, found["arc"].metrics) == ({"accuracy": 0.75}, {"accuracy": 0.5})


def test_tuning_never_sees_a_benchmark(study, tmp_path):
    script = "import sys\nx = int(sys.argv[-1])\nprint(f'score: {x}\\narc/score: {-x}\\narc/em: 1')"
    keys = {"benchmarks": ["arc"], "tune": {"trials": 4, "space": {"args.x": [1, 2]}}}
    call("run", study(script, metrics={"score": "max", "em": "max"}, **keys), cwd=tmp_path)
    results = stored_results(tmp_path)
    assert results.rows[0].tuned == {"args.x": 2}
    assert values(results.benchmarks["arc"], "score") == [-2]
    path = study(None, metrics={"em": "max"}, **keys)
    assert "never a benchmark" in call("run", path, cwd=tmp_path, code=1).stderr


def test_settings_have_their_own_benchmarks_and_an_average(study, tmp_path):
    across = {"one": {"args.x": 1}, "two": {"args.x": 2}}
    script = "import sys\nprint('val_loss: 3\\narc/val_loss:', sys.argv[-1])"
    call("run", study(script, across=across, average=True, benchmarks=["arc"]), cwd=tmp_path)
    results = stored_results(tmp_path)
    own = results.settings.values()
    assert results.average and not any(x.average for x in own)
    assert [values(x.benchmarks["arc"], "val_loss") for x in own] == [[1], [2]]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_metrics_of_predictions_are_scikit_learns(read, suffix):
    generator = np.random.default_rng(0)
    label, score = generator.integers(2, size=60), generator.random(60)
    prediction = (score + label / 3 > 0.6).astype(int)
    names = ("example", "label", "prediction", "score", "group")
    rows = list(
        zip(range(60), *(x.tolist() for x in (label, prediction, score)), "abc" * 20, strict=True)
    )
    lines = {
        "csv": [",".join(map(str, row)) for row in (names, *rows)],
        "jsonl": [json.dumps(dict(zip(names, row, strict=True))) for row in rows],
    }
    files = {f"predictions{x}.{suffix}": "\n".join(lines[suffix]) for x in ("", "-test")}
    found = read(files, "f1_macro roc_auc")
    expected = {
        "f1_macro": metrics.f1_score(label, prediction, average="macro"),
        "roc_auc": metrics.roc_auc_score(label, score),
    }
    assert found["valid"].metrics == found["test"].metrics == pytest.approx(expected)
    assert np.bincount(found["valid"].counts[GROUPS].ravel().astype(int)).tolist() == [20] * 3
    assert len(found["valid"].counts[EXAMPLE_IDS]) == 60


def test_labels_stay_text_and_no_answer_is_a_wrong_one(read):
    text = "label,prediction\n007,7\nNA,NA\nNone,null\n007,007\nNA,\n"
    assert read({"predictions.csv": text})["valid"].metrics == {"accuracy": 2 / 5}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"predictions.csv": "y,guess\n1,1"},
            "a prediction in its predictions.csv, which has none",
        ),
        ({"predictions.csv": "label,prediction\n1,1\n0"}, "^predictions.csv:3 has 1 cell"),
        ({"predictions.csv": "label,prediction\n1,1\n" * 2}, "^predictions.csv:3: the header is"),
        ({"predictions.csv": "label,prediction\n1,0.9"}, "^predictions.csv: .*column 'score'"),
        ({"predictions.csv": ""}, "predictions.csv"),
        ({"predictions.jsonl": ""}, "predictions.jsonl"),
        ({"predictions.jsonl": {"label": 1, "prediction": [0, 1]}}, ":1: prediction must be one"),
        ({"predictions.csv": "", "predictions.jsonl": ""}, "write only one"),
    ],
)
def test_bad_predictions_get_one_message(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_a_file_of_that_name_with_other_content_leaves_the_reported_score(read):
    found = read({"predictions.csv": "id,text\n1,x", "output.txt": "accuracy: 91.5"})
    assert found["valid"].metrics == {"accuracy": 91.5} and not read.warnings


def test_listed_values_keep_their_own_groups(read):
    text = "example,label,prediction,group\nz,1,1,x\ny,0,1,y\nx,0,0,y\n"
    files = {"predictions.csv": text, "metrics.json": {"loss": [5, 1, 2], "gain": [1, 0]}}
    counts = read(files, "accuracy loss gain")["valid"].counts
    assert (counts[GROUPS].ravel().tolist(), counts["loss"][:, 0].tolist()) == (
        [0, 1, 1],
        [5, 1, 2],
    )
    assert "gain" not in counts and "gain are not used" in read.warnings[0]


def test_our_value_and_another_of_the_codes_own_never_share_a_table(study, tmp_path):
    script = "import sys\nprint('accuracy: 66.7')\nif '--old' in sys.argv: sys.exit()" + PREDICTS
    call("run", study(script, metrics=ACCURACY, variants={"old": {"args.old": True}}), cwd=tmp_path)
    results = stored_results(tmp_path)
    assert values(results, "accuracy") == [2 / 3, None]
    assert "runs that kept no predictions have no accuracy" in results.warnings[0]


def test_predictions_are_read_again_and_exported_only_on_request(study, tmp_path):
    keys = {"benchmarks": ["arc"], "command": [sys.executable, "train.py", "{seed}"]}
    call("run", study(PREDICTS, metrics=ACCURACY, **keys), cwd=tmp_path)
    said = call("run", study(None, metrics={"f1_macro": "max"}, **keys), cwd=tmp_path).stderr
    assert "1 to score." in said
    expected = metrics.f1_score(list("aab"), ["a", "b", "private"], average="macro")
    for n, flags in enumerate([[], ["--scores-only"], ["--with-output"]]):
        call("export", "study", "-o", f"{n}.zip", *flags, cwd=tmp_path)
        names = zipfile.ZipFile(tmp_path / f"{n}.zip").namelist()
        assert sum(name.endswith(".csv") for name in names) == (2 if n == 2 else 0)
        (other := tmp_path / f"other{n}").mkdir()
        call("import", f"../{n}.zip", cwd=other)
        arc = stored_results(other).benchmarks["arc"]
        assert values(arc, "f1_macro") == pytest.approx([expected]) and arc.rows[0].runs[0].counts()
