"""Secrets stay out of what is shared."""

import re
import zipfile

import pytest

from ablations.redaction import Secrets, hidden
from ablations.study.document import parse_document
from tests.ablations.tasks.command.programs import losses
from tests.in_process import call
from tests.support import table_json

SCRIPT = """
import os, sys, private
HF_TOKEN = "HUSH-in-the-script"
label_key = "label_ids"
print(sys.argv, os.environ["MY_SECRET"])
assert "HUSH-crash" not in sys.argv, (sys.argv, os.environ["MY_SECRET"])
print("val_loss:", len(sys.argv[-1]) + int(sys.argv[1]))
"""
STUDY = """
base:
  args.db: postgresql://me:HUSH-uri@host/x
  args.zz_api_key: HUSH-argument   # mine
vary:
  args.zz_api_key: [HUSH-crash, 'HUSH other']
"""


@pytest.mark.parametrize(
    "last_words",
    [
        "str({'api_key': 'Hush' + '1a' * 9})",
        "'with ' + os.environ['MY_API_KEY'] + ' ' + 'x' * 280",
        "'git+https://ghp_' + '1a' * 18 + '@example.com/a'",
        "'Authorization: Bearer ' + '1a' * 18",
    ],
)
def test_the_cause_of_a_failure_holds_no_part_of_a_secret(study, store, last_words):
    path = study(f"import os, sys; sys.exit({last_words})")
    done = call("run", path, "--store", store.root, code=1, env={"MY_API_KEY": "1a" * 20})
    assert "exited with code 1" in done.stdout and "1a1a1a" not in done.stdout + done.stderr


def test_no_secret_reaches_a_table_a_report_an_export_or_the_trackers(study, store, tmp_path):
    (tmp_path / "private.py").write_text("x = 'HUSH-imported'")
    command = "env WANDB_API_KEY=HUSH-variable python train.py {seed} --password HUSH-word"
    path, environment = study(SCRIPT, STUDY, command=command, seeds=2), {"MY_SECRET": "HUSH-env"}
    given = [path, "--store", store.root, "--set", "args.a_token=HUSH-flag"]
    options = {"env": environment, "cwd": tmp_path}
    shown = [call("run", *given, "--details", code=1, **options).stdout]
    assert losses(*given[:1], store, *given[3:], code=1, **options)[:2] == [14, 15]
    for flags in (["methods"], ["status"], *(["table", f"--format={x}"] for x in ("json", "csv"))):
        shown.append(call(flags[0], *given[:3], *flags[1:], **options).stdout)
    call("report", *given[:3], **options)
    said = call("export", *given[:3], "-o", "e.zip", "--with-output", **options).stderr
    assert "yours: study.yaml, train.py." in said and "also needs: private.py" in said
    with zipfile.ZipFile(tmp_path / "e.zip") as archive:
        exported = {name: archive.read(name) for name in archive.namelist()}
    files = [
        tmp_path / "report.html",
        *store.root.glob("*.db"),
        *store.root.glob("artifacts/**/*.*"),
    ]
    everything = {**exported, **{x: x.read_bytes() for x in files}, "": str(shown).encode()}
    assert len(files) > 5 and any(name.endswith("output.txt") for name in exported)
    assert [name for name, content in everything.items() if b"HUSH" in content] == []
    assert b'label_key = "label_ids"' in exported["study/train.py"]
    assert parse_document(exported["study/study.yaml"].decode(), "").value["seeds"] == 2

    assert "private.py" in call("import", "e.zip", "--store", "theirs", cwd=tmp_path).stderr
    theirs = table_json("table", "study", "--store", "theirs", cwd=tmp_path)
    assert [x["metrics"]["val_loss"]["mean"] for x in theirs["rows"]] == [14.5, None, 11.5]


def test_imports_and_output_are_exported_only_on_request(study, store, tmp_path):
    (tmp_path / "helper.py").touch()
    (tmp_path / "config.yaml").touch()
    path = study("import helper; print('val_loss: 1')", base={"args.config": "config.yaml"})
    call("run", path, "--store", store.root)

    def exported(*flags):
        call("export", path, "--store", store.root, "-o", tmp_path / "e.zip", *flags)
        names = zipfile.ZipFile(tmp_path / "e.zip").namelist()
        return {x.rpartition("/")[2] for x in names if not x.endswith(".json")}

    named = {"study.yaml", "train.py", "config.yaml"}
    assert exported() == named
    assert exported("--with-imports", "--with-output") == named | {"helper.py", "output.txt"}


@pytest.mark.parametrize(
    "value",
    [{"args.d_key": 64}, {"args.cls_token": True}, {"command": ["x", "--use-token", "--y"]}],
)
def test_sizes_and_switches_are_no_secrets(value):
    assert hidden("", value) == value
    text = "base: {args.d_key: 64, args.cls_token: true}\n"
    assert Secrets(value.items()).hide_in_study(text) == text


@pytest.mark.parametrize(
    ("line", "is_code"),
    [
        ("python train.py --hf-token HUSH_abcdef --lr 1", False),
        ("password: HUSH2", False),
        ('p.add_argument("--api-key", type=str, default="HUSH-abcdef")', True),
        ('api_key: str = "HUSH-abcdef"', True),
        ('os.environ.setdefault("HF_TOKEN", "HUSH_abcdef")', True),
    ],
)
def test_the_usual_ways_to_write_a_secret_in_a_file(line, is_code):
    assert Secrets([]).hide_in_file(line, is_code) == re.sub(r"HUSH[\w-]*", "***", line)


def test_a_secret_in_json_and_in_the_datas_version(study, store):
    base = {"args.cfg": '{"api_key": "HUSH-json"}', "data.version": "postgres://u:HUSH@db/x"}
    path = study("print('val_loss: 1')", base=base)
    assert "HUSH" not in str(table_json("run", path, "--store", store.root))
    assert not any(b"HUSH" in x.read_bytes() for x in store.root.glob("*.db"))
