"""Files in, decoded and split arrays out."""

from .catalogue import CATALOGUE
from .dataset import Dataset, Rows
from .loading import Source, load
from .splits import Split, split

__all__ = ["CATALOGUE", "Dataset", "Rows", "Source", "Split", "load", "split"]
