import itertools

import pytest
import torch

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.special_tokens import END
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.parsing.grammar import Trees
from lightning_modules.translation.parsing.sequences import rebuild
from lightning_modules.translation.search import length_penalty, search
from lightning_modules.translation.translator import decoder_outputs

WORDS = (4, 5, 6)
SOURCES = [[4, 5], [], [6, 6, 6, 5, 4, 4, 5], [5], [4, 6, 5]]


def model_for(seed, **changes):
    shape = ModelConfig(layers=1, d_model=8, d_ff=8, heads=2, tie_embeddings=False, **changes)
    model = build_model(shape, END + 1 + len(WORDS), seed).eval()
    model.output_weight.data *= 2
    return model


@torch.no_grad()
def log_probabilities(model, source, output):
    batch = make_batch([source], [output])
    return (decoder_outputs(model, batch) @ model.output_weight.T).log_softmax(-1), batch.labels


def score(model, source, output, config):
    table, labels = log_probabilities(model, source, output)
    return table.gather(1, labels[:, None]).sum() / ((5 + len(labels)) / 6) ** config.alpha


def brute_force(model, source, config):
    lengths = range(config.min_length, len(source) + config.extra_length + 1)
    outputs = (list(x) for n in lengths for x in itertools.product(WORDS, repeat=n))
    return max(outputs, key=lambda output: score(model, source, output, config))


@pytest.mark.parametrize("alpha", [0, 0.6, 4])
def test_a_wide_beam_equals_brute_force(alpha):
    config, lengths = DecodeConfig(beam=200, alpha=alpha, extra_length=2), set()
    for seed in range(6):
        model, sources = model_for(seed), [[4, 5], [], [6]]
        expected = [brute_force(model, source, config) for source in sources]
        assert search(model, sources, config) == expected
        lengths |= set(map(len, expected))
    assert len(lengths) > 1


@pytest.mark.parametrize("least", [1, 2])
def test_a_least_length_gives_the_best_output_that_is_long_enough(least):
    free = DecodeConfig(beam=200, alpha=0, extra_length=2, min_length=0)
    config, was_shorter = free.model_copy(update={"min_length": least}), False
    for seed in range(4):
        model, sources = model_for(seed), [[4, 5], [], [6]]
        assert search(model, sources, config) == [brute_force(model, x, config) for x in sources]
        was_shorter |= min(map(len, search(model, sources, free))) < least
    assert was_shorter


@pytest.mark.parametrize("least", [0, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed, least):
    model = model_for(seed)

    def greedy(source):
        output = []
        while len(output) < len(source) + 5:
            first = END + (len(output) < least)
            piece = first + int(log_probabilities(model, source, output)[0][-1, first:].argmax())
            if piece == END:
                break
            output.append(piece)
        return output

    config = DecodeConfig(beam=1, extra_length=5, min_length=least)
    assert search(model, SOURCES, config) == list(map(greedy, SOURCES))


@pytest.mark.parametrize("architecture", ["transformer", "lstm", "conv"])
@pytest.mark.parametrize("seed", range(3))
def test_neither_batch_nor_cache_nor_kernels_change_the_output(architecture, seed, monkeypatch):
    model, config = (
        model_for(seed, architecture=architecture),
        DecodeConfig(beam=3, alpha=3, extra_length=6),
    )
    together = search(model, SOURCES, config)
    assert [search(model, [source], config)[0] for source in SOURCES] == together

    class Uncached(Architecture):
        encode, decode = model.encode, model.decode

    uncached = Uncached(ModelConfig(d_model=8, tie_embeddings=False), 7)
    uncached.embeddings = model.embeddings
    assert search(uncached, SOURCES, config) == together
    assert search(model.double(), SOURCES, config) == together


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"window": 2},
        {"positions": "rotary", "qk_norm": True},
        {"positions": "alibi"},
        {"attention": "additive"},
        {"kv_heads": 2},
        {"d_v": 4},
    ],
    ids=str,
)
@torch.no_grad()
def test_reordered_steps_equal_decoding_each_whole_prefix(changes):
    model = build_model(ModelConfig(layers=2, d_model=32, d_ff=8, heads=4, **changes), 9, 0).eval()
    torch.manual_seed(0)
    source, real = torch.randint(9, (1, 5)), torch.ones(1, 5, dtype=torch.bool)
    memory, prefixes = model.encode(source, real), torch.randint(9, (3, 1))
    state = model.start(memory, real)
    for _ in range(12):
        expected = model.decode(prefixes, memory.expand(3, -1, -1), real.expand(3, -1))[:, -1]
        found = model.step(prefixes[None, :, -1], state)[0]
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
        state.advance(parents := torch.randint(3, (3,)))
        prefixes = torch.cat([prefixes[parents], torch.randint(9, (3, 1))], dim=1)


def test_with_no_offset_and_alpha_one_the_score_is_the_mean_log_probability():
    config = DecodeConfig(alpha=1, length_offset=0)
    assert length_penalty(torch.tensor([1, 7]), config).tolist() == [1, 7]


def test_reading_back_rarely_as_on_a_gpu_changes_nothing(monkeypatch):
    models, config = [model_for(seed) for seed in range(4)], DecodeConfig(beam=3, extra_length=4)
    expected = [search(model, SOURCES, config) for model in models]
    monkeypatch.setattr("lightning_modules.translation.search._steps_between_reads", lambda _: 8)
    assert [search(model, SOURCES, config) for model in models] == expected


class Labels:
    """A tokenizer of `S`, `NP`, their closings, `w`, and `VP`, which nothing closes."""

    words = ("S", "s", "NP", "np", "w", "VP")

    def __len__(self):
        return END + 1 + len(self.words)

    def whole_words(self):
        return {word: n for n, word in enumerate(self.words, END + 1)}

    def text(self, ids):
        return " ".join(self.words[n - END - 1] for n in ids)


def parser_for(seed):
    shape = ModelConfig(layers=1, d_model=8, d_ff=8, heads=2, tie_embeddings=False)
    return build_model(shape, len(Labels()), seed).eval()


def test_a_wide_search_of_trees_finds_the_best_that_needs_no_repair():
    labels, config = Labels(), DecodeConfig(beam=300, alpha=3, extra_length=4)
    sources, sizes = [[4, 5], [6]], set()
    usable = range(END + 1, len(labels) - 1)
    trees = [
        [
            list(ids)
            for n in range(len(source) + 5)
            for ids in itertools.product(usable, repeat=n)
            if ids.count(usable[-1]) == len(source)
            and not rebuild(labels.text(ids), ["x"] * len(source))[1]
        ]
        for source in sources
    ]
    for model in map(parser_for, range(3)):
        expected = [
            max(own, key=lambda x: score(model, source, x, config))
            for source, own in zip(sources, trees, strict=True)
        ]
        assert search(model, sources, config, Trees(labels, [2, 1])) == expected
        sizes |= set(map(len, expected))
    assert max(sizes) >= 5


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("extra_length", [0, 3, 40])
def test_a_narrow_one_needs_no_repair_either_however_tight_its_limit(beam, extra_length):
    labels, config = Labels(), DecodeConfig(beam=beam, alpha=2, extra_length=extra_length)
    for model in map(parser_for, range(4)):
        outputs = search(model, SOURCES, config, Trees(labels, list(map(len, SOURCES))))
        for source, ids in zip(SOURCES, outputs, strict=True):
            assert not rebuild(labels.text(ids), ["x"] * len(source))[1]
