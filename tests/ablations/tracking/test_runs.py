import json
import shlex
import shutil

import pandas as pd
import pytest

from ablations import InputError
from ablations.store.store import Store
from ablations.tracking.trackers import Servers, Trackers
from tests.ablations.tracking.seen import artifact, by_name, load_model
from tests.in_process import call
from tests.support import local_client, runs_of

NAME, NOTE = "one `head` / seed 2", "mlflow.note.content"


def lines(path):
    return path.read_text().splitlines()


def synced(project, *more_plans):
    store = Store(project / "mlruns")
    trackers = Trackers(store, Servers(), pytest.fail)
    for plan in (*store.plans(), *more_plans):
        trackers.sync(plan)
    return local_client(store.root)


@pytest.fixture
def translated(finished):
    """The validation sources, and what the run `NAME` made of them."""
    folder, table = finished
    outputs = folder / "mlruns" / runs_of(table)[-1]["folder"] / "valid.txt"
    return lines(folder / "corpus" / "valid.en"), lines(outputs)


def test_a_run_says_what_it_is_and_shows_its_outputs(finished, translated):
    folder, table = finished
    client = local_client(folder / "mlruns")
    run, ours = by_name(client, table["title"])[NAME], runs_of(table)[-1]
    assert "The variant `` one `head` `` changes ` model.heads=1 `" in run.data.tags[NOTE]
    assert str(folder / "mlruns" / "runs" / ours["training_id"]) in run.data.tags[NOTE]
    assert run.data.tags["mlflow.source.name"] == str(folder / "study.yaml")
    assert [x.dataset.name for x in run.inputs.dataset_inputs] == ["corpus en-de"]
    config = json.loads(artifact(client, run, "config.json"))
    assert (config["model.heads"], config["seed"]) == (1, 2)
    blocks = artifact(client, run, "valid-with-references.txt").split("\n\n")
    shown = [[line[11:] for line in block.splitlines()[1:]] for block in blocks]
    sources, outputs = translated
    references = lines(folder / "corpus" / "valid.de")
    assert shown == list(map(list, zip(sources, references, outputs, strict=True)))


def test_either_id_translates_as_does_the_command_in_the_description(finished, translated):
    folder, table = finished
    run = by_name(local_client(folder / "mlruns"), table["title"])[NAME]
    described = run.data.tags[NOTE].partition("` ablate ")[2].partition(" `")[0]
    for arguments in (
        shlex.split(described.replace("< sentences.txt", "")),
        ["translate", run.info.run_id],
        ["translate", run.info.run_id[:8].upper()],
    ):
        done = call(*arguments, input="\n".join(translated[0]), cwd=folder)
        assert done.stdout.splitlines() == translated[1]


def test_the_model_predicts_after_a_move_and_the_weights_exist_once(finished, project, translated):
    client, (sources, outputs) = synced(project), translated
    run = by_name(client, finished[1]["title"])[NAME]
    model = load_model(client, run)
    assert model.model_config["store"] == str(project / "mlruns")
    assert model.predict(sources) == model.predict(pd.DataFrame({"text": sources})) == outputs
    assert model.predict(sources[0]) == outputs[:1] and model.predict([]) == []
    for wrong in ([1], [["a", "b"]], {"a": "b"}):
        with pytest.raises(InputError, match="a list of strings"):
            model.predict(wrong)
    assert len(list(project.rglob("*.pt"))) == 4

    call("rm", "study", "--weights", "--yes", cwd=project)
    with pytest.raises(InputError, match="was removed"):
        load_model(client, run)
    assert "load_model" not in by_name(synced(project), finished[1]["title"])[NAME].data.tags[NOTE]
    call("rm", "study", "--yes", cwd=project)
    assert not list(project.rglob("MLmodel"))


def test_an_edited_description_is_kept_and_ours_follow_the_store(finished, project):
    title, client = finished[1]["title"], local_client(project / "mlruns")
    client.set_tag(by_name(client, title)[NAME].info.run_id, NOTE, "My best run.")
    notes = {name: run.data.tags[NOTE] for name, run in by_name(synced(project), title).items()}
    assert notes.pop(NAME) == "My best run."
    assert len(notes) == 3 and all(str(project) in note for note in notes.values())


def test_two_studies_that_share_their_runs_both_show_them(project):
    twin = Store(project / "mlruns").plans()[0].model_copy(update={"title": "twin"})
    shutil.rmtree(project / "mlruns" / "cache")  # so there are no references to show
    runs = by_name(client := synced(project, twin), "twin")
    assert len(runs) == 4
    files = {x.path for x in client.list_artifacts(runs[NAME].info.run_id)}
    assert files == {"config.json", "valid.txt", "test.txt"}
