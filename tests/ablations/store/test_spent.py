from ablations.store.folders import RunFolder, RunRecord, Trained
from ablations.store.spent import seconds_by_training


def test_a_training_counts_once_and_each_of_its_scorings_too(tmp_path):
    def run(training, name, trains, scores):
        folder = RunFolder(tmp_path / training / name)
        folder.path.mkdir(parents=True)
        folder.training.finish(Trained(status="finished", steps=1, seconds=trains))
        folder.finish(RunRecord(status="finished", steps=1, seconds=trains + scores))
        return folder

    beam, greedy, other = run("a", "beam", 100, 30), run("a", "greedy", 100, 4), run("b", "x", 7, 1)
    unfinished = RunFolder(tmp_path / "c" / "x")
    assert seconds_by_training([beam, greedy, other, beam, unfinished]) == [134, 8]
    assert seconds_by_training([greedy]) == [104]
