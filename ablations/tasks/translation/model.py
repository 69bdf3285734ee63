"""A finished translator, from its folder alone."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ablations.records.attention import AttentionMap
from ablations.records.plan import Setup
from ablations.store.folders import TrainingFolder
from ablations.tasks.lightning.devices import best_device
from ablations.tasks.lightning.weights import load_tensors
from ablations.tasks.translation.inputs import corpus_of, require_scorable, typed_config
from lightning_modules.data.preprocessing import preprocessor
from lightning_modules.data.readers.records import excerpt
from lightning_modules.data.text import normalize
from lightning_modules.data.tokenizer import Tokenizer
from lightning_modules.errors import InputError
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.build import build_model
from lightning_modules.models.layers import evaluating
from lightning_modules.plugins import load_plugins
from lightning_modules.special_tokens import END
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.search import search, trees_over
from lightning_modules.translation.targets import target_form
from lightning_modules.translation.translator import decoder_outputs


class TrainedTranslator:
    def __init__(self, setup: Setup, folder: TrainingFolder) -> None:
        load_plugins(setup.plugins)
        self.setup, self.config = setup, typed_config(setup.config)
        self.tokenizer = Tokenizer((folder.path / "tokenizer.model").read_bytes())
        self.model = build_model(self.config.model, len(self.tokenizer), seed=0)
        self.model.load_state_dict(load_tensors(folder.weights))
        self.model.to(best_device()).eval()
        self._encode = self.tokenizer.source_encoder(self.config.tokenizer.source_units)
        self._preprocess = preprocessor(self.config.data, setup.config["data.languages"][0])

    def _search(self, texts: Sequence[str]) -> tuple[list[list[int]], list[list[int]]]:
        """The sources' ids and the outputs'."""
        texts, decode = [self._preprocess(normalize(text)) for text in texts], self.config.decode
        sources = self._encode(texts)
        for text, source in zip(texts, sources, strict=True):
            require_scorable(len(source), self.config.model.heads, excerpt(text))
        return sources, search(
            self.model, sources, decode, trees_over(texts, self.tokenizer, decode)
        )

    def predict(self, texts: Sequence[str]) -> list[str]:
        from_text = target_form(self.setup.config["data.languages"]).from_text
        return [
            from_text(self.tokenizer.decode(ids), normalize(text))
            for ids, text in zip(self._search(texts)[1], texts, strict=True)
        ]

    def compute(self, function: Callable[..., Any], cache: Path) -> Any:
        sources, targets = zip(*corpus_of(self.setup, cache).pairs("valid")[:100], strict=True)
        batch = make_batch(self._encode(sources), self.tokenizer.encode(targets))
        with evaluating(self.model.cpu()):
            return function(self.model, batch.source, batch.target)

    def attention(self, text: str) -> list[AttentionMap]:
        """Of every attention layer, on `text` and the model's own translation of it."""
        [source], [output] = self._search([text])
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
