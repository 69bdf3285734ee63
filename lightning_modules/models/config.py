"""The `model` section."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue

from lightning_modules.errors import SettingError
from lightning_modules.plugins import built_in_or_plugin
from lightning_modules.settings import AnyCase, Real, Settings, Whole

FOLLOWERS = {"kv_heads": "heads", "encoder_layers": "layers", "decoder_layers": "layers"}
"""Keys that take another's value while they are unset."""

BUILT_IN: dict[str, dict[str, str]] = {
    "architecture": {
        "transformer": "lightning_modules.models.transformer:Transformer",
        "lstm": "lightning_modules.models.lstm:Lstm",
        "conv": "lightning_modules.models.conv:Conv",
    },
    "positions": {
        "sinusoidal": "lightning_modules.models.positions:Sinusoids",
        "learned": "lightning_modules.models.positions:LearnedPositions",
        "none": "lightning_modules.models.positions:Positions",
        "rotary": "lightning_modules.models.positions:Rotary",
        "alibi": "lightning_modules.models.positions:Alibi",
    },
    "attention": {
        "dot": "lightning_modules.models.scores:DotScore",
        "additive": "lightning_modules.models.scores:AdditiveScore",
    },
    "norm_type": {
        "layer": "lightning_modules.models.norms:LayerNorm",
        "rms": "lightning_modules.models.norms:RmsNorm",
    },
    "feed_forward": {
        "relu": "lightning_modules.models.layers:FeedForward",
        "gelu": "lightning_modules.models.feed_forward:Gelu",
        "swish": "lightning_modules.models.feed_forward:Swish",
        "relu2": "lightning_modules.models.feed_forward:SquaredRelu",
        "glu": "lightning_modules.models.feed_forward:Glu",
        "bilinear": "lightning_modules.models.feed_forward:Bilinear",
        "reglu": "lightning_modules.models.feed_forward:ReGlu",
        "geglu": "lightning_modules.models.feed_forward:GeGlu",
        "swiglu": "lightning_modules.models.feed_forward:SwiGlu",
    },
    "self_attention": {},
}


class ModelConfig(Settings):
    """The defaults are the paper's base model."""

    architecture: Annotated[str, built_in_or_plugin(BUILT_IN["architecture"])] = "transformer"
    """`transformer`, `lstm`, `conv` or a plug-in."""
    layers: Whole = Field(default=6, ge=1, le=1000)
    """In the encoder, and as many in the decoder."""
    encoder_layers: Whole | None = Field(default=None, ge=1, le=1000)
    """Unset: as `layers`."""
    decoder_layers: Whole | None = Field(default=None, ge=1, le=1000)
    """Unset: as `layers`."""
    d_model: Whole = Field(default=512, ge=1, le=65_536)
    """The width of embeddings and of every layer's output."""
    d_ff: Whole = Field(default=2048, ge=1, le=1_048_576)
    """The inner width of the feed-forward layers."""
    feed_forward: Annotated[str, built_in_or_plugin(BUILT_IN["feed_forward"])] = "relu"
    """`relu`, `gelu`, `swish`, `relu2`; the gated `glu`, `bilinear`, `reglu`, `geglu`, `swiglu`;
    or a plug-in."""
    heads: Whole = Field(default=8, ge=1, le=4096)
    """Heads in each attention layer."""
    kv_heads: Whole | None = Field(default=None, ge=1, le=4096)
    """Heads of keys and values, each shared by a group of queries. Unset: as `heads`."""
    d_k: Whole | None = Field(default=None, ge=1, le=65_536)
    """A head's query and key width. Unset: d_model / heads."""
    d_v: Whole | None = Field(default=None, ge=1, le=65_536)
    """A head's value width. Unset: d_model / heads."""
    positions: Annotated[str, built_in_or_plugin(BUILT_IN["positions"])] = "sinusoidal"
    """`sinusoidal`, `learned`, `none`, `rotary`, `alibi` or a plug-in."""
    max_positions: Whole = Field(default=512, ge=1, le=1_048_576)
    """Rows in the learned table. Later positions share its last row."""
    attention: Annotated[str, built_in_or_plugin(BUILT_IN["attention"])] = "dot"
    """The score in all three attention sites: `dot`, `additive` or a plug-in."""
    scaled: bool | None = None
    """Divide scores by √d_k. Unset: on for `dot`, off for any other score."""
    qk_norm: bool = False
    """RMSNorm on each head's queries and keys, with learned gains."""
    self_attention: Annotated[str, built_in_or_plugin(())] | None = None
    """A plug-in for the whole self-attention sublayer. Unset: ours."""
    window: Whole | None = Field(default=None, ge=1)
    """Self-attention sees keys at most this many positions away. Unset: all."""
    norm: Annotated[Literal["post", "pre", "none"], AnyCase] = "post"
    """Normalization after each residual sum (`post`), before each sublayer (`pre`), or `none`."""
    norm_type: Annotated[str, built_in_or_plugin(BUILT_IN["norm_type"])] = "layer"
    """`layer`, `rms` or a plug-in."""
    bias: bool = True
    """Biases in the linear layers and in layer normalization."""
    residual: bool = True
    """Add each sublayer's input to its output."""
    dropout: Real = Field(default=0.1, ge=0, lt=1)
    """On embeddings and on each sublayer's output."""
    attention_dropout: Real = Field(default=0.0, ge=0, lt=1)
    """On the attention weights."""
    tie_embeddings: bool = True
    """One matrix for source, target and output."""
    options: dict[str, JsonValue] = {}
    """`model.options.NAME` goes to each plug-in whose constructor has that argument."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json(exclude={"options"}))

    @property
    def key_value_heads(self) -> int:
        return self.kv_heads or self.heads

    @property
    def encoder_depth(self) -> int:
        return self.encoder_layers or self.layers

    @property
    def decoder_depth(self) -> int:
        return self.decoder_layers or self.layers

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
        if self.heads % self.key_value_heads:
            raise SettingError(
                f"model.kv_heads ({self.kv_heads}) does not divide model.heads ({self.heads}).",
                "model.kv_heads",
                "model.heads",
            )
        if self.positions == "rotary" and self.key_width < 2:
            message = "rotary positions turn pairs of columns, so model.d_k must be at least 2."
            raise SettingError(message, "model.positions", "model.heads", "model.d_k")
        scaled = self.attention == "dot" if self.scaled is None else self.scaled
        # Left unset, they still follow when a plug-in copies the config with other layers or heads.
        unset = {x: None for x, led in FOLLOWERS.items() if getattr(self, x) == getattr(self, led)}
        return self.model_copy(
            update={"d_k": self.key_width, "d_v": self.value_width, "scaled": scaled, **unset}
        )

    def reference(self, part: str) -> str:
        """Where the class of one of the parts in `BUILT_IN` is."""
        value: str = getattr(self, part)
        return BUILT_IN[part].get(value, value)
