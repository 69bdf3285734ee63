"""The `model` section."""

from typing import Annotated, Literal, Self

from pydantic import Field

from lightning_modules.errors import SettingError
from lightning_modules.plugins import built_in_or_plugin
from lightning_modules.settings import AnyCase, Real, Settings, Whole

BUILT_IN = {
    "architecture": {
        "transformer": "lightning_modules.models.transformer:Transformer",
        "lstm": "lightning_modules.models.lstm:Lstm",
        "conv": "lightning_modules.models.conv:Conv",
    },
    "positions": {
        "sinusoidal": "lightning_modules.models.positions:Sinusoids",
        "learned": "lightning_modules.models.positions:LearnedPositions",
        "none": "lightning_modules.models.positions:Positions",
    },
    "attention": {
        "dot": "lightning_modules.models.scores:DotScore",
        "additive": "lightning_modules.models.scores:AdditiveScore",
    },
}


class ModelConfig(Settings):
    """The defaults are the paper's base model."""

    architecture: Annotated[str, built_in_or_plugin(BUILT_IN["architecture"])] = "transformer"
    """`transformer`, `lstm`, `conv` or a plug-in."""
    layers: Whole = Field(default=6, ge=1, le=1000)
    """In the encoder, and as many in the decoder."""
    d_model: Whole = Field(default=512, ge=1, le=65_536)
    """The width of embeddings and of every layer's output."""
    d_ff: Whole = Field(default=2048, ge=1, le=1_048_576)
    """The inner width of the feed-forward layers."""
    heads: Whole = Field(default=8, ge=1, le=4096)
    """Heads in each attention layer."""
    d_k: Whole | None = Field(default=None, ge=1, le=65_536)
    """A head's query and key width. Unset: d_model / heads."""
    d_v: Whole | None = Field(default=None, ge=1, le=65_536)
    """A head's value width. Unset: d_model / heads."""
    positions: Annotated[str, built_in_or_plugin(BUILT_IN["positions"])] = "sinusoidal"
    """`sinusoidal`, `learned`, `none` or a plug-in."""
    max_positions: Whole = Field(default=512, ge=1, le=1_048_576)
    """Rows in the learned table. Later positions share its last row."""
    attention: Annotated[str, built_in_or_plugin(BUILT_IN["attention"])] = "dot"
    """The score in all three attention sites: `dot`, `additive` or a plug-in."""
    scaled: bool | None = None
    """Divide scores by √d_k. Unset: on for `dot`, off for any other score."""
    window: Whole | None = Field(default=None, ge=1)
    """Self-attention sees keys at most this many positions away. Unset: all."""
    norm: Annotated[Literal["post", "pre", "none"], AnyCase] = "post"
    """Layer normalization after each residual sum (`post`), before each sublayer, or `none`."""
    residual: bool = True
    """Add each sublayer's input to its output."""
    dropout: Real = Field(default=0.1, ge=0, lt=1)
    """On embeddings and on each sublayer's output."""
    tie_embeddings: bool = True
    """One matrix for source, target and output."""

    @property
    def key_width(self) -> int:
        return self.d_k or self.d_model // self.heads

    @property
    def value_width(self) -> int:
        return self.d_v or self.d_model // self.heads

    def resolved(self) -> Self:
        """With the values that unset keys stand for."""
        if self.d_model % self.heads and not (self.d_k and self.d_v):
            raise SettingError(
                f"model.heads ({self.heads}) does not divide model.d_model ({self.d_model}). "
                "Change one, or set model.d_k and model.d_v.",
                "model.heads",
                "model.d_model",
            )
        scaled = self.attention == "dot" if self.scaled is None else self.scaled
        return self.model_copy(
            update={"d_k": self.key_width, "d_v": self.value_width, "scaled": scaled}
        )

    def reference(self, part: str) -> str:
        """Where the class of the `architecture`, `positions` or `attention` part is."""
        value: str = getattr(self, part)
        return BUILT_IN[part].get(value, value)
