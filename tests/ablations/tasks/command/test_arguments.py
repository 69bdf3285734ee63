"""The program receives what the study says."""

import argparse
import ast
import json
import os
import sys

import click
import pytest
import typer

from ablations import InputError
from ablations.tasks.command.arguments import template
from ablations.tasks.command.options import Options
from tests.ablations.tasks.command.programs import first_id, losses, run
from tests.in_process import call
from tests.support import ablate, planned

SHOWS = (
    "import json, os, sys\n"
    "json.dump([sys.argv[2:], dict(os.environ)], open(os.environ['ABLATE_HERE'] + '/seen', 'w'))\n"
    "print('val_loss: 1')\n"
)


def words_for(source, value, style="flags", name="aug"):
    config = {"command": ["x"], "arguments": style, f"args.{name}": value}
    return template(config, Options([source]).named)[1:]


@pytest.mark.parametrize(
    ("declaration", "is_left_out"),
    [
        ("add('--aug', action='store_true')", True),
        ("add('--aug', action=argparse.BooleanOptionalAction, default=False)", True),
        ("add('--aug', action=argparse.BooleanOptionalAction, default=True)", False),
        ("add('--aug', action=argparse.BooleanOptionalAction)", False),
        ("add('--aug', type=bool, default=True)", False),
        ("add('--aug', type=bool, default=False)", True),
        ("add('--aug', type=int, default=1)", False),
        ("add('--aug', type=lambda x: x.lower() == 'true', default=True)", False),
        ("add('--aug', type=lambda x: x != 'False', default=True)", False),
        ("add('--aug', type=eval, default=True)", False),
        ("def yes(x): return x in ('y', 'True')\nadd('--aug', type=yes, default=True)", False),
        ("add('--no-aug', dest='aug', action='store_false')", False),
        (
            "add('--plain', dest='aug', action='store_false'); add('--aug', action='store_true')",
            False,
        ),
        (
            "add('--aug', action='store_true'); add('--no_aug', dest='aug', action='store_false')\n"
            "p.set_defaults(aug=True)",
            False,
        ),
    ],
)
@pytest.mark.parametrize("style", ["flags", "equals"])
def test_argparse_itself_reads_a_switch_as_the_study_has_it(declaration, is_left_out, style):
    source, parser = declaration.replace("add(", "p.add_argument("), argparse.ArgumentParser()
    exec(source, {"p": parser, "argparse": argparse})
    for value in (False, True):
        words = words_for(source, value, style)
        if style == "flags" or "type=" in source:
            assert bool(parser.parse_args(words).aug) is value, words
    assert (words_for(source, False) == []) == is_left_out


@pytest.mark.parametrize(
    "source",
    [
        "@click.command()\n@click.option('--aug/--plain', default=True)\ndef f(aug): return aug",
        "@click.command()\n@click.option('--aug', is_flag=True)\ndef f(aug): return aug",
        "@click.command()\n@click.option('--aug', default=True)\ndef f(aug): return aug",
        "f = typer.Typer()\n@f.command()\ndef g(aug: bool = True): return aug",
        "f = typer.Typer()\n@f.command()\n"
        "def g(aug: bool = typer.Option(True, '--aug/--plain')): return aug",
    ],
)
def test_click_and_typer_do(source):
    exec(source, names := {"click": click, "typer": typer})
    for value in (False, True):
        assert names["f"](words_for(source, value), standalone_mode=False) is value


@pytest.mark.parametrize(
    "source",
    [
        "",
        "p.add_argument('--aug', action='store_true', default=True)",
        "p.add_argument('--aug', action='store_true'); p.set_defaults(**config)",
        "p.add_argument('--aug', action='store_false')",
        "p.add_argument('--aug', type=parse, default=True)",
        "p.add_argument('--aug', default=True)",
    ],
)
def test_an_unknown_way_to_say_off_is_a_question(source):
    with pytest.raises(InputError, match=r"cannot tell how to turn the program's --aug off.*null"):
        words_for(source, False)
    assert words_for(source, None) == []


def test_false_is_spelled_for_fire_and_in_a_placeholder():
    assert words_for("def f(aug=True): ...\nfire.Fire(f)", False, "equals") == ["--aug=False"]
    option_of = Options(["p.add_argument('--aug', type=bool, default=True)"]).named
    config = {"command": ["x", "--aug", "{args.a}"], "arguments": "flags", "args.a": False}
    assert template(config, option_of) == ["x", "--aug", ""]


def test_the_question_names_its_line_and_comes_before_any_run(study, store):
    path = study(yaml="variants:\n  plain: {args.aug: false}\n")
    assert "study.yaml:5: " in call("run", path, "--store", store.root, code=2).stderr
    assert not (store.root / "runs").exists()


