"""Beam 4 on Multi30k's validation set: our search against CTranslate2, with the same weights."""

import importlib.util
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ablations.store.store import Store
from ablations.tasks.translation.inputs import corpus_of
from ablations.workflows.finished_runs import load_run
from benchmarks.harness import Bench, Tick, ablate, heading, race, ratios, row, spread
from lightning_modules.metrics import TextScorer, bleu
from lightning_modules.models.positions import sinusoids
from lightning_modules.training.allocator import keep_freed_memory
from lightning_modules.translation.search import search

Decode = Callable[[], list[list[int]]]


def export(model: Any, pieces: list[str], folder: Path) -> None:
    from ctranslate2.specs import TransformerSpec

    def linear(spec: Any, *layers: Any) -> None:
        spec.weight = torch.cat([layer.weight for layer in layers]).detach()
        spec.bias = torch.cat([layer.bias for layer in layers]).detach()

    def norm(spec: Any, layer: Any) -> None:
        spec.gamma, spec.beta = layer.weight.detach(), layer.bias.detach()

    weight = model.output_weight.detach()
    spec = TransformerSpec.from_config(len(model.encoder), model.encoder[0].self_attention.heads)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = weight
    spec.decoder.projection.weight = weight
    for stack, layers, last in (
        (spec.encoder, model.encoder, model.encoder_norm),
        (spec.decoder, model.decoder, model.decoder_norm),
    ):
        stack.position_encodings.encodings = sinusoids(torch.arange(512), weight.shape[1])
        norm(stack.layer_norm, last)
        for theirs, layer in zip(stack.layer, layers, strict=True):
            own = layer.self_attention
            linear(theirs.self_attention.linear[0], own.query, own.key, own.value)
            linear(theirs.self_attention.linear[1], own.output)
            norm(theirs.self_attention.layer_norm, layer.around_self.norm)
            if stack is spec.decoder:
                cross = layer.cross_attention
                linear(theirs.attention.linear[0], cross.query)
                linear(theirs.attention.linear[1], cross.key, cross.value)
                linear(theirs.attention.linear[2], cross.output)
                norm(theirs.attention.layer_norm, layer.around_cross.norm)
            linear(theirs.ffn.linear_0, layer.feed_forward.expand)
            linear(theirs.ffn.linear_1, layer.feed_forward.contract)
            norm(theirs.ffn.layer_norm, layer.around_feed_forward.norm)
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
    spec.config.add_source_eos, spec.config.layer_norm_epsilon = True, 1e-5
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def decoder(store: Store, run_id: str, exported: Path | None, batch: int) -> Decode:
    """Ours, unless a model exported for CTranslate2 is given."""
    run = load_run(store, run_id)
    sources = run.tokenizer.encode([x for x, _ in corpus_of(run.setup, store.cache).pairs("valid")])
    if exported is None:
        keep_freed_memory()
        return lambda: search(run.model, sources, run.config.decode)
    import ctranslate2

    translator = ctranslate2.Translator(str(exported), compute_type="float32", intra_threads=1)
    ids = {piece: n for n, piece in enumerate(run.tokenizer.pieces(range(len(run.tokenizer))))}
    spelled = [run.tokenizer.pieces(source) for source in sources]
    options = {"beam_size": 4, "length_penalty": 0.6, "max_decoding_length": 100}
    return lambda: [
        [ids[piece] for piece in result.hypotheses[0]]
        for result in translator.translate_batch(spelled, max_batch_size=batch, **options)
    ]


def keep_decoding(tick: Tick, *arguments: Any) -> None:
    decode = decoder(*arguments)
    while decode():
        tick()


def run(bench: Bench) -> None:
    if not importlib.util.find_spec("ctranslate2"):
        print("Not run: CTranslate2 is not installed.")
        return
    store = Store(bench.kept_store) if bench.kept_store else bench.store
    (study := bench.scratch / "decoding.yaml").write_text("{scale: quick, seeds: 1}")
    data = ["--data", bench.data] if bench.data else []
    table = json.loads(ablate("run", study, *data, "--store", store.root, "--format", "json")[1])
    run_id = table["rows"][0]["runs"][0]["id"]
    trained = load_run(store, run_id)
    (exported := bench.scratch / "exported").mkdir()
    export(trained.model, trained.tokenizer.pieces(range(len(trained.tokenizer))), exported)

    def trial(batch: int) -> float:
        decode, started = decoder(store, run_id, exported, batch), time.perf_counter()
        decode()
        return time.perf_counter() - started

    batch = min((16, 32, 64, 128, 256) * 3, key=trial)  # one trial each is too noisy
    contenders = {
        "ours": (store, run_id, None, 0),
        f"CTranslate2, at its best batch size ({batch})": (store, run_id, exported, batch),
    }
    seconds = race({name: (keep_decoding, x) for name, x in contenders.items()}, steps=1, rounds=5)
    scorer = TextScorer([x for _, x in corpus_of(trained.setup, store.cache).pairs("valid")])
    heading("decoder", "seconds", "our speed ÷ its", "BLEU")
    for name, arguments in contenders.items():
        counts = scorer.count([trained.tokenizer.decode(ids) for ids in decoder(*arguments)()])
        score = bleu(counts["bleu"].sum(0))
        row(name, spread(seconds[name]), ratios(seconds[name], seconds["ours"]), f"{score:.2f}")
