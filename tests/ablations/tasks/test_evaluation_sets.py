"""Benchmarks and groups of our own models, and a module's benchmarks and predictions."""

import json
import zipfile
from unittest import mock

import numpy as np
import pytest
import sacrebleu
from sklearn import metrics

from ablations.planning.repairs import defects
from ablations.planning.results import read_results
from ablations.planning.runs import FLATTERED
from ablations.planning.staleness import with_staleness
from ablations.records.results import GROUPS
from ablations.store.archive.writer import Extras, pack
from ablations.tracking.trackers import Trackers
from lightning_modules.data.config import DataConfig, TextConfig
from lightning_modules.data.corpus import prepare_benchmark
from lightning_modules.data.demo import demo_splits
from lightning_modules.data.text_corpus import prepare_text
from lightning_modules.errors import InputError
from tests.ablations.tasks import test_language_model as language
from tests.in_process import call
from tests.support import planned, stored_results, train_here, write_small_corpus, write_study

PAIRS = demo_splits()["test"][20:26]
EN_DE = DataConfig(languages=("en", "de"))


def write_sgml(folder, name, documents="aabbbc"):
    for side, label in enumerate(("src.en", "ref.de")):
        lines = (
            f'<doc docid="{document}"><seg id="{n}">{pair[side]}</seg></doc>'
            for n, (document, pair) in enumerate(zip(documents, PAIRS, strict=True))
        )
        (folder / f"{name}-{label}.sgm").write_text("\n".join(lines), encoding="utf-8")


def write_table(path, pairs=PAIRS):
    path.write_text("".join(f"{de}\t{en}\n" for en, de in [("en", "de"), *pairs]), encoding="utf-8")


def test_a_translators_benchmarks_train_nothing_and_keep_their_documents(tmp_path, store):
    write_small_corpus(tmp_path / "corpus")
    (tmp_path / "more").mkdir()
    write_sgml(tmp_path / "more", "newstest2014")
    write_sgml(tmp_path / "more", "newstest2015", "aaaaaa")
    write_table(tmp_path / "more" / "own.tsv")
    data = {"path": "corpus", "languages": "en-de"}
    before = train_here(write_study(tmp_path, data=data), store).rows[0].runs[0]
    written = store.folder(before).training.weights.stat().st_mtime_ns
    benchmarks = {"news": "more/newstest2014", "passkey": "more/own.tsv"}
    plan = train_here(write_study(tmp_path, data=data, benchmarks=benchmarks), store)
    assert plan.rows[0].runs[0].training_id == before.training_id
    assert store.folder(before).training.weights.stat().st_mtime_ns == written

    results = read_results(store, plan)
    news, own = (results.benchmarks[name].rows[0].runs[0] for name in benchmarks)
    references = [pair[1] for pair in PAIRS]
    assert results.benchmarks["passkey"].references() == references
    assert news.metrics["chrf"] == pytest.approx(
        sacrebleu.corpus_chrf(news.outputs(), [references]).score
    )
    assert news.metrics["perplexity"] == own.metrics["perplexity"]
    assert news.counts()[GROUPS].ravel().tolist() == [0, 0, 1, 1, 1, 2]
    assert GROUPS not in own.counts()

    pack(store, plan, tmp_path / "out.zip", Extras())
    assert str(tmp_path) not in zipfile.ZipFile(tmp_path / "out.zip").read("export.json").decode()
    assert not with_staleness(store, plan).warnings
    write_table(tmp_path / "more" / "own.tsv", PAIRS[1:])
    assert "Out of date: the benchmark 'passkey' changed" in with_staleness(store, plan).warnings[0]
    (tmp_path / "more" / "own.tsv").unlink()
    with pytest.raises(
        InputError, match=r"study.yaml:1: the benchmark 'passkey': there is no .*own"
    ):
        planned(tmp_path / "study.yaml", store)


def test_a_folder_must_say_which_set_is_the_benchmark(tmp_path):
    corpus = write_small_corpus(tmp_path / "corpus")
    assert prepare_benchmark("x", corpus, EN_DE, tmp_path).pairs("x") == demo_splits()["test"][:12]
    write_sgml(tmp_path, "newstest2014")
    write_sgml(tmp_path, "newsdev2014")
    with pytest.raises(InputError, match=r"holds newsdev2014, newstest2014\. Name one"):
        prepare_benchmark("x", tmp_path, EN_DE, tmp_path / ".cache")


@pytest.mark.parametrize("documents", [False, True])
def test_only_runs_on_documents_are_scored_again(tmp_path, store, documents):
    corpus = write_small_corpus(tmp_path / "corpus")
    for path in corpus.glob("test.*"):
        path.unlink()
    write_sgml(corpus, "test", "aabbbc" if documents else "abcdef")
    with mock.patch("ablations.tasks.translation.task.TranslationTask.revision", 4):
        plan = train_here(
            write_study(tmp_path, data={"path": "corpus", "languages": "en-de"}), store
        )
    assert [x.remedy for x in defects(store, plan)] == (["scored"] if documents else [])


