"""Keeps a search to sequences that are trees over their sentence, and need no repair.

Only labels that are one token each, opening and closing, can be written: all but the rarest.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from lightning_modules.data.tokenizer import Tokenizer
from lightning_modules.special_tokens import END, PAD
from lightning_modules.translation.parsing.sequences import DEEPEST, WORD, label_pairs


class Trees:
    """Over sentences with these numbers of words."""

    def __init__(self, tokenizer: Tokenizer, words: Sequence[int]) -> None:
        whole, self._words = tokenizer.whole_words(), words
        self._word, self._closers = whole[WORD], torch.full((len(tokenizer),), PAD)
        for opening, closing in label_pairs(whole):
            self._closers[whole[opening]] = whole[closing]

    def start(self, sentences: Sequence[int], device: torch.device) -> "OpenBrackets":
        words = torch.tensor([self._words[n] for n in sentences], device=device)
        return OpenBrackets(self._word, self._closers.to(device), words)


class OpenBrackets:
    """What each hypothesis still owes. That of one with no chance may be anything."""

    def __init__(self, word: int, closers: Tensor, words: Tensor) -> None:
        self._word, self._closers, self._words = word, closers, words
        self._fixed = torch.cat([words.new_tensor([END, word]), (closers != PAD).nonzero()[:, 0]])
        self._depth = torch.zeros_like(words)
        self._stack = words.new_full((len(words), DEEPEST), PAD)
        """The closing tokens that are due, the innermost first."""
        self._is_empty = torch.zeros_like(words, dtype=torch.bool)

    def continuations(
        self, hidden: Tensor, weight: Tensor, end_gains: Tensor, room: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Log-probabilities and their tokens. `room` is for those before the end, this one too."""
        closer, words, depth = self._stack[:, :1], self._words, self._depth
        closing = (hidden * weight[closer[:, 0]]).sum(1, keepdim=True)
        logits = torch.cat([hidden @ weight[self._fixed].T, closing], dim=1)
        may_open = (words > 0) & (depth < DEEPEST - 1) & (words + depth + 2 <= room)
        allowed = torch.column_stack(
            [
                words + depth == 0,
                words > 0,
                may_open[:, None].expand(-1, len(self._fixed) - 2),
                (depth > 0) & ~self._is_empty,
            ]
        )
        gains = logits - logits[:, :1] + end_gains[:, None]
        tokens = torch.cat([self._fixed.expand(len(hidden), -1), closer], dim=1)
        return gains.masked_fill(~allowed, -torch.inf), tokens

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        stack, due = self._stack[parents], self._closers[tokens]
        opens, closes = due != PAD, tokens == stack[:, 0]
        pushed = torch.cat([due[:, None], stack[:, :-1]], dim=1)
        popped = F.pad(stack[:, 1:], (0, 1), value=PAD)
        self._stack = pushed.where(opens[:, None], popped.where(closes[:, None], stack))
        self._depth = self._depth[parents] + opens.long() - closes.long()
        self._words = self._words[parents] - (tokens == self._word).long()
        self._is_empty = opens
