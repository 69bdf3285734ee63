"""`translate` and `attention`: a finished run's model, from its folder alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ablations.plan import Setup
from ablations.report.attention_maps import AttentionMap
from ablations.store.files import read_json
from ablations.store.store import Store
from ablations.store.weights import Unreadable, load_tensors
from ablations.tasks.translation import nested
from lightning_modules.config import TranslatorConfig
from lightning_modules.data.batches import make_batch
from lightning_modules.data.text import normalize
from lightning_modules.data.tokenizer import Tokenizer
from lightning_modules.errors import InputError
from lightning_modules.evaluation import evaluating
from lightning_modules.models.architecture import Architecture
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.build import build_model
from lightning_modules.pieces import END
from lightning_modules.plugins import load_plugins
from lightning_modules.search import search
from lightning_modules.targets import target_form
from lightning_modules.translation import decoder_outputs


@dataclass(frozen=True)
class TrainedRun:
    setup: Setup
    config: TranslatorConfig
    tokenizer: Tokenizer
    model: Architecture

    def translate(self, lines: Sequence[str]) -> list[str]:
        sources = [normalize(line) for line in lines]
        outputs = search(self.model, self.tokenizer.encode(sources), self.config.decode)
        from_text = target_form(self.setup.config["data.languages"]).from_text
        return [
            from_text(self.tokenizer.decode(ids), x)
            for ids, x in zip(outputs, sources, strict=True)
        ]

    def attention(self, text: str) -> list[AttentionMap]:
        """Of every attention layer, on `text` and the model's own translation of it."""
        [source] = self.tokenizer.encode([normalize(text)])
        [output] = search(self.model, [source], self.config.decode)
        batch = make_batch([source], [output]).to(self.model.device)
        with evaluating(self.model), observe_attention(self.model) as seen:
            decoder_outputs(self.model, batch)
        if not seen:
            raise InputError("This run's model has no attention layer of ours to look into.")
        read, fed, written = map(
            self.tokenizer.pieces, ([*source, END], batch.target[0].tolist(), [*output, END])
        )

        def labels(name: str) -> tuple[str, list[str], list[str]]:
            if name.startswith("encoder"):
                return "encoder self-attention", read, read
            if name.endswith("self_attention"):
                return "decoder self-attention", fed, fed
            return "cross-attention", written, read

        return [AttentionMap(*labels(name), x.weights[0].cpu().numpy()) for name, x in seen.items()]


def load_run(store: Store, prefix: str) -> TrainedRun:
    folder = store.find_run(prefix)
    name, record = folder.path.name, folder.record()
    setup = Setup.model_validate(read_json(folder.path / "config.json"))
    if setup.task != "translation":
        raise InputError(f"The run {name} trained your own module, not the translator.")
    if record and record.status != "finished":
        raise InputError(f"The run {name} has no weights: {record.status}, {record.cause}.")
    try:
        weights = load_tensors(folder.training.weights)
    except Unreadable as error:
        raise InputError(f"{error}. `ablate run --retrain` trains its study anew.") from None
    load_plugins(setup.plugins)
    config = nested(setup.config)
    tokenizer = Tokenizer((folder.training.path / "tokenizer.model").read_bytes())
    model = build_model(config.model, len(tokenizer), seed=0)
    model.load_state_dict(weights)
    return TrainedRun(
        setup, config, tokenizer, model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
    )
