import json
import math

import numpy as np
import pytest
import torch
from torch import nn

from lightning_modules.data.config import BenchmarkConfig
from lightning_modules.data.readers.questions import Question
from lightning_modules.data.text_benchmarks import prepare_benchmark
from lightning_modules.language_model.choices import log_likelihoods, question_scores
from lightning_modules.language_model.config import DecoderConfig
from lightning_modules.language_model.model import build_decoder
from tests.support import real_data


def test_likelihoods_are_what_a_pass_for_each_token_gives():
    model = build_decoder(DecoderConfig(layers=1, d_model=8, d_ff=8, heads=2), 128, seed=0).eval()

    def nats(*seen_and_next):
        with torch.no_grad():
            hidden = (model(torch.tensor([list(x[:-1].encode())]))[0, -1] for x in seen_and_next)
            logs = ((model.output_weight @ x).log_softmax(0) for x in hidden)
            return sum(float(x[ord(y[-1])]) for x, y in zip(logs, seen_and_next, strict=True))

    questions = [Question("", ["ab", "a", "ab"], 0), Question("wxyz", ["a", "abcde"], 1)]
    first, second = log_likelihoods(model, questions, lambda x: list(x.encode()), 10, context=4)
    assert first[:2] == pytest.approx([nats("\n ", "\n a", "\n ab"), nats("\n ", "\n a")], 1e-5)
    assert first[0] == first[2]
    longer = nats("ab", "abc", "abcd", "abcde") + nats("xyz ", "xyz a")
    assert second == pytest.approx([nats("xyz ", "xyz a"), longer], 1e-5)


def test_a_tie_shares_its_credit_and_probabilities_are_among_the_choices():
    questions = [Question("", ["a", "b", "c"], 0), Question("", ["a", "bbbb"], 1)]
    scores = question_scores(questions, [np.log([0.2, 0.2, 0.1]), np.log([0.03, 0.01]) - 1000])
    assert scores["accuracy"].tolist() == [0.5, 0] and scores["accuracy_norm"].tolist() == [0.5, 1]
    assert scores["probability"] == pytest.approx([0.4, 0.25])
    assert math.isnan(question_scores(questions[1:], [np.array([np.nan, 0])])["accuracy"][0])


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    """BLiMP's questions as we read them, and what lm-evaluation-harness wrote for each."""
    files = sorted((real_data("lm-eval") / "distilbert__distilgpt2").glob("samples_*"))
    samples = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    blimp = BenchmarkConfig(path=str(real_data("blimp") / "pairs.csv.gz"))
    read = prepare_benchmark(blimp, None, tmp_path_factory.mktemp("cache")).questions()
    assert len(read) == 13_400 and len({x.group for x in read}) == 67 and len(samples) == 600
    by_choices = {tuple(x.choices): x for x in read}
    return [by_choices[x["doc"]["good"], x["doc"]["bad"]] for x in samples], samples


def theirs(sample):
    return np.array([float(likelihood) for likelihood, _ in sample["filtered_resps"]])


def assert_same_choices(questions, found, samples):
    scores = question_scores(questions, found)
    assert scores["accuracy"].tolist() == [x["acc"] for x in samples]
    assert scores["accuracy_norm"].tolist() == [x["acc_norm"] for x in samples]


def test_the_harnesss_likelihoods_give_its_choices(harness):
    questions, samples = harness
    assert_same_choices(questions, list(map(theirs, samples)), samples)


class Gpt2(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.body, self.output_weight = model.transformer, model.lm_head.weight
        self.device = model.device

    def forward(self, tokens):
        return self.body(tokens).last_hidden_state


@pytest.mark.slow
def test_distilgpt2_gives_the_harnesss_likelihoods_and_choices(harness, every=20):
    transformers, name = pytest.importorskip("transformers"), "distilbert/distilgpt2"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = Gpt2(transformers.AutoModelForCausalLM.from_pretrained(name))
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    questions, samples = (x[::every] for x in harness)
    found = log_likelihoods(model, questions, tokenizer.encode, tokenizer.eos_token_id, 1024)
    assert np.array(found) == pytest.approx(np.array(list(map(theirs, samples))), abs=2e-3)
    assert_same_choices(questions, found, samples)
