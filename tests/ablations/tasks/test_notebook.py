"""A scikit-learn function in a real Jupyter kernel, with real workers and trackers."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support import ROOT, local_client, logged_runs

SET_UP, STUDY = (ROOT / "examples" / "features.py").read_text().split("\n\n\nresult = ")
STUDY = "result = " + STUDY.replace("print(result)", "result")
BY_HAND = """
for row in result.to_dict()["rows"]:
    for run in row["runs"]:
        expected = train(run["seed"], row["changes"].get("args.without"))
        assert run["metrics"]["log_loss"] == expected["log_loss"]
"""


@pytest.mark.slow
def test_a_notebook_shows_progress_the_table_and_a_plot(tmp_path):
    edited = SET_UP.replace("Classifier(50", "Classifier(5")
    shorter = STUDY.replace('"seeds": 5', '"seeds": 1')
    cells = [SET_UP, STUDY, "result.plot()", BY_HAND, SET_UP, STUDY, edited, shorter, BY_HAND]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    client, updates = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}), []
    client._update_display_id = lambda _, message: updates.append(message["content"]["data"])
    client.execute()

    def said(cell):
        return "".join(x.get("text", "") for x in notebook.cells[cell].outputs)

    assert "20 to train" in said(1) and "all are trained" in said(5) and "4 to train" in said(7)
    assert "[1/20]" not in said(1) and any("<progress" in x.get("text/html", "") for x in updates)
    table = notebook.cells[1].outputs[-1]["data"]["text/html"]
    assert "<table" in table and "without worst" in table and "worse" in table
    assert "image/png" in notebook.cells[2].outputs[0]["data"]
    assert logged_runs(local_client(tmp_path / "mlruns"), "study (train)")
