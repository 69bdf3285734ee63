import json
import random
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
import sacrebleu
import typer
from packaging.version import Version
from typer.testing import CliRunner

from ablations.cli.compare import compare
from ablations.tracking.mlflow.client import connect, sqlite_uri
from lightning_modules.errors import InputError

REPEATED_RUNS = Path(__file__).parents[3].parent / "shared" / "data" / "repeated-runs"
FILES = ("--reference", "ref.txt", "base=base.*", "better=better.*")


def invoke(*arguments):
    app = typer.Typer()
    app.command()(compare)
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def rows_of(*arguments):
    result = invoke(*arguments, "--format", "json")
    return {row["name"]: row for row in json.loads(result.stdout)["rows"]}, result.stderr


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path


@pytest.fixture
def outputs(folder):
    generator = random.Random(0)
    references = [[f"w{generator.randrange(50)}" for _ in range(10)] for _ in range(80)]
    Path("ref.txt").write_text("".join(" ".join(words) + "\n" for words in references))
    for name, errors in (("base", 0.4), ("better", 0.1)):
        for seed in (1, 2, 10):
            lines = [[w if generator.random() > errors else "x" for w in r] for r in references]
            Path(f"{name}.{seed}").write_text("".join(" ".join(line) + "\n" for line in lines))


@pytest.mark.skipif(not REPEATED_RUNS.is_dir(), reason="MultEval's example runs are not here")
def test_multevals_example_is_inconclusive():
    rows, _ = rows_of(
        *("--reference", REPEATED_RUNS / "reference.txt", "--tokenize", "none"),
        *(f"{name}={REPEATED_RUNS}/{name}.*.txt" for name in ("base", "variant")),
    )
    bleu = rows["variant"]["metrics"]["bleu"]
    assert bleu["delta"] == pytest.approx(0.287, abs=0.001)
    assert bleu["se"] == pytest.approx(0.225, abs=0.01)
    assert bleu["df"] == pytest.approx(6.4, abs=0.5)
    assert bleu["verdict"] == "inconclusive"


def test_files_are_scored_as_sacrebleu_scores_them(outputs):
    rows, warnings = rows_of(*FILES)
    references = [Path("ref.txt").read_text().splitlines()]
    assert [run["id"] for run in rows["better"]["runs"]] == ["better.1", "better.2", "better.10"]
    for run in rows["better"]["runs"]:
        lines = Path(run["id"]).read_text().splitlines()
        assert run["metrics"] == {
            "bleu": pytest.approx(sacrebleu.corpus_bleu(lines, references).score),
            "chrf": pytest.approx(sacrebleu.corpus_chrf(lines, references).score),
        }
    assert rows["better"]["metrics"]["bleu"]["verdict"] == "better"
    assert not warnings


def test_base_margin_and_report(outputs):
    rows, _ = rows_of(*FILES, "--base", "better", "--margin", "chrF=90", "-o", "out/report.html")
    assert list(rows) == ["better", "base"]
    metrics = rows["base"]["metrics"]
    assert (metrics["bleu"]["verdict"], metrics["bleu"]["p_equivalent"]) == ("worse", None)
    assert metrics["chrf"]["p_equivalent"] < 0.05
    assert "ablate compare --reference ref.txt" in Path("out/report.html").read_text("utf-8")


def test_names_and_paths_may_hold_an_equals_sign(outputs):
    Path("better.1").rename("lr=1 [a].txt")
    rows, _ = rows_of(*FILES[:3], "heads=4=lr=1 [a].txt", "heads=4=better.2")
    assert [run["id"] for run in rows["heads=4"]["runs"]] == ["lr=1 [a].txt", "better.2"]


def test_only_line_feeds_end_lines_and_empty_ones_are_kept():
    Path("ref.txt").write_bytes(b"a b c d\ne f g h\ni j k l\nm\n")
    Path("out.txt").write_bytes("\ufeffa b\rc d\r\n\r\ni\u2028j\x0ck\x85l\r\n\r\n".encode())
    rows, _ = rows_of("--reference", "ref.txt", "base=out.txt")
    references = [["a b c d", "e f g h", "i j k l", "m"]]
    expected = sacrebleu.corpus_bleu(["a b c d", "", "i j k l", ""], references).score
    assert rows["base"]["metrics"]["bleu"]["mean"] == pytest.approx(expected)


