"""The single-label 2-D sets of MedMNIST (Yang et al. 2023). Classes keep their numbers."""

from functools import partial
from typing import Literal

from ..arrays import read_npz
from ..description import Description, Reading
from ..download import Download, local_copy
from ..listing import Listing

RECORD = "https://zenodo.org/records/10519652/files"
# The organ sets tell left from right.
FILES: dict[str, tuple[str, Literal["none", "horizontal", "dihedral"], str]] = {
    "pathmnist": ("colon histology", "dihedral", "a8b06965200029087d5bd730944a56c1"),
    "dermamnist": ("dermatoscopy, CC BY-NC 4.0", "dihedral", "0744692d530f8e62ec473284d019b0c7"),
    "octmnist": ("retinal OCT", "horizontal", "c68d92d5b585d8d81f7112f81e2d0842"),
    "pneumoniamnist": ("chest X-rays", "horizontal", "28209eda62fecd6e6a2d98b1501bb15f"),
    "retinamnist": ("graded fundus photographs", "dihedral", "bd4c0672f1bba3e3a89f0e4e876791e4"),
    "breastmnist": ("breast ultrasound", "horizontal", "750601b1f35ba3300ea97c75c52ff8f6"),
    "bloodmnist": ("blood cells", "dihedral", "7053d0359d879ad8a5505303e11de1dc"),
    "tissuemnist": ("kidney cortex cells", "dihedral", "ebe78ee8b05294063de985d821c1c34b"),
    "organamnist": ("abdominal CT, axial", "none", "68e3f8846a6bd62f0c9bf841c0d9eacc"),
    "organcmnist": ("abdominal CT, coronal", "none", "b9ceb9546e10131b32923c5bbeaea2b1"),
    "organsmnist": ("abdominal CT, sagittal", "none", "9ab87b696fb54e2a387ebe992d6ed5f1"),
}


def _read(name: str, reading: Reading) -> Listing:
    found = local_copy(reading.data, (f"{name}.npz", f"medmnist/{name}.npz"))
    if found and found.is_dir():
        raise FileNotFoundError(f"--data: {found} has no {name}.npz.")
    return read_npz(found or Download(f"{RECORD}/{name}.npz?download=1", f"md5:{FILES[name][2]}").fetch(), {})


SETS = {
    name: Description(f"MedMNIST: {what}", partial(_read, name), flips=flips, is_graded=name == "retinamnist")
    for name, (what, flips, _) in FILES.items()
}
