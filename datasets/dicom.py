"""Single-frame DICOM, as a viewer shows it."""

from typing import IO

import numpy as np

from .images import Read, check_size, read_array


def read_dicom(file: IO[bytes]) -> Read:
    import pydicom
    from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi

    data = pydicom.dcmread(file)
    if "Rows" not in data:
        raise ValueError("a DICOM file without an image")
    if (frames := int(data.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"{frames} frames; only single-frame DICOM is read")
    check_size(data.Columns, data.Rows)
    values, kind = data.pixel_array, data.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        values = apply_color_lut(values, data)
    elif kind.startswith("MONOCHROME"):
        values, white = apply_modality_lut(values, data), 2 ** data.get("BitsStored", 0) - 1
        if data.get("VOILUTSequence"):
            white = 2 ** data.VOILUTSequence[0].LUTDescriptor[2] - 1
            values = apply_voi(values, data)
        elif data.get("WindowWidth") and data.get("WindowCenter") is not None:
            centre, width = (float(np.ravel(value)[0]) for value in (data.WindowCenter, data.WindowWidth))
            shares = (values - centre) / width + 0.5
            values, white = (255 * shares.clip(0, 1)).round().astype(np.uint8), 255
        if kind == "MONOCHROME1":
            values = white - (values if values.dtype == np.uint8 else values.astype(np.float32))
    return read_array(values)._replace(patient=str(data.get("PatientID") or ""))