def test_a_copied_output_is_refused(outputs):
    Path("base.2").write_bytes(Path("base.1").read_bytes())
    with pytest.raises(InputError, match=r"base\.2 is identical to base\.1"):
        invoke(*FILES)


def test_text_without_spaces_needs_its_tokenizer():
    Path("ref.txt").write_text("今天天气很好我们去公园\n", "utf-8")
    Path("out.txt").write_text("今天天气很好我们去学校\n", "utf-8")
    with pytest.raises(InputError, match="Pass --tokenize zh"):
        invoke("--reference", "ref.txt", "base=out.txt")
    rows, _ = rows_of("--reference", "ref.txt", "base=out.txt", "--tokenize", "zh")
    assert rows["base"]["metrics"]["bleu"]["mean"] > 50


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["c=short"], "short has 1 lines but ref.txt has 80"),
        (["c=nothing.*"], "no file matches 'nothing"),
        (["base.1"], "is not NAME=GLOB"),
        (["c=*.txt"], "matches the reference"),
        (["c=base.1"], "given twice, in 'base' and 'c'"),
        (["--reference", "absent"], "absent does not exist"),
        (["--tokenize", "moses"], "is one of none"),
        (["--base", "bass"], "no variant 'bass'"),
        (["--margin", "ter=1"], "the metrics are bleu, chrf"),
        (["--margin", "nan"], "a number above 0"),
        (["--by", "lr"], "--by does not go with --reference"),
        (["-o", "ref.txt"], "FILE.html"),
    ],
)
def test_bad_files_and_options(outputs, more, message):
    Path("short").write_text("one line\n")
    with pytest.raises(InputError, match=message):
        invoke(*FILES, *more)


def test_neither_form():
    with pytest.raises(InputError, match="Give either"):
        invoke("--experiment", "sweep")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    client = connect(sqlite_uri(folder / "mlflow.db"))
    experiments = {
        name: client.create_experiment(name, str(folder / name))
        for name in ("sweep", "messy", "reruns", "tied")
    }
    clock = iter(range(1, 1000))

    def log(experiment, params, loss, status="FINISHED", start=None, tags=None):
        run = client.create_run(experiments[experiment], start or next(clock), tags).info.run_id
        for key, value in params.items():
            client.log_param(run, key, value)
        for step, value in enumerate([9.0, loss]):
            client.log_metric(run, "val_loss", value, step=step)
        client.log_metric(run, "quality", -loss)
        client.set_terminated(run, status)
        return run

    for seed in range(3):
        for optimizer, loss in (("sgd", 2.0), ("adam", 1.0)):
            log("sweep", {"optimizer": optimizer, "seed": seed}, loss + seed / 20)
    client.delete_run(log("sweep", {"optimizer": "adam", "seed": 3}, 50.0))

    log("messy", {}, 1.0)
    log("messy", {"model": "wild", "seed": 1}, float("nan"))
    log("messy", {"model": "wild", "seed": 2}, float("inf"))
    log("messy", {"model": "baseline", "seed": 1, "lr": 1}, 5.0)
    log("messy", {"model": "baseline", "seed": 1, "lr": 1}, 1.0)
    log("messy", {"model": "baseline", "seed": 1, "lr": 1}, 7.0, "KILLED")
    log("messy", {"model": "baseline", "seed": 2, "lr": 2}, 2.0)
    log("messy", {"model": "baseline", "seed": 3, "lr": 2}, 8.0, "FAILED")

    log("reruns", {"model": "a", "seed": 1, "saved_as": "x1"}, 1.0, start=900)
    log("reruns", {"model": "a", "seed": 1, "saved_as": "x2"}, 5.0)
    log("reruns", {"model": "a", "seed": 2, "saved_as": "x3"}, 7.0, tags={"status": "timeout"})
    log("reruns", {"model": "a", "seed": 3, "saved_as": "x4"}, 9.0, tags={"ablate.kind": "trial"})
    for loss in (1.0, 2.0):
        log("tied", {"model": "a", "seed": 1}, loss, start=900)
    return folder


SWEEP = ("--experiment", "sweep", "--by", "optimizer", "--metric", "val_loss")


