"""Clean labels in; noisy labels and the truth about each sample out."""

from .instance import instance_dependent
from .mixed import NoiseType, NoisyLabels, check_rates

GENERATORS = {"instance": instance_dependent}

__all__ = ["GENERATORS", "NoiseType", "NoisyLabels", "check_rates", "instance_dependent"]
