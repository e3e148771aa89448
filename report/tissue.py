"""The tissue behind a parameter: its highest and lowest patches, and a map of it over one slide."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow.parquet
from PIL import Image, ImageColor

from ..study.kernel import Array
from ..study.records import Run, SlideRecord
from ..study.workspace import Study
from ..wsi.cohort import vocabulary_of
from ..wsi.parameters import BOX
from ..wsi.readers.pictures import open_picture
from ..wsi.slide import Slide
from ..wsi.vocabulary import Vocabulary
from . import figures
from .thumbnails import COLOURS, colour_of, data_url, ground, overview

SIDE_PX = 360
SHOWN = 3  # of each end, each from another patient
DOT_UM = 3.5


class Tile(NamedTuple):
    picture: str
    slide: str
    value: float
    width_um: float


class Tissue(NamedTuple):
    highest: list[Tile]
    lowest: list[Tile]
    legend: dict[str, str]
    heat_map: str | None  # a slide of one patch has none
    mapped_slide: str


class Gallery:
    """Shows only these patients, so that the held-out ones stay unseen."""

    def __init__(self, study: Study, run: Run, patients: Iterable[str]) -> None:
        self.study, self.slides, shown = study, run.slides, set(patients)
        self.slide_of = np.repeat(np.arange(len(run.slides)), [slide.patches for slide in run.slides])
        stored = [slide.patient in shown and (study.cache / "slides" / slide.key).exists() for slide in run.slides]
        self.allowed = np.array(stored)[self.slide_of]
        self._pictures: dict[tuple[int, tuple[str, ...]], str] = {}

    def of(self, column: str, unit: str, classes: Iterable[str]) -> Tissue | None:
        """`classes` get colours of their own in a cohort with too many for all."""
        values, areas = self._column(column), self._column("area_mm2")
        if not (usable := self.allowed & ~np.isnan(values)).any():
            return None
        whole = np.flatnonzero(usable & (areas >= np.median(areas[usable]) / 2))  # a sliver's value is mostly noise
        rising = whole[np.argsort(values[whole], kind="stable")]
        every = self._vocabulary.classes
        order = tuple(
            every if len(every) <= len(COLOURS) else dict.fromkeys([*(c for c in classes if c in every), *every])
        )
        highest, lowest = (self._tiles(rows, values, order) for rows in (rising[::-1], rising))
        legend = {name: colour_of(rank) for rank, name in enumerate(order[: len(COLOURS)])}
        if len(order) > len(COLOURS):
            legend["other classes"] = legend.pop(order[len(COLOURS) - 1])
        fullest = np.bincount(self.slide_of[usable]) * 2
        number = (fullest + (np.arange(len(fullest)) == self.slide_of[rising[-1]])).argmax()
        rows, slide = self.slide_of == number, self._open(self.slides[number])
        if rows.sum() == 1:
            return Tissue(highest, lowest, legend, None, self.slides[number].name)
        left, top, step = slide.lattice.left, slide.lattice.top, slide.lattice.pixel_um
        extent = left, left + slide.lattice.columns * step, top + slide.lattice.rows * step, top
        mapped = figures.heat_map(
            np.asarray(overview(slide).convert("RGB")), extent, self._boxes[rows], values[rows], unit
        )
        return Tissue(highest, lowest, legend, mapped, self.slides[number].name)

    def _tiles(self, rows: Array, values: Array, order: tuple[str, ...]) -> list[Tile]:
        chosen: dict[str | None, int] = {}
        for row in rows:
            chosen.setdefault(self.slides[self.slide_of[row]].patient, row)
            if len(chosen) == SHOWN:
                break
        tiles = []
        for row in chosen.values():
            record, box = self.slides[self.slide_of[row]], self._boxes[row]
            if (row, order) not in self._pictures:
                self._pictures[row, order] = self._draw(record, box, order)
            tiles.append(Tile(self._pictures[row, order], record.name, values[row], box[2] - box[0]))
        return tiles

    def _draw(self, record: SlideRecord, box: Array, order: tuple[str, ...]) -> str:
        slide, (left, top, right, bottom) = self._open(record), box
        step = max(right - left, bottom - top) / SIDE_PX
        xs, ys = (
            np.arange(start + step / 2, max(stop, start + step), step) for start, stop in ((left, right), (top, bottom))
        )
        photograph = self._photograph(record, box, step)
        canvas = np.array((photograph or ground(slide, xs, ys)).convert("RGB"))
        x, y = ((along - start) / step for along, start in ((slide.cells.x, left), (slide.cells.y, top)))
        inside = np.flatnonzero((x >= 0) & (x < len(xs)) & (y >= 0) & (y < len(ys)))
        ranks = {name.casefold(): rank for rank, name in enumerate(order)}
        palette = np.array([ImageColor.getrgb(colour_of(ranks[name.casefold()])) for name in slide.classes], np.uint8)
        radius = min(DOT_UM / step / (2 if photograph else 1), 8)  # smaller over an image, to leave the nucleus in view
        down, across = np.mgrid[-8:9, -8:9]
        dot = down**2 + across**2 <= radius**2
        rows = (y[inside, None].astype(int) + down[dot]).clip(0, len(canvas) - 1)
        columns = (x[inside, None].astype(int) + across[dot]).clip(0, canvas.shape[1] - 1)
        canvas[rows, columns] = palette[slide.column("kind")[inside], None]
        slide.release()
        return (
            data_url(Image.fromarray(canvas), "JPEG")
            if photograph
            else data_url(Image.fromarray(canvas).quantize(16, Image.Quantize.MAXCOVERAGE), "PNG")
        )

    def _photograph(self, record: SlideRecord, box: Array, step_um: float) -> Image.Image | None:
        """Of an image with channels, the first is shown in grey."""
        if not (record.image and record.um_per_px and (path := self.study.folder / record.image).exists()):
            return None
        with open_picture(path, max(step_um / record.um_per_px, 1)) as picture:
            wanted = (box / record.um_per_px / picture.shrunk).round().astype(int)
            left, top, right, bottom = wanted.clip(0, [picture.width, picture.height] * 2).tolist()
            if left >= right or top >= bottom:
                return None
            pixels = picture.window(left, top, right, bottom)
            if picture.channels:
                pixels = (
                    255 - 200 * (pixels[..., 0] / max(np.quantile(pixels[..., 0], 0.99), 1e-9)).clip(0, 1)
                ).astype(np.uint8)
        whole = Image.new("RGB", tuple((wanted[2:] - wanted[:2]).tolist()), "white")
        whole.paste(Image.fromarray(pixels), (left - int(wanted[0]), top - int(wanted[1])))
        return whole.resize(tuple(((box[2:] - box[:2]) / step_um).round().clip(1).astype(int).tolist()))

    def _open(self, record: SlideRecord) -> Slide:
        return Slide(self.study.cache / "slides" / record.key, self._vocabulary)

    def _column(self, name: str) -> Array:
        return np.from_dlpack(self._patches.read([name])[0].combine_chunks())

    @cached_property
    def _patches(self) -> pyarrow.parquet.ParquetFile:
        return pyarrow.parquet.ParquetFile(self.study.results / "patches.parquet")

    @cached_property
    def _boxes(self) -> Array:
        return np.column_stack([self._column(side) for side in BOX])

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return vocabulary_of(self.slides, self.study.settings)