def test_an_experiment_from_plain_mlflow_calls(store, folder):
    rows, warnings = rows_of(*SWEEP, "--store", store)
    loss = rows["adam"]["metrics"]["val_loss"]
    assert (loss["n"], loss["mean"], loss["delta"]) == pytest.approx((3, 1.05, -1))
    assert loss["verdict"] == "better"
    assert [row["changes"] for row in rows.values()] == [{}, {"optimizer": "adam"}]
    assert [run["seed"] for run in rows["adam"]["runs"]] == [0, 1, 2]
    assert not warnings
    # Before 3.9, MLflow makes an empty mlruns/ wherever it opens a database.
    left = [folder / "mlruns"] if Version(version("mlflow")) < Version("3.9") else []
    assert list(folder.rglob("*")) == left


def test_an_experiment_across_a_param(store):
    done = invoke(*SWEEP, "--store", store, "--across", "seed", "--format", "json")
    table = json.loads(done.stdout)
    assert [setting["name"] for setting in table["settings"]] == ["0", "1", "2"]
    assert table["rows"][1]["average"]["val_loss"]["delta"] == pytest.approx(-1)


def test_every_way_to_name_the_store(store, monkeypatch):
    uri = sqlite_uri(store / "mlflow.db")
    Path("mlruns").symlink_to(store)
    expected = invoke(*SWEEP).stdout
    Path("mlruns").unlink()
    assert invoke(*SWEEP, "--store", store).stdout == expected
    assert invoke(*SWEEP, "--tracking-uri", uri).stdout == expected
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert invoke(*SWEEP).stdout == expected


def test_an_unclear_direction_is_asked_for(store):
    arguments = (*SWEEP, "--store", store, "--metric", "quality")
    with pytest.raises(InputError, match="--goal quality=max"):
        invoke(*arguments)
    rows, warnings = rows_of(*arguments, "--goal", "quality=min")
    assert [score["verdict"] for score in rows["adam"]["metrics"].values()] == ["better", "worse"]
    assert not warnings


def test_an_experiments_latest_try_counts_and_no_timed_out_run(store):
    arguments = ("--by", "model", "--metric", "val_loss", "--store", store)
    rows, _ = rows_of("--experiment", "reruns", *arguments)
    assert [run["status"] for run in rows["a"]["runs"]] == ["finished", "failed"]
    assert rows["a"]["metrics"]["val_loss"]["mean"] == 1
    with pytest.raises(InputError, match="'a' has seed 1 more than once"):
        invoke("--experiment", "tied", *arguments)


def test_a_messy_experiment(store):
    arguments = ("--experiment", "messy", "--by", "model", "--metric", "val_loss", "--store", store)
    with pytest.raises(InputError, match=r"'baseline' differ in lr \(1, 2\)"):
        invoke(*arguments)
    rows, warnings = rows_of(*arguments, "--pool", "lr")
    assert list(rows) == ["baseline", "wild"]
    assert rows["baseline"]["metrics"]["val_loss"]["mean"] == 1.5
    assert [run["status"] for run in rows["baseline"]["runs"]] == ["finished", "finished", "failed"]
    assert (rows["wild"]["diverged"], rows["wild"]["metrics"]["val_loss"]["verdict"]) == (
        2,
        "unstable",
    )
    for warning in ("which lack model", "repeat another run's seed"):
        assert warning in warnings
    rows, _ = rows_of(*arguments, "--by", "lr", "--filter", "params.seed != '3'")
    assert list(rows) == ["model=baseline, lr=1", "model=baseline, lr=2"]


def test_an_experiments_report_has_its_curves(store):
    invoke(*SWEEP, "--store", store, "-o", "report.html")
    assert "val_loss through training" in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--experiment", "swep"], "Did you mean 'sweep'"),
        (["--by", "optimiser"], "Did you mean 'optimizer'"),
        (["--metric", "f1"], "There are: quality, val_loss"),
        (["--goal", "up"], "min or max"),
        (["--filter", "no such ' syntax"], "Cannot read MLflow"),
    ],
)
def test_bad_experiment_options(store, more, message):
    with pytest.raises(InputError, match=message):
        invoke(*SWEEP, "--store", store, *more)


@pytest.mark.parametrize(
    "where",
    [[], ["--store", "."], ["--tracking-uri", "sqlite:///new.db"], ["--store", "other.db"]],
)
def test_looking_creates_no_database(folder, where):
    with closing(sqlite3.connect("other.db")) as database:
        database.execute("CREATE TABLE notes (text)")
    before = Path("other.db").read_bytes()
    with pytest.raises(InputError, match="MLflow database"):
        invoke(*SWEEP, *where)
    assert [path.name for path in folder.iterdir()] == ["other.db"]
    assert Path("other.db").read_bytes() == before
