"""Text from a language model."""

import torch

from lightning_modules.data.readers.documents import clean
from lightning_modules.data.text_tokenizer import TextTokenizer
from lightning_modules.language_model.model import Decoder
from lightning_modules.models.architecture import DecoderState
from lightning_modules.models.layers import evaluating


def sample(
    model: Decoder, prompt: list[int], tokens: int, context: int, temperature: float, seed: int
) -> list[int]:
    """A temperature of 0 takes the likeliest token. A full window starts again from its half."""
    ids, generator = list(prompt), torch.Generator().manual_seed(seed)
    cache, fed = DecoderState(), ids[-context:]
    with evaluating(model):
        for _ in range(tokens):
            hidden = model(torch.tensor([fed], device=model.device), cache)[0, -1]
            logits = (model.output_weight @ hidden).cpu().double()
            noise = -torch.empty_like(logits).exponential_(generator=generator).log()  # Gumbel's
            ids.append(int((logits + temperature * noise).argmax()))
            fed = ids[-1:]
            if cache.position == context:
                cache, fed = DecoderState(), ids[-max(1, context // 2) :]
    return ids[len(prompt) :]


def continuation(
    model: Decoder,
    tokenizer: TextTokenizer,
    prompt: str,
    tokens: int,
    context: int,
    temperature: float = 0.8,
    seed: int = 0,
) -> str:
    ids = [tokenizer.line_end, *tokenizer.encode(clean(prompt))]
    written = sample(model, ids, tokens, context, temperature, seed)
    return tokenizer.spell(written).decode(errors="replace")