def test_numbers_arrive_as_typed_and_placeholders_are_filled(study, store, tmp_path):
    yaml = (
        "base:\n  args: {a: 1e-4, b: 1.10, c: 007, d: [0.50, 2024_01], e: {seed}}\n"
        "  args.f: '{here}/x {{seed}} ${seed}'\n  args.g: ['{folder}']\n"
    )
    table = run(study(SHOWS, yaml, seeds=[7]), store, "--set", "args.h=5E3")
    words, environment = json.loads((tmp_path / "seen").read_text())
    assert words == [
        *("--a", "1e-4", "--b", "1.10", "--c", "007", "--d", "0.50", "2024_01", "--e", "7"),
        *("--f", f"{tmp_path}/x {{seed}} ${{seed}}", "--g", environment["ABLATE_FOLDER"]),
        *("--h", "5E3"),
    ]
    assert table["command"].endswith("--set args.h=5E3")


def test_hydra_gets_numbers_and_the_seed_unquoted_and_paths_quoted(study, store, tmp_path):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    (folder := tmp_path / "it's, (é)").mkdir()
    yaml = "base: {args.a: 1.50, args.b: '{seed}', args.c: '{here}/data'}\n"
    run(study(SHOWS, yaml, folder, arguments="hydra"), store)
    words = json.loads((folder / "seen").read_text())[0]
    values = [x.value() for x in OverridesParser.create().parse_overrides(words)]
    assert values == [1.5, 1, f"{folder}/data"]


def test_a_spelling_changes_the_id_only_where_it_may_be_text(study, store):
    def ids(script, *spellings):
        return {first_id(study(script, f"base: {{args.x: {x}}}\n"), store) for x in spellings}

    assert len(ids("", "1e-4", "0.0001", "0.00010")) == 1
    assert len(ids("", "1.1", "1.10", "7", "007")) == 4
    assert len(ids("p.add_argument('--x', type=float)", "1.1", "1.10")) == 1
    assert len(ids("p.add_argument('--x', type=str)", "0.1", "0.10")) == 2
    versions = study("", "base: {args.x: 0.1}\nvariants: {new: {args.x: 0.10}}\n")
    with pytest.raises(InputError, match=r"0\.1 and 0\.10 are one number"):
        planned(versions, store)


def test_a_factor_multiplies_any_spelling(study, store):
    yaml = "base: {args.x: 1.50}\nvariants: {double: {args.x: {times: 2}}}\n"
    assert losses(study("import sys; print('val_loss:', sys.argv[-1])", yaml), store) == [1.5, 3]


def test_the_users_variables_stay_and_ours_do_not_reach_the_program_or_trackers(study, tmp_path):
    ours = ("MLFLOW", "OMP_", "MKL_", "OPENBLAS_NUM", "CUDA_DEVICE", "ABLATE", "PYTHONUNB")
    clean = [f"-u{name}" for name in os.environ if name.startswith(ours)]
    users = {"MKL_NUM_THREADS": "3", "PYTHONUNBUFFERED": "", "MLFLOW_ENABLE_ASYNC_LOGGING": "true"}
    prefix = ["env", *clean, *(f"{name}={x}" for name, x in users.items())]
    path = study(SHOWS, command=[sys.executable, "-S", "train.py", "{seed}"])
    ablate("run", path, "--workers", 1, prefix=prefix, cwd=tmp_path)
    seen = json.loads((tmp_path / "seen").read_text())[1]
    assert {name: x for name, x in seen.items() if name.startswith(ours)} == users | {
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ABLATE_SEED"), "1"),
        "ABLATE_HERE": str(tmp_path),
        "ABLATE_FOLDER": seen["ABLATE_FOLDER"],
    }


@pytest.mark.parametrize(
    "value", [False, None, 3, 1e-05, [1, "a", True], "wiki text", "12", "True", "(1, 2)", "'a'", ""]
)
def test_a_program_that_evaluates_literals_gets_the_value_and_its_type(value):
    [word] = words_for("", value, "python")
    try:
        received = ast.literal_eval(text := word.removeprefix("--aug="))
    except (SyntaxError, ValueError):
        received = text
    assert repr(received) == repr(value)


@pytest.mark.parametrize(
    ("default", "value", "text"), [("0.1", 0, "0.0"), ("12", 6.0, "6"), ("12", 6.5, "6.5")]
)
def test_a_number_gets_the_type_of_the_global_that_it_replaces(default, value, text):
    source = f"aug = {default}\nglobals()[key] = value"
    assert words_for(source, value, "python") == [f"--aug={text}"]
