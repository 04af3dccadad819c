"""Files in, decoded and split arrays out."""

from .catalogue import CATALOGUE, describe, load
from .dataset import Dataset
from .splits import Split, split

__all__ = ["CATALOGUE", "Dataset", "Split", "describe", "load", "split"]
