import os
import shutil

import pytest

from ablations.store.migrations import ADDED_KEYS
from ablations.tasks.lightning.model_settings import flat, identity
from lightning_modules.models.config import ModelConfig
from lightning_modules.training.config import TrainConfig
from lightning_modules.translation.config import TranslatorConfig, usual_bleu_tokenizer
from tests.support import (
    HAS_MUON,
    NEWEST_OPTIMIZER,
    ROOT,
    planned,
    same_weights,
    train_here,
    weights_of,
    write_small_corpus,
    write_study,
)

PINNED_IDS = [("2cfc496ff684c432", "a78c607979713a6e"), ("251c901bd3ad57a1", "d03b621e022680c9")]
PINNED_LOSSES = [
    [6.7405, 6.209, 5.538, 5.1726, 4.6789, 4.7573],
    [6.771, 6.1474, 5.53, 5.1979, 4.6571, 4.77],
]
CHANGES = {
    "model.architecture": "conv",
    "model.layers": 2,
    "model.d_model": 8,
    "model.d_ff": 8,
    "model.heads": 4,
    "model.d_k": 3,
    "model.d_v": 3,
    "model.positions": "none",
    "model.max_positions": 3,
    "model.attention": "additive",
    "model.scaled": False,
    "model.window": 2,
    "model.norm": "post",
    "model.residual": False,
    "model.dropout": 0.2,
    "model.tie_embeddings": False,
    "model.encoder_layers": 2,
    "model.decoder_layers": 2,
    "model.feed_forward": "swiglu",
    "model.kv_heads": 1,
    "model.qk_norm": True,
    "model.self_attention": f"{ROOT}/examples/blocks.py:Pooling",
    "model.norm_type": "rms",
    "model.bias": False,
    "model.attention_dropout": 0.1,
    "train.optimizer": NEWEST_OPTIMIZER,
    "train.weight_decay": 0.1,
    "train.betas": [0.5, 0.9],
    "train.eps": 0.001,
    "train.clip_norm": 0.1,
    "train.steps": 7,
    "train.batch_tokens": 100,
    "train.micro_batch_tokens": 60,
    "train.lr": 0.001,
    "train.lr_scale": 2,
    "train.warmup": 2,
    "train.schedule": "paper",
    "train.label_smoothing": 0,
    "train.precision": "bf16",
    "train.average_last": 3,
    "train.average_every": 2,
    "tokenizer.vocab_size": 320,
    "data.max_length": 9,
}


@pytest.fixture
def corpus(tmp_path):
    return write_small_corpus(tmp_path / "corpus")


def first_run(path, store, **overrides):
    return planned(path, store, **overrides).rows[0].runs[0]


def test_every_key_changes_the_training_id_and_the_computation(tmp_path, store, corpus):
    keys = {f"model.{key}" for key in ModelConfig.model_fields if key != "options"}
    assert keys | {f"train.{key}" for key in TrainConfig.model_fields} <= set(CHANGES)
    base = {"model.positions": "learned", "train.average_last": 2}
    variants = {key: {key: value} for key, value in CHANGES.items()}
    plan = train_here(write_study(tmp_path, base, variants=variants), store, data=corpus)
    runs = [row.runs[0] for row in plan.rows]
    assert len({run.training_id for run in runs}) == len(CHANGES) + 1
    perplexities = {
        store.folder(run).record().splits["valid"].metrics["perplexity"] for run in runs
    }
    assert len(perplexities) == len(runs) - (not HAS_MUON)  # AdamW with no decay is Adam


def test_decode_keys_and_a_new_test_set_retrain_nothing(tmp_path, store, corpus):
    [base] = train_here(write_study(tmp_path), store, data=corpus).rows
    weights = store.folder(base.runs[0]).training.weights
    stamp = weights.stat().st_mtime_ns
    changes = {"beam": 1, "alpha": 0, "extra_length": 1, "bleu_tokenizer": "char"}
    variants = {key: {f"decode.{key}": value} for key, value in changes.items()}
    for language in ("en", "de"):
        (corpus / f"test.{language}").write_text("new\n")
    plan = train_here(write_study(tmp_path, variants=variants), store, data=corpus)
    runs = [base.runs[0], *(row.runs[0] for row in plan.rows)]
    assert len({run.id for run in runs}) == 6 and len({run.training_id for run in runs}) == 1
    assert weights.stat().st_mtime_ns == stamp


