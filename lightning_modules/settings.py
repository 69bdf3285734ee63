"""What all config sections share."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

MOST_STEPS = 10**9


class Settings(BaseModel):
    """A frozen section of a config. A field's docstring is its entry in the reference page."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _any_case(value: Any) -> Any:
    """Choices are read in any letter case; a plug-in's reference keeps its own."""
    return value.strip().lower() if isinstance(value, str) and ":" not in value else value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Real = Annotated[float, BeforeValidator(_not_a_switch)]
AnyCase = BeforeValidator(_any_case)
