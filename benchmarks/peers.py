"""The peers' training loops, on our batches, with dropout where the paper has it."""

import itertools
import logging
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablations.records.plan import Setup
from ablations.tasks.translation.inputs import corpus_of, encoded_corpus_of, typed_config
from benchmarks.harness import Tick
from lightning_modules.models.positions import sinusoids
from lightning_modules.special_tokens import END, PAD, START, UNKNOWN
from lightning_modules.translation.config import TranslatorConfig
from lightning_modules.translation.datamodule import TranslationData

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
Build = Callable[[TranslatorConfig, int], tuple[nn.Module, Loss]]


def pytorch(config: TranslatorConfig, vocab_size: int) -> tuple[nn.Module, Loss]:
    shape = config.model
    embedding = nn.Embedding(vocab_size, shape.d_model)
    nn.init.normal_(embedding.weight, std=shape.d_model**-0.5)
    transformer = nn.Transformer(
        *(shape.d_model, shape.heads, shape.layers, shape.layers, shape.d_ff, shape.dropout),
        batch_first=True,
        norm_first=shape.norm == "pre",
    )
    for layer in transformer.modules():
        if isinstance(layer, nn.MultiheadAttention):
            layer.dropout = 0.0
        elif isinstance(layer, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
            layer.dropout = nn.Identity()
    model = nn.ModuleList([embedding, transformer])
    model.register_buffer("table", sinusoids(torch.arange(512), shape.d_model))

    def embed(tokens: Tensor) -> Tensor:
        scaled = embedding(tokens) * shape.d_model**0.5
        return F.dropout(scaled + model.table[: tokens.shape[1]], shape.dropout)

    def loss(source: Tensor, target: Tensor, labels: Tensor) -> Tensor:
        hidden = transformer(
            embed(source),
            embed(target),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1], target.device),
            tgt_is_causal=True,
            src_key_padding_mask=source == PAD,
            memory_key_padding_mask=source == PAD,
        )
        return F.cross_entropy(
            F.linear(hidden, embedding.weight).flatten(0, 1),
            labels.flatten(),
            ignore_index=PAD,
            reduction="sum",
            label_smoothing=config.train.label_smoothing,
        )

    return model, loss


def compiled(config: TranslatorConfig, vocab_size: int) -> tuple[nn.Module, Loss]:
    """With dynamic shapes, since each batch has its own."""
    model, loss = pytorch(config, vocab_size)
    return model, torch.compile(loss, dynamic=True)


def joeynmt(config: TranslatorConfig, vocab_size: int) -> tuple[nn.Module, Loss]:
    from joeynmt.model import build_model
    from joeynmt.transformer_layers import MultiHeadedAttention, PositionwiseFeedForward
    from joeynmt.vocabulary import Vocabulary

    logging.disable(logging.INFO)
    # It numbers its special symbols in the order unk, pad, bos, eos, so two names are swapped.
    symbols = SimpleNamespace(
        **{f"{name}_token": name for name in ("unk", "pad", "bos", "eos")},
        unk_id=PAD,
        pad_id=UNKNOWN,
        bos_id=START,
        eos_id=END,
        sep_token=None,
        lang_tags=[],
    )
    vocabulary = Vocabulary([str(n) for n in range(vocab_size - 4)], symbols)
    shape = config.model
    stack = {
        "type": "transformer",
        "num_layers": shape.layers,
        "num_heads": shape.heads,
        "hidden_size": shape.d_model,
        "ff_size": shape.d_ff,
        "dropout": shape.dropout,
        "layer_norm": shape.norm,
        "embeddings": {"embedding_dim": shape.d_model, "scale": True},
    }
    options = {"encoder": stack, "decoder": stack, "tied_embeddings": True, "tied_softmax": True}
    model = build_model(options, vocabulary, vocabulary)
    model.loss_function = ("crossentropy", config.train.label_smoothing)
    for layer in model.modules():
        if isinstance(layer, MultiHeadedAttention):
            layer.dropout = nn.Identity()
        elif isinstance(layer, PositionwiseFeedForward):
            layer.pwff_layer[2] = nn.Identity()

    def loss(*tensors: Tensor) -> Tensor:
        source, target, labels = (x.masked_fill(x == PAD, UNKNOWN) for x in tensors)
        real = source != UNKNOWN
        return model(
            return_type="loss",
            src=source,
            trg_input=target,
            trg=labels,
            src_mask=real[:, None],
            src_length=real.sum(1),
            trg_mask=(labels != UNKNOWN)[:, None],
        )[0]

    return model, loss


def updates_of(setup: Setup, cache: Path) -> Any:
    corpus, encoded = corpus_of(setup, cache), encoded_corpus_of(setup, cache)
    return TranslationData(corpus, encoded, typed_config(setup.config), seed=1).steps


def train(
    tick: Tick, build: Build, setup: Setup, cache: Path, device: str = "cpu", mixed: bool = False
) -> None:
    config, updates = typed_config(setup.config), updates_of(setup, cache)
    model, loss = build(config, len(encoded_corpus_of(setup, cache).tokenizer))
    parameters = model.to(device).parameters()
    optimizer = torch.optim.Adam(parameters, betas=(0.9, 0.98), eps=1e-9, fused=True)
    for step in itertools.count():
        update = updates.at(step)
        optimizer.zero_grad()
        for batch in (x.to(torch.device(device)) for x in update.batches):
            labels = torch.full_like(batch.target, PAD).put_(batch.places, batch.labels)
            with torch.autocast(device, torch.bfloat16, enabled=mixed):
                summed = loss(batch.source, batch.target, labels)
            (summed / update.tokens).backward()
        optimizer.param_groups[0]["lr"] = config.train.learning_rate_at(step + 1)
        optimizer.step()
        tick()
