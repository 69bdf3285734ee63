import json
import shutil

from tests.support import ROOT, ablate, table_json

TOY = """
import random
import sys
from ablations.records.plan import PlannedMetric, Setup
from ablations.store.folders import Trained
from ablations.tasks.contract import Evaluation, Task

class Darts(Task):
    def resolve(self, settings):
        return {"throw.skill": 0} | settings

    def set_up(self, config, cache):
        ids = {"training_identity": config, "evaluation_identity": {}}
        return Setup(task=self.name, config=config, data_label="a board", **ids)

    def metrics(self, setup):
        return [PlannedMetric(name="points", label="points", goal="max")]

    def train(self, runs, folders):
        for work, folder in zip(runs, folders):
            points = work.setup.config["throw.skill"] + random.Random(work.run.id).random()
            (folder.path / "points").write_text(str(points))
        return [Trained(status="finished", steps=1, seconds=0) for _ in runs]

    def evaluate(self, run, folder):
        assert "torch" not in sys.modules
        return {"valid": Evaluation({"points": float((folder.path / "points").read_text())})}
"""


def test_a_task_with_no_lightning_is_a_folder_and_a_line(tmp_path):
    tasks = shutil.copytree(ROOT / "ablations", tmp_path / "ablations") / "tasks"
    (tasks / "darts").mkdir()
    (tasks / "darts" / "__init__.py").write_text(TOY)
    table, line = tasks / "__init__.py", '    "darts": "ablations.tasks.darts:Darts",\n'
    table.write_text(table.read_text().replace('    "module": ', line + '    "module": '))
    study = {"task": "darts", "variants": {"skilled": {"throw.skill": 9}}}
    (tmp_path / "study.yaml").write_text(json.dumps(study))

    here = {"command": ablate, "cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path)}}
    assert table_json("plan", "study.yaml", **here)["runs_to_do"] == 6
    rows = table_json("run", "study.yaml", **here)["rows"]
    assert rows[1]["metrics"]["points"]["verdict"] == "better"