def write_documents(path, count, lines):
    texts = [" ".join(f"{n:03}" for _ in range(10)) + "\n" for n in range(count)]
    path.write_text("".join(json.dumps({"text": text * lines}) + "\n" for text in texts))


@pytest.mark.parametrize(("count", "held_out"), [(19, False), (20, False), (600, True)])
def test_segments_are_grouped_by_their_document(tmp_path, count, held_out):
    (tmp_path / "text").mkdir()
    for split in ["train"] if held_out else ["train", "valid"]:
        write_documents(tmp_path / "text" / f"{split}.jsonl", count, 12)
    corpus = prepare_text(TextConfig(path=str(tmp_path / "text")), tmp_path / "cache")
    numbers = [int(x.split()[len(x.split()) // 2]) for x in corpus.stretches("valid")]
    expected = [n - numbers[0] for n in numbers] if count >= 20 else None
    assert corpus.groups.get("valid") == expected


def test_a_language_models_benchmark_is_scored_as_its_test_split_would_be(tmp_path, store):
    write_documents(tmp_path / "news.jsonl", 20, 8)
    before = planned(language.write_study(tmp_path), store).rows[0].runs[0]
    benchmarks = {"same": "text/test.txt", "news": "news.jsonl"}
    plan = train_here(language.write_study(tmp_path, benchmarks=benchmarks, split="test"), store)
    assert plan.rows[0].runs[0].training_id == before.training_id
    results = read_results(store, plan)
    same, news = results.benchmarks.values()
    assert [x.name for x in same.metrics] == ["bits_per_byte", "perplexity"]
    scores = [x.rows[0].runs[0].metrics["bits_per_byte"] for x in (results, same, news)]
    assert scores[0] == scores[1] != scores[2]
    counts = news.rows[0].runs[0].counts()
    assert len(np.unique(counts[GROUPS])) == 20 and len(counts[GROUPS]) == len(
        counts["bits_per_byte"]
    )


MODULE = """
import torch, pytorch_lightning as pl
from torch.utils.data import DataLoader

class Own(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
    def training_step(self, batch):
        return self.weight.sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)
    def train_dataloader(self):
        return DataLoader(range(4), batch_size=2)
    def val_dataloader(self):
        return DataLoader(range(12), batch_size=5, shuffle=True)
    def test_dataloader(self):
        return [DataLoader(range(n), batch_size=5) for n in (8, 10)]
    def validation_step(self, x):
        guess = x % (3 if self.current_epoch else 2)
        groups = [f"speaker {n // 4}" for n in x.tolist()]
        return {"label": (x % 2).float(), "prediction": guess, "example": x, "group": groups}
    def test_step(self, x, batch_idx, dataloader_idx):
        if dataloader_idx:
            self.log("piqa/accuracy", (x > 2).float().mean(), batch_size=len(x))
            return {"piqa/accuracy": x > 2, "piqa/group": x // 5}
        return {"arc/label": ["007"] * len(x), "arc/prediction": ["7" if n else "007" for n in x]}
"""


@pytest.mark.parametrize(("keep", "modulus"), [("last", 3), ("best", 2)])
def test_a_module_gives_predictions_and_benchmarks_from_its_steps(tmp_path, keep, modulus):
    (tmp_path / "own.py").write_text(MODULE)

    def run(names, benchmarks):
        study = {"module": "./own.py:Own", "metrics": dict.fromkeys(names, "max"), "seeds": 1}
        study |= {"benchmarks": benchmarks, "base": {"train.epochs": 2, "train.keep": keep}}
        (tmp_path / "own.yaml").write_text(json.dumps(study | {"split": "valid"}))
        with mock.patch.object(Trackers, "sync"):
            return call("run", "own.yaml", cwd=tmp_path).stderr

    assert "never logs" not in run(["accuracy"], ["arc"])
    assert "1 to score." in run(["accuracy", "f1_macro"], ["arc", "piqa"])
    results, x = stored_results(tmp_path), np.arange(12)
    valid, arc, piqa = (own.rows[0].runs[0] for own in (results, *results.benchmarks.values()))
    expected = metrics.f1_score(x % 2, x % modulus, average="macro")
    assert valid.metrics["f1_macro"] == pytest.approx(expected)
    assert results.warnings == ([FLATTERED] if keep == "best" else [])
    assert np.bincount(valid.counts()[GROUPS].ravel().astype(int)).tolist() == [4] * 3
    assert (arc.metrics["accuracy"], piqa.metrics["accuracy"]) == pytest.approx((1 / 8, 0.7))
    assert piqa.counts()[GROUPS].ravel().tolist() == [0] * 5 + [1] * 5
    assert "speaker" not in next(tmp_path.glob("mlruns/runs/*/scores.json")).read_text()
