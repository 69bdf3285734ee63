"""The tutorial and the README, followed as a reader would: every file, command and output."""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

from ablations.tracking.trackers import Trackers
from tests.in_process import call
from tests.support import ROOT

FILES = {"python": "train.py", "yaml": "rings.yaml"}
TESTED_ELSEWHERE = ("make demo", "make test", "ablate ui")


def output_of(line):
    command, _, file = line.partition(" > ")
    program, *arguments = shlex.split(command)
    if program == "python":
        return subprocess.check_output([sys.executable, *arguments], text=True)
    printed = call(*arguments).stdout
    if file:
        Path(file).write_text(printed)
    return printed


def follow(page, folder):
    """Returns how many outputs it has compared."""
    printed, compared = "", 0
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text()):
        if language in FILES:
            (folder / FILES[language]).write_text(block)
        elif language == "sh":
            lines = [x for x in block.splitlines() if not x.startswith(TESTED_ELSEWHERE)]
            with contextlib.chdir(folder):
                printed = "".join(map(output_of, lines))
        else:
            assert " ".join(block.split()) in " ".join(printed.split())
            compared += 1
    return compared


@mock.patch.object(Trackers, "sync")
def test_the_tutorial_and_the_readme_print_what_they_show(_, tmp_path):
    assert follow(ROOT / "docs" / "tutorial.md", tmp_path) == 5
    assert "after its results were seen" in call("table", "rings", cwd=tmp_path).stdout
    assert follow(ROOT / "README.md", tmp_path) == 1
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    assert "Average" in (tmp_path / "table.tex").read_text()
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True)


def test_the_readme_stays_short():
    assert len((ROOT / "README.md").read_text().splitlines()) <= 130
