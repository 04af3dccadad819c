"""The methods, their interface and their registry."""

from . import ce, encofa  # noqa: F401  (importing a method registers it)
from .base import CLEAN, CLOSED, OPEN, Method, Task, Verdicts
from .batch import Batch, Samples
from .networks import Backbone, Network
from .registry import is_built_in, load_plugin, lookup, register, registered

__all__ = [
    "CLEAN",
    "CLOSED",
    "OPEN",
    "Backbone",
    "Batch",
    "Method",
    "Network",
    "Samples",
    "Task",
    "Verdicts",
    "is_built_in",
    "load_plugin",
    "lookup",
    "register",
    "registered",
]
