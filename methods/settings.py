"""Types and search ranges for methods' settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, TypeVar

from pydantic import Field

T = TypeVar("T")

Share = Annotated[float, Field(ge=0, le=1)]
PositiveShare = Annotated[float, Field(gt=0, le=1)]
Momentum = Annotated[float, Field(ge=0, lt=1)]
Epochs = Annotated[float, Field(gt=0)]
"""A share of the run if below 1, else a number of epochs. `Task.epochs_in` converts it."""
Warmup = Annotated[Epochs, "warm-up"]
"""`Epochs` that must leave some over, or the method would only ever be its warm-up."""


@dataclass(frozen=True)
class Between:
    """A range of numbers to search, whole ones if the setting's default is an int."""

    low: float
    high: float
    log: bool = False


def epochs_in(span: float, epochs: int) -> int:
    return max(1, round(span * epochs if span < 1 else span))


def warmups_of(settings: Any) -> dict[str, float]:
    return {f.name: getattr(settings, f.name) for f in fields(settings) if f.type in (Warmup, "Warmup")}


def tunable(default: T, search: Sequence[T] | Between) -> T:
    """A setting's default, with the values or the range that `mixnoise tune` tries."""
    return field(default=default, metadata={"search": search})


def search_space(settings: Any) -> dict[str, Sequence[Any] | Between]:
    return {f.name: f.metadata["search"] for f in fields(settings) if "search" in f.metadata}
