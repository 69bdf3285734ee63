"""Statuses, repeats, settings and directions, in a file and in a DataFrame alike."""

import io
import json
import warnings

import pandas as pd
import pytest

import ablations
from ablations.compare.metric_names import goal_in_name
from lightning_modules.errors import InputError
from tests.in_process import call


@pytest.fixture(params=["file", "DataFrame"])
def compare(request, tmp_path):
    """The first variant's line of the table, or the message that refuses the runs."""

    def compare_runs(*lines, metric="loss", refused=False, **options):
        text, metrics = "\n".join(lines), metric.split()
        if request.param == "file":
            (path := tmp_path / "runs.csv").write_text(text, "utf-8")
            flags = [f"--metric={name}" for name in metrics]
            flags += [f"--{key}={value}" for key, value in options.items()]
            done = call("compare", path, "--by=model", "--format=json", *flags, code=2 * refused)
            return done.stderr if refused else json.loads(done.stdout)["rows"][0]
        frame = pd.read_csv(io.StringIO(text))
        if refused:
            with pytest.raises(InputError) as caught:
                ablations.compare(frame, "model", metrics, **options)
            return str(caught.value)
        with warnings.catch_warnings(action="ignore"):
            return ablations.compare(frame, "model", metrics, **options).to_dict()["rows"][0]

    return compare_runs


def counted(variant):
    return [run["metrics"]["loss"] for run in variant["runs"] if run["status"] == "finished"]


@pytest.mark.parametrize(
    ("column", "finished", "unfinished"),
    [
        ("State", "COMPLETED", "TIMEOUT"),
        ("State", "COMPLETED", "CANCELLED by 1000"),
        ("job_state", "COMPLETED", "OUT_OF_ME+"),
        ("Run Status", "Done", "timed out"),
        ("state", "TrialState.COMPLETE", "TrialState.PRUNED"),
        ("status", "TERMINATED", "ERROR"),
        ("status", "", "crashed"),
        ("ExitCode", "0:0", "0:9"),
        ("returncode", "0", "-9"),
        ("completed", "True", "False"),
        ("timed_out", "0", "1"),
    ],
)
def test_a_run_that_did_not_finish_is_in_no_mean(compare, column, finished, unfinished):
    variant = compare(f"model,seed,{column},loss", f"a,1,{finished},1", f"a,2,{unfinished},9")
    assert [run["status"] for run in variant["runs"]] == ["finished", "failed"]
    assert variant["metrics"]["loss"]["mean"] == 1


@pytest.mark.parametrize("word", ["stopped", "TERMINATED", "completed with errors", ""])
def test_an_unknown_status_is_a_question_if_its_run_has_a_score(compare, word):
    lines = ("model,seed,status,loss", "a,1,finished,1")
    message = compare(*lines, f"a,2,{word},9", refused=True)
    assert (word or "empty") in message and "Write 'finished'" in message
    assert counted(compare(*lines, f"a,2,{word},")) == [1]


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize(
    ("column", "older", "newer"),
    [
        ("Created", "2026-03-02T10:00:00.000Z", "2026-03-03T09:00:00.000Z"),
        ("Start Time", "2026-03-02 10:00:00+02:00", "2026-03-02 09:00:00+00:00"),
        ("_timestamp", "1772445600.5", "1772445700"),
        ("date", "28.02.2026", "14.03.2026"),
        ("date", "28 Feb 2026", "1 Mar 2026"),
        ("attempt", "9", "10"),
    ],
)
def test_the_latest_of_two_tries_counts(compare, column, older, newer, order):
    tries = [f"a,1,{older},gpu1,9", f"a,1,{newer},gpu2,1"][::order]
    assert counted(compare(f"model,seed,{column},host,loss", *tries)) == [1]


@pytest.mark.parametrize(
    ("column", "first", "second", "loss"),
    [
        ("notes", "x", "y", "1"),
        ("notes", "x", "y", "NaN"),
        ("date", "01/02/2026", "02/01/2026", "1"),
        ("date", "2026-03-02", "2026-03-02", "1"),
        ("time", "120", "95", "1"),
    ],
)
def test_tries_in_no_known_order_are_a_question(compare, column, first, second, loss):
    lines = f"model,seed,{column},loss", f"a,1,{first},9", f"a,1,{second},{loss}"
    assert "'a' has seed 1 more than once" in compare(*lines, refused=True)


def test_tries_need_no_order_if_they_agree_or_only_one_finished(compare):
    lines = "a,1,done,1", "a,1,done,1", "a,2,done,2", "a,2,killed,9"
    assert counted(compare("model,seed,status,loss", *lines)) == [1, 2]


@pytest.mark.parametrize("column", ["alpha", "model_name", "loss_weight", "optimizer.name"])
def test_runs_that_differ_in_a_setting_are_seeds_only_on_request(compare, column):
    lines = f"model,seed,{column},loss", "a,1,1,1", "a,2,1,2", "a,1,5,3", "a,2,5,4"
    message = compare(*lines, refused=True)
    assert f"--by {column}" in message and f"--pool {column}" in message
    assert counted(compare(*lines, pool=column)) == [1, 2, 3, 4]


@pytest.mark.parametrize("column", ["gpu", "best_epoch", "val_acc", "fold", "output_dir"])
def test_what_is_no_setting_may_differ(compare, column):
    lines = f"model,seed,{column},loss", "a,1,1,1", "a,2,1,2", "a,3,5,3", "a,4,5,4"
    assert counted(compare(*lines)) == [1, 2, 3, 4]


def test_a_goal_for_all_metrics_may_not_contradict_a_name(compare):
    lines = "model,loss,val_acc,cost", "a,1,2,3"
    assert "--goal val_acc=max" in compare(*lines, metric="cost val_acc", goal="min", refused=True)
    assert "--goal cost=min" in compare(*lines, metric="loss cost", refused=True)
    assert counted(compare(*lines, metric="loss cost", goal="min")) == [1]


@pytest.mark.parametrize(
    ("goal", "names"),
    [
        ("min", "val/loss; valLoss; Loss/mnli; top1_error; error_rate; val_ce; bits_per_byte"),
        ("max", "mnli_acc; acc_norm; acc_cifar10; Accuracy (%); bleu_en_de; pass@1; recall@10"),
        ("max", "arc; ARC-Challenge; mmlu_5shot; test/gsm8k; SST-2; MNLI-mm"),
        (None, "lambada; wikitext; cifar10; mmlu_tokens; arc_drop; test; 1-arc"),
        (None, "score; neg_loss; bleu_loss; terms; acc_drop; acc_deficit; drop_in_acc; 1-acc"),
        (None, "loss_reduction; acc_std; time_saved; Δ BLEU; forget_acc; loss_scale; -loss"),
    ],
)
def test_a_name_gives_a_direction_only_beyond_doubt(goal, names):
    names = names.split("; ")
    assert {name: goal_in_name(name) for name in names} == dict.fromkeys(names, goal)
