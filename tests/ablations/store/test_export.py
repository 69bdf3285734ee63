import json
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.in_process import call
from tests.support import ROOT, table_json, write_small_corpus, write_study

MARKS_ITS_IMPORT = (
    "\nimport os, pathlib\nif os.environ.get('MARK'): pathlib.Path(os.environ['MARK']).touch()\n"
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A finished study with a plug-in, exported with and without its weights."""
    home = tmp_path_factory.mktemp("home")
    project, corpus = home / "project", write_small_corpus(home / "corpus")
    (project / "ideas").mkdir(parents=True)
    (project / "ideas/cosine.py").write_text(
        (ROOT / "examples/cosine.py").read_text() + MARKS_ITS_IMPORT
    )
    variants = {"cosine": {"model.attention": "./ideas/cosine.py:Cosine"}}
    study = write_study(project, {"tokenizer.vocab_size": 300}, variants=variants, seeds=2)
    call("run", study, "--data", corpus, "--languages", "en-de", cwd=home)
    call("export", "study", "-o", "light.zip", cwd=home)
    call("export", "study", "-o", "full.zip", "--weights", cwd=home)
    return home


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_co_author_reads_the_same_table_with_no_code_run_and_extends_it(home, tmp_path):
    mark = {"MARK": str(tmp_path / "ran")}
    with zipfile.ZipFile(home / "light.zip") as archive:
        assert not [name for name in archive.namelist() if name.endswith((".pt", "log.txt"))]
        assert not [name for name in archive.namelist() if str(home).encode() in archive.read(name)]
    assert "4 new runs" in call("import", home / "light.zip", cwd=tmp_path, env=mark).stderr
    theirs, ours = (
        table_json("table", "study", cwd=tmp_path, env=mark),
        table_json("table", "study", cwd=home),
    )
    assert (theirs["rows"], theirs["warnings"]) == (ours["rows"], ours["warnings"])
    assert not (tmp_path / "ran").exists()
    assert "0 new runs, and 4 that" in call("import", home / "light.zip", cwd=tmp_path).stderr
    assert len(list(tmp_path.glob("mlruns/studies/*"))) == 1

    [study] = tmp_path.glob("mlruns/imported/*/study.yaml")
    flags = ["--data", home / "corpus", "--languages", "en-de", "--seeds", 3]
    assert "6 runs, 2 to train" in call("run", study, *flags, cwd=tmp_path).stderr


def test_scores_alone_give_the_same_table_and_a_study_that_goes_on(home, tmp_path, monkeypatch):
    call("export", "study", "-o", tmp_path / "scores.zip", "--scores-only", cwd=home)
    with zipfile.ZipFile(tmp_path / "scores.zip") as archive:
        assert not [name for name in archive.namelist() if name.endswith((".txt", ".model"))]
    call("import", "scores.zip", cwd=tmp_path)
    call("export", "study", "-o", "again.zip", "--scores-only", cwd=tmp_path)
    call("import", "again.zip", "--store", "second", cwd=tmp_path)
    shown = ("table", "study", "--format", "latex")
    assert call(*shown, "--store", "second", cwd=tmp_path).stdout == call(*shown, cwd=home).stdout
    theirs, ours = (table_json("table", "study", cwd=x) for x in (tmp_path, home))
    assert theirs["warnings"] == ours["warnings"]
    for metric in ("perplexity", "chrf"):
        one, other = (x["rows"][1]["metrics"][metric] for x in (theirs, ours))
        assert one.keys() == other.keys() and one["p"] is not None
        for key, x in one.items():
            is_rounded = isinstance(x, float | list) and key != "covers"
            assert x == (pytest.approx(other[key], rel=1e-4) if is_rounded else other[key])

    [study] = tmp_path.glob("mlruns/imported/*/study.yaml")
    flags = ["--data", home / "corpus", "--languages", "en-de", "--seeds", 3]
    done = call("run", study, *flags, cwd=tmp_path)
    assert "6 runs, 2 to train" in done.stderr and "seeds alone" not in done.stdout + done.stderr
    # Scores on other resamples would pair with nothing.
    monkeypatch.setattr("ablations.analysis.resampling._checksum", lambda sentences: 0)
    assert "seeds alone" in str(table_json("table", "study", cwd=tmp_path)["warnings"])


def test_a_fuller_export_completes_a_thin_one_and_never_the_reverse(home, tmp_path):
    call("export", "study", "-o", tmp_path / "scores.zip", "--scores-only", cwd=home)
    for store, names in (("a", ["scores", "full"]), ("b", ["full", "scores"]), ("c", ["full"])):
        for name in names:
            call(
                "import",
                (home if name == "full" else tmp_path) / f"{name}.zip",
                "--store",
                tmp_path / store,
            )
    a, b, c = (
        {
            x.relative_to(tmp_path / store): y
            for x, y in files_in(tmp_path / store / "runs").items()
            if x.name != "config.json"
        }
        for store in "abc"
    )
    assert a == b == c


def test_after_scores_alone_a_new_search_trains_again(home, tmp_path):
    call("export", "study", "-o", tmp_path / "scores.zip", "--scores-only", cwd=home)
    call("import", "scores.zip", cwd=tmp_path)
    [study] = tmp_path.glob("mlruns/imported/*/study.yaml")
    flags = ["--data", home / "corpus", "--seeds", 1, "--without=cosine", "--set=decode.beam=1"]
    assert table_json("run", study, *flags, cwd=tmp_path)["rows"][0]["metrics"]["bleu"]["n"] == 1


def test_weights_come_on_request_and_can_follow_later(home, tmp_path):
    run = table_json("table", "study", cwd=home)["rows"][1]["runs"][0]["id"]
    call("import", home / "light.zip", cwd=tmp_path)
    assert "removed" in call("translate", run, input="a b\n", cwd=tmp_path, code=2).stderr
    call("import", home / "full.zip", cwd=tmp_path)
    here, there = (call("translate", run, input="a b\n", cwd=x).stdout for x in (tmp_path, home))
    assert here == there


def test_methods_says_what_was_run(home):
    text = " ".join(call("methods", "study", cwd=home).stdout.split())
    for fact in (
        "1 layer of width 16",
        "Adam",
        "a beam of 2 and the length penalty ((5 + length) / 6)^0.6, into 1 or more tokens.",
        "300 training pairs",
        "cosine.py:Cosine",
        "2 seeds per variant",
        "Holm",
        "4 trainings took",
        "float32",
        "tok:13a",
    ):
        assert fact in text
    assert str(home) not in text


def rewritten(change):
    def rewrite(source, target):
        with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
            members = {name: old.read(name) for name in old.namelist()}
            change(members)
            for name, content in members.items():
                new.writestr(name, content)

    return rewrite


def one(members, ending):
    return next(name for name in members if name.endswith(ending))


def with_manifest(change):
    def edit(members):
        change(manifest := json.loads(members["export.json"]))
        members["export.json"] = json.dumps(manifest)

    return rewritten(edit)


def flip_a_byte(source, target):
    content = bytearray(source.read_bytes())
    with zipfile.ZipFile(source) as archive:
        member = archive.getinfo(one(archive.namelist(), "counts.npz"))
    content[member.header_offset + 200] ^= 0xFF
    target.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda source, target: target.write_bytes(source.read_bytes()[:-3000]),
        lambda source, target: target.write_text("not a zip"),
        lambda source, target: None,
        flip_a_byte,
        rewritten(lambda x: x.pop("export.json")),
        rewritten(lambda x: x.pop(one(x, "counts.npz"))),
        rewritten(lambda x: x.pop(one(x, "trained.json"))),
        rewritten(lambda x: x.update({one(x, "valid.txt"): b"edited\n"})),
        rewritten(lambda x: x.update({one(x, "result.json"): b"{}"})),
        rewritten(lambda x: x.update({"study/../../../outside.txt": b""})),
        rewritten(lambda x: x.update({"mlflow.db": b""})),
        rewritten(lambda x: x.update({"study/ideas": b""})),
        with_manifest(lambda x: x.update(format=2)),
        with_manifest(lambda x: x["plan"]["rows"][0]["runs"][0].update(training_id="../..")),
        with_manifest(lambda x: x["plan"]["rows"][0]["setup"].update(task="future")),
    ],
)
def test_a_damaged_export_is_refused_whole(home, tmp_path, damage):
    damage(home / "light.zip", tmp_path / "bad.zip")
    before = files_in(tmp_path)
    error = call("import", "bad.zip", cwd=tmp_path, code=2).stderr
    assert error.startswith("bad.zip cannot be imported")
    assert files_in(tmp_path) == before


def test_export_overwrites_nothing_but_an_export(home):
    before = (home / "project/study.yaml").read_text()
    assert (
        "not an export"
        in call("export", "study", "-o", "project/study.yaml", cwd=home, code=2).stderr
    )
    assert (home / "project/study.yaml").read_text() == before


def test_an_unfinished_study_goes_away_and_comes_home(toy, tmp_path):
    study = toy(variants={"wild": {"toy.noise": 9}}, seeds="3..5")
    call("run", study, "--budget", "0.001s")
    call("export", study, "-o", "out.zip")
    call("import", "out.zip", "--store", "away")
    [copy] = tmp_path.glob("away/imported/*/toy.yaml")
    assert "5 to train" in call("run", copy, "--store", "away").stderr
    call("export", "toy", "--store", "away", "-o", "back.zip")
    assert "9 new runs" in call("import", "back.zip").stderr
    assert (
        table_json("table", study)["rows"] == table_json("table", "toy", "--store", "away")["rows"]
    )
    assert "all are trained" in call("run", study).stderr


def test_another_study_of_the_same_name_is_kept(toy, tmp_path):
    call("run", toy(variants={"theirs": {"toy.a": 1}}))
    call("export", "toy", "-o", "theirs.zip")
    shutil.rmtree(tmp_path / "mlruns")
    call("run", toy(variants={"ours": {"toy.b": 1}}))
    assert "toy (a board) #2" in call("import", "theirs.zip").stderr
    assert table_json("table", "toy.yaml")["rows"][1]["name"] == "ours"
    assert table_json("table", "toy (a board) #2")["rows"][1]["name"] == "theirs"
