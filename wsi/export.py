"""Patch-level results: stored as Parquet, and written from that for other tools."""

import filecmp
import logging
import math
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ..study.errors import InputError
from ..study.files import building, digest, replacing, write_h5ad
from ..study.progress import tracked
from ..study.records import Parameter, Run, SlideRecord
from ..study.results import read_run
from ..study.spreadsheets import csv_text
from ..study.workspace import Study
from .parameters import BOX, PLACE, PatchTable

log = logging.getLogger("cellwright")


def store_patches(study: Study, run: Run, table: PatchTable) -> None:
    """Exports stay only if all that they were made from is the same."""
    slide = np.repeat(np.arange(len(table.slides)), [each.patches for each in table.slides])
    names = [pa.array([getattr(each, field) for each in table.slides]).take(slide) for field in ("name", "patient")]
    patch = np.concatenate([np.arange(each.patches) for each in table.slides])
    columns = [*names, patch, *table.geometry.T, *table.values.T]
    about = {"run": digest([each.model_dump() for each in run.parameters], [each.um_per_px for each in run.slides])}
    with replacing(path := study.results / "patches.parquet") as draft:
        stored = pa.table(columns, [*PLACE, *(column.name for column in table.columns)], metadata=about)
        pyarrow.parquet.write_table(stored, draft, use_dictionary=False)
        exports = [folder for kind in WRITERS if (folder := study.results / kind).exists()]
        for folder in () if path.exists() and filecmp.cmp(draft, path, shallow=False) else exports:
            log.info("Removing %s, which was exported from other measurements", folder)
            shutil.rmtree(folder)


def export(study: Study, kind: str) -> Path:
    """Writes `results/KIND/` anew from the last measurements."""
    run, folder = read_run(study), study.results / kind
    with building(folder) as draft:
        WRITERS[kind](run, pyarrow.parquet.read_table(study.results / "patches.parquet"), draft)
    return folder


def _spark(run: Run, patches: pa.Table, folder: Path) -> None:
    """A CSV for each slide and idea, with `PATCH_ID` first."""
    by_measure: dict[str, list[str]] = {}
    for name, parameter in _parameters(run).items():
        by_measure.setdefault(parameter.measure, []).append(name)
    for _, name, rows in _by_slide(run, patches):
        columns, own = rows.to_pydict(), folder / name
        own.mkdir(exist_ok=True)
        for measure, names in by_measure.items():
            values = zip(columns["patch"], *(columns[name] for name in names), strict=True)
            (own / f"{measure}.csv").write_text(csv_text(["PATCH_ID", *names], values), encoding="utf-8")


def _anndata(run: Run, patches: pa.Table, folder: Path) -> None:
    """Patches by parameters, with each patch's centre in µm as `obsm["spatial"]`."""
    import anndata
    import pandas as pd

    parameters, table = _parameters(run), patches.to_pandas()
    obs = table[PLACE].set_axis(table.slide + ":" + table.patch.astype(str))
    fields = ["measure", "idea", "unit", "verified", "reason"]
    var = pd.DataFrame(
        [[getattr(each, field) for field in fields] for each in parameters.values()], list(parameters), fields
    )
    data = anndata.AnnData(table[list(parameters)].to_numpy(float), obs=obs, var=var)
    data.obsm["spatial"] = (table[BOX[:2]].to_numpy() + table[BOX[2:]].to_numpy()) / 2
    write_h5ad(folder / "patches.h5ad", data)


def _qupath(run: Run, patches: pa.Table, folder: Path) -> None:
    """Tiles in the slide's pixels, whose measurements QuPath shows as a heat map."""
    names = list(_parameters(run))
    for slide, name, rows in _by_slide(run, patches):
        if not slide.um_per_px:
            raise InputError(
                f"QuPath needs pixels, and the scale of {slide.name} is unknown. Set it, and measure again."
            )
        features = []
        for row in rows.to_pylist():
            left, top, right, bottom = (row[side] / slide.um_per_px for side in BOX)
            ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
            properties = {"objectType": "tile", "measurements": {n: row[n] for n in names if not math.isnan(row[n])}}
            features.append(
                {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": properties}
            )
        (folder / f"{name}.geojson").write_bytes(
            msgspec.json.encode({"type": "FeatureCollection", "features": features})
        )


WRITERS: dict[str, Callable[[Run, pa.Table, Path], None]] = {"spark": _spark, "anndata": _anndata, "qupath": _qupath}


def _parameters(run: Run) -> dict[str, Parameter]:
    return {each.parameter.removesuffix("__mean"): each for each in run.parameters if each.parameter.endswith("__mean")}


def _by_slide(run: Run, patches: pa.Table) -> Iterator[tuple[SlideRecord, str, pa.Table]]:
    """With a name for its files: its own, where that is a safe one."""
    first = 0
    for slide in tracked(run.slides, "Exporting", len(run.slides)):
        safe = re.sub(r"[^\w .+-]|^\.", "_", slide.name)[:150]
        yield (
            slide,
            safe if safe == slide.name else f"{safe}_{digest(slide.name)[:6]}",
            patches.slice(first, slide.patches),
        )
        first += slide.patches
