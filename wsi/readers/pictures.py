"""A slide's pixels, read a window at a time: SVS, pyramidal TIFF and OME-TIFF by tile, and PNG or JPEG whole."""

import functools
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from xml.etree import ElementTree

import numpy as np
import tifffile
from PIL import Image

from ...study.errors import InputError
from ...study.kernel import Array
from ...study.packed import decoding

MOST_WHOLE_PIXELS = 2_000_000_000
CACHED_MB = 128
UM_PER_UNIT = {"nm": 1e-3, "µm": 1.0, "um": 1.0, "micron": 1.0, "\\u00B5m": 1.0, "mm": 1e3, "cm": 1e4}
COARSEST_SCAN_UM = 20  # a TIFF's resolution beyond this is a printer's or a screen's, not a microscope's


class Picture(Protocol):
    width: int
    height: int
    channels: list[str]  # empty for a colour picture, whose windows are 8-bit RGB
    um_per_px: float | None  # at full resolution
    shrunk: float

    def window(self, left: int, top: int, right: int, bottom: int) -> Array:
        """Rows, columns and channels of a box that lies within the picture."""
        ...


@contextmanager
def open_picture(path: Path, most_shrunk: float = 1) -> Iterator[Picture]:
    """With `most_shrunk`, a pyramid's smallest level that is at most so many times narrower than the full one."""
    if path.suffix.lower() in (".png", ".jpg", ".jpeg"):
        with open_whole(path) as image:
            yield Whole(image, path)
    else:
        with decoding(path):
            file = tifffile.TiffFile(path)
        with file:
            with decoding(path):
                picture = Tiled(file, path, most_shrunk)
            yield picture


def open_whole(path: Path) -> Image.Image:
    """An image that is decoded in one piece, refused first if that would be too much."""
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is below real masks
    with decoding(path):
        image = Image.open(path)
    if image.width * image.height > MOST_WHOLE_PIXELS:
        image.close()
        raise InputError(f"{path.name} is over the limit of {MOST_WHOLE_PIXELS:,} pixels. Save it smaller, or tiled.")
    return image


class Whole:
    def __init__(self, image: Image.Image, path: Path) -> None:
        self._image, self._path = image, path
        self.width, self.height = image.size
        self.channels = [] if image.mode in ("RGB", "RGBA", "P", "CMYK") else ["channel 1"]
        self.um_per_px: float | None = None
        self.shrunk = 1.0

    def window(self, left: int, top: int, right: int, bottom: int) -> Array:
        with decoding(self._path):
            part = self._image.crop((left, top, right, bottom))
        return np.atleast_3d(np.asarray(part))[..., :1] if self.channels else np.asarray(part.convert("RGB"))


class Tiled:
    """One level of a TIFF's first image. A strip counts as a tile."""

    def __init__(self, file: tifffile.TiffFile, path: Path, most_shrunk: float) -> None:
        if not file.series:
            raise ValueError("it holds no image")
        full: Any = file.series[0].keyframe
        levels: list[Any] = file.series[0].levels
        series = [level for level in levels if full.imagewidth <= most_shrunk * level.keyframe.imagewidth][-1]
        self._path, self.shrunk = path, full.imagewidth / series.keyframe.imagewidth
        self._page: Any = series.keyframe
        self._planes: list[Any] = list(series.pages)
        self.height, self.width = self._page.imagelength, self._page.imagewidth
        if any(series.sizes.get(axis, 1) > 1 for axis in ("depth", "time")) or None in self._planes:
            raise InputError(f"{path.name} is a stack, or lacks a plane. Export one whole plane of each channel.")
        count = len(self._planes) * self._page.samplesperpixel
        colour = self._page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels") if file.ome_metadata else None
        names = [] if pixels is None else [channel.get("Name") for channel in pixels.findall("{*}Channel")]
        named = len(set(names) - {None}) == count
        rgb = colour and self._page.dtype == np.uint8 and len(self._planes) == 1
        self._count = 3 if rgb else count
        self.channels = [] if rgb else [str(names[i]) if named else f"channel {i + 1}" for i in range(count)]
        self.um_per_px = _scale(file, full, pixels)
        self._tile_height = self._page.tilelength or min(self._page.rowsperstrip, self.height)
        self._tile_width = self._page.tilewidth or self.width
        tile_bytes = self._tile_height * self._tile_width * count * self._page.dtype.itemsize
        if tile_bytes > 3 * MOST_WHOLE_PIXELS:
            raise InputError(f"{path.name} is too large for an image without tiles. Save it tiled.")
        self._tile = functools.lru_cache(max((CACHED_MB << 20) // tile_bytes, 2))(self._decode)

    def window(self, left: int, top: int, right: int, bottom: int) -> Array:
        height, width = self._tile_height, self._tile_width
        pixels = np.empty((bottom - top, right - left, self._count), self._page.dtype)
        for y in range(top - top % height, bottom, height):
            for x in range(left - left % width, right, width):
                y0, y1, x0, x1 = max(y, top), min(y + height, bottom), max(x, left), min(x + width, right)
                tile = self._tile(y // height, x // width)[y0 - y : y1 - y, x0 - x : x1 - x, : self._count]
                pixels[y0 - top : y1 - top, x0 - left : x1 - left] = tile
        return pixels

    def _decode(self, row: int, column: int) -> Array:
        across, down = math.ceil(self.width / self._tile_width), math.ceil(self.height / self._tile_height)
        handle, parts = self._page.parent.filehandle, []
        for plane in self._planes:
            for index in range(row * across + column, len(plane.dataoffsets), across * down):
                with decoding(self._path):
                    handle.seek(plane.dataoffsets[index])
                    if len(data := handle.read(plane.databytecounts[index])) < plane.databytecounts[index]:
                        raise ValueError("it is cut short")
                    tile, _, shape = self._page.decode(data or None, index, jpegtables=self._page.jpegtables)
                blank = 0 if self.channels else 255  # a scanner leaves out tiles of bare glass
                parts.append(np.full(shape, blank, self._page.dtype)[0] if tile is None else tile[0])
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)


def _scale(file: tifffile.TiffFile, page: Any, ome: ElementTree.Element | None) -> float | None:
    if ome is not None and ome.get("PhysicalSizeX"):
        unit = UM_PER_UNIT.get(ome.get("PhysicalSizeXUnit", "µm"))
        return unit and float(ome.get("PhysicalSizeX", 0)) * unit
    if stated := re.search(r"\|MPP = ([\d.,]+)", page.description):
        return float(stated[1].replace(",", "."))
    imagej_unit = UM_PER_UNIT.get((file.imagej_metadata or {}).get("unit", ""))
    unit = imagej_unit or {2: 25_400, 3: 10_000}.get(page.resolutionunit)
    scale = unit / page.resolution[0] if unit and page.resolution[0] else math.inf
    return scale if scale < COARSEST_SCAN_UM else None
