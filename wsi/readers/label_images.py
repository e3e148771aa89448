"""Images whose pixels are whole numbers that name something: an object, a class or a compartment."""

import math
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ...study.errors import InputError, listed
from ...study.kernel import Array
from ...study.packed import decoding
from . import pictures
from .names import TIFF, suffix

BLOCK_PIXELS = 1 << 22
INFORM_NUCLEI = "<CompartmentType>Nucleus<"


class NotLabels(InputError):
    """The file is sound, but its pixels are not labels of the kind that was asked for."""


def stated_scale(path: Path) -> float | None:
    if suffix(path) not in TIFF:
        return None
    with _decoding(path), pictures.open_picture(path) as picture:
        return picture.um_per_px


def read_arrays(path: Path, names: Sequence[str]) -> dict[str, Array]:
    """Those of the named arrays that the file has. With none, its only array, under the empty name."""
    with _decoding(path):
        if suffix(path) == ".npz":
            return _npz(path, names)
        if suffix(path) == ".mat":
            return _mat(path, names)
        if suffix(path) == ".npy":
            _refuse_large(path, (array := np.load(path, mmap_mode="r")).shape)
            return {"": array}
        if suffix(path) in TIFF:
            return {"": _tiff(path)}
        with pictures.open_whole(path) as image:
            if image.format == "JPEG":
                raise _not_labels(path)
            return {"": np.asarray(image)}


def read_classes(path: Path, names: Sequence[str]) -> Array:
    """An image of values from 0 to 255, such as a mask."""
    return as_classes(path, next(iter(read_arrays(path, names).values())))


def as_classes(path: Path, array: Array) -> Array:
    return _whole_numbers(path, array, np.uint8)


def as_instances(path: Path, array: Array) -> Array:
    """Unsigned integers are kept as they are, and signed ones viewed as such, since a copy may not fit."""
    size = array.dtype.itemsize if array.dtype.kind in "iub" else 4
    return _whole_numbers(path, array, np.dtype(f"u{size}").type)


def values_in(classes: Array) -> list[int]:
    counts = sum(np.bincount(block.ravel(), minlength=256) for block in _blocks(classes))
    return np.flatnonzero(counts).tolist()


def _blocks(image: Array) -> list[Array]:
    """A few rows at a time, since NumPy's temporary arrays take up to eight bytes a pixel."""
    return np.array_split(image, math.ceil(image.size / BLOCK_PIXELS))


def _whole_numbers(path: Path, array: Array, kind: type[np.unsignedinteger]) -> Array:
    image = array.squeeze() if array.ndim > 2 else array
    if image.ndim == 3 and image.shape[2] in (3, 4) and all((b[..., 1:3] == b[..., :1]).all() for b in _blocks(image)):
        image = image[..., 0]
    if image.ndim != 2 or not image.size or image.dtype.kind not in "iubf":
        raise _not_labels(path)
    most = np.iinfo(kind).max
    whole = image.dtype.kind != "f" or all((block == np.floor(block)).all() for block in _blocks(image))
    if not (whole and image.min().item() >= 0 and image.max().item() <= most):
        raise NotLabels(f"{path.name} is not a label image of this kind: its values must be whole, 0 to {most:,}.")
    if image.dtype.kind == "i" and image.dtype.isnative and image.dtype.itemsize == np.dtype(kind).itemsize:
        image = image.view(kind)
    return np.require(image, kind, ["C", "W", "E"])


def _npz(path: Path, names: Sequence[str]) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        members = {Path(member).stem: member for member in archive.namelist()}
        arrays = {}
        for name, stored in _chosen(path, list(members), names).items():
            with archive.open(members[stored]) as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                _refuse_large(path, header(file)[0])
                file.seek(0)
                arrays[name] = np.lib.format.read_array(file)
        return arrays


def _mat(path: Path, names: Sequence[str]) -> dict[str, Array]:
    from scipy.io import matlab

    with decoding(path, matlab.MatReadError), path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            raise InputError(f"{path.name} is in MATLAB's format 7.3. Save it with -v7.")
        shapes = {name: shape for name, shape, _ in matlab.whosmat(file)}
        chosen = _chosen(path, list(shapes), names)
        for stored in chosen.values():
            _refuse_large(path, shapes[stored])
        loaded = matlab.loadmat(file, variable_names=list(chosen.values()))
    return {name: np.asarray(loaded[stored]) for name, stored in chosen.items()}


def _chosen(path: Path, stored: list[str], names: Sequence[str]) -> dict[str, str]:
    if found := {name: name for name in names if name in stored}:
        return found
    if len(stored) != 1:
        raise InputError(f'{path.name} holds the arrays {listed(stored)}. Call the right one "{names[0]}".')
    return {"": stored[0]}


def _tiff(path: Path) -> Array:
    with tifffile.TiffFile(path) as file:
        if not file.series:
            raise ValueError("it holds no image")
        image: Any = file.series[0]
        if "<Version>" in image.keyframe.description:  # inForm keeps its maps as pages, each with a description
            image = next((page for page in file.pages if INFORM_NUCLEI in page.aspage().description), image)
        planes = math.prod(image.shape) // (image.keyframe.imagelength * image.keyframe.imagewidth)
        if planes > image.keyframe.samplesperpixel or image.keyframe.compression == tifffile.COMPRESSION.JPEG:
            raise _not_labels(path)
        _refuse_large(path, image.shape)
        return image.asarray()


def _refuse_large(path: Path, shape: Sequence[int]) -> None:
    if math.prod(shape) > pictures.MOST_WHOLE_PIXELS:
        raise NotLabels(f"{path.name} is over the limit of {pictures.MOST_WHOLE_PIXELS:,} pixels. Save it smaller.")


def _decoding(path: Path) -> Any:
    return decoding(path, IndexError, KeyError, TypeError, SyntaxError)  # what these decoders raise on a cut file


def _not_labels(path: Path) -> NotLabels:
    return NotLabels(f"{path.name} is not a label image. Save it as one grey or indexed plane, in PNG or TIFF.")
