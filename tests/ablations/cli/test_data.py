import json

import pytest
import typer
from typer.testing import CliRunner

from ablations.cli.data import data
from lightning_modules.errors import InputError


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "[bold]train.tsv").write_text("a door\teine Tür\nlost\t\nyes\tja\n", "utf-8")
    (tmp_path / "dev.tsv").write_text("en\tde\nyes\tjawohl\n", "utf-8")
    return tmp_path


def ablate_data(*arguments, charset="utf-8"):
    app = typer.Typer()
    app.command()(data)
    return CliRunner(charset=charset).invoke(app, list(map(str, arguments)), env={"COLUMNS": "80"})


def test_dump_prints_each_usable_pair_and_notes_go_to_standard_error(folder):
    result = ablate_data(folder, "--languages", "en-de", "--dump")
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"split": "train", "source": "a door", "target": "eine Tür"},
        {"split": "train", "source": "yes", "target": "ja"},
        {"split": "valid", "source": "yes", "target": "jawohl"},
    ]
    assert result.stderr.count("dropped 1 pair") == 1


def test_dump_prints_nothing_from_a_corpus_that_proves_broken(tmp_path):
    (tmp_path / "train.en").write_text("a\nb\nc\n")
    (tmp_path / "train.de").write_text("b\nc\n")
    result = ablate_data(tmp_path, "--languages", "en-de", "--dump")
    assert isinstance(result.exception, InputError) and result.stdout == ""


def test_the_report_fits_80_columns_and_shows_names_as_they_are(folder):
    result = ablate_data(folder, "--languages", "en-de")
    assert max(map(len, result.output.splitlines())) <= 80
    assert "train: [bold]train.tsv" in result.stdout
    assert "2 kept, 1 dropped" in result.stdout and "empty side (line 2)" in result.stdout


def test_the_report_as_json(folder):
    report = json.loads(ablate_data(folder, "--languages", "en-de", "--format", "JSON").stdout)
    assert report["languages"] == ["en", "de"]
    assert report["splits"]["valid"]["sources_in_train"] == 1
    assert report["splits"]["train"]["length_correlation"] is None


def test_an_ascii_terminal_gets_escapes(folder):
    file = (folder / "[bold]train.tsv").rename(folder / "Tür.tsv")
    assert "T\\xfcr.tsv" in ablate_data(file, charset="ascii").stdout
    assert "eine T\\u00fcr" in ablate_data(file, "--dump", charset="ascii").stdout


def test_splits_can_be_named(folder):
    result = ablate_data(folder, "--languages", "en-de", "--test", "dev", "--format", "json")
    assert list(json.loads(result.stdout)["splits"]) == ["train", "test"]


@pytest.mark.parametrize("languages", ["english", "en-", "en-en"])
def test_bad_languages_are_an_input_error(folder, languages):
    assert isinstance(ablate_data(folder, "--languages", languages).exception, InputError)