def test_ids_hash_meanings_and_contents_but_no_paths_or_names(tmp_path, store, corpus):
    run = first_run(write_study(tmp_path, {"model.dropout": 0}), store, data=corpus)
    spelled_out = {
        "model.dropout": 0.0,
        "model.d_k": 8,
        "model.scaled": True,
        "train.lr": 0.108253175473,
    }
    copy = shutil.copytree(corpus, tmp_path / "elsewhere")
    (copy / "train.en").write_bytes(
        b"\xef\xbb\xbf" + (corpus / "train.en").read_bytes().replace(b"\n", b" \r\n")
    )
    assert first_run(write_study(tmp_path, spelled_out, name="other"), store, data=copy) == run

    stat = (corpus / "train.en").stat()
    (corpus / "train.en").write_text((corpus / "train.en").read_text().replace("dog", "hog", 1))
    os.utime(corpus / "train.en", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert first_run(tmp_path / "study.yaml", store, data=corpus).training_id != run.training_id


def test_editing_a_plugin_changes_only_its_rows(tmp_path, store):
    for name in ("parts.yaml", "rotary.py", "alibi.py", "cosine.py"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    before = planned(ROOT / "examples" / "parts.yaml", store)
    (tmp_path / "alibi.py").write_text((tmp_path / "alibi.py").read_text().replace("-8", "-4"))
    after = planned(tmp_path / "parts.yaml", store)
    assert [x.name for x, y in zip(before.rows, after.rows, strict=True) if x.runs != y.runs] == [
        "ALiBi"
    ]


def test_a_key_added_later_stays_out_of_the_id_at_its_old_value(tmp_path, store):
    old = {"model.kv_heads": 2, "model.encoder_layers": 1, "model.decoder_layers": 1}
    old |= ADDED_KEYS["translation"]
    [row] = planned(write_study(tmp_path, old), store).rows
    assert not old.keys() & row.setup.training_identity.keys()
    assert not old.keys() & row.setup.evaluation_identity.keys()
    assert row.runs[0] == first_run(write_study(tmp_path, {"decode.min_length": 0}), store)


def test_ids_and_first_losses_are_pinned(tmp_path, store):
    """If this fails, stored runs are orphaned or wrong: see ADDED_KEYS and MATHS_VERSION."""
    variants = {"additive": {"model.attention": "additive"}}
    study = write_study(tmp_path, {"decode.min_length": 0}, variants=variants)
    runs = [row.runs[0] for row in train_here(study, store).rows]
    assert [(run.training_id, run.id) for run in runs] == PINNED_IDS
    losses = [
        [point["train_loss"] for point in store.folder(run).training.history()] for run in runs
    ]
    assert losses == [pytest.approx(pinned, rel=1e-3) for pinned in PINNED_LOSSES]


def test_a_run_is_a_function_of_its_seed(tmp_path, store, corpus):
    from ablations.store.store import Store

    study, other = write_study(tmp_path, seeds=2), Store(tmp_path / "other")
    first, second = train_here(study, store, data=corpus).rows[0].runs
    [again] = train_here(study, other, data=corpus, seeds=[2]).rows[0].runs
    assert same_weights(weights_of(store, second), weights_of(other, again))
    assert not same_weights(weights_of(store, first), weights_of(store, second))


def test_a_key_of_a_new_section_is_hashed():
    config = flat(TranslatorConfig()) | {"optimizer.beta": 0.9}
    assert identity(config, {}, set())["optimizer.beta"] == 0.9


@pytest.mark.parametrize(
    ("language", "tokenizer"),
    [("zho", "zh"), ("zho_Hans", "zh"), ("Chinese", "zh"), ("cmn", "zh"), ("yue_Hant", "zh"),
     ("jpn", "ja-mecab"), ("kor_Hang", "ko-mecab"), ("deu", "13a"), ("target", "13a")],
)  # fmt: skip
def test_bleu_gets_the_tokenizer_of_the_language_however_it_is_spelled(language, tokenizer):
    assert usual_bleu_tokenizer(language) == tokenizer
