"""Runs a SPARK function or script, inside the sandbox, and reads the table that it writes."""

import ast
import functools
import math
import os
from pathlib import Path
from types import CodeType
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image

from ...study.kernel import Array
from ..readers.pictures import Picture
from ..slide import Slide
from .contract import Presentation
from .view import Pixels, View

FUNCTION = "calculate_features_fun"
ARGUMENTS = ("Eval_Obj", "sign_indices", "cell_ids_in_patches", "patchwise_tissue_masks")
OUTPUT = "output_file_NEW"


def evaluate(code: str, slide: Slide, shown: Presentation, pixels: Pixels | None) -> dict[str, list[float] | None]:
    """Each column's value in each patch, or None for a column that is not numeric."""
    import pandas as pd

    (output := Path("spark.csv").resolve()).unlink(missing_ok=True)
    arguments = View(slide, shown, code, pixels).arguments()
    namespace: dict[str, Any] = {"__name__": "__main__" if FUNCTION not in code else "measure", OUTPUT: str(output)}
    namespace |= {"output_file": str(output), **dict(zip(ARGUMENTS, arguments, strict=True))}
    # A script makes a folder for its table. That table is written to the scratch folder, so there is none to make.
    with np.errstate(all="ignore"), mock.patch.object(os, "makedirs"), mock.patch.object(Path, "mkdir"):
        exec(_compiled(code), namespace)
        if FUNCTION in namespace and not output.exists():
            namespace[FUNCTION](*arguments, str(output))
    if not output.exists():
        raise ValueError("It wrote no table.")
    table = pd.read_csv(output, float_precision="round_trip")
    if "PATCH_ID" not in table or not table.PATCH_ID.is_unique or not table.PATCH_ID.isin(arguments[1]).all():
        raise ValueError("Its table must have a PATCH_ID column, with at most one row for each patch.")
    table = table.loc[:, ~table.columns.str.startswith("Unnamed: ")].set_index("PATCH_ID")
    numeric = table.select_dtypes(["number", "bool"] if len(table) else ["object"]).astype(float).reindex(arguments[1])
    numeric = numeric.replace([math.inf, -math.inf], math.nan)
    return {str(name): numeric[name].tolist() if name in numeric else None for name in table.columns}


@functools.cache
def _compiled(code: str) -> CodeType:
    """A script names a path of its own. That is pointed at ours, as SPARK does when it makes a function of one."""
    tree, ours = ast.parse(code, "<measure>"), ast.Name(OUTPUT, ast.Load())
    calls = [
        node for node in ast.walk(tree) if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "to_csv"
    ]
    if FUNCTION not in code and calls and calls[-1].args:
        path = getattr(calls[-1].args[0], "id", None)
        calls[-1].args[0] = ours
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Assign)
                and path
                and [getattr(target, "id", None) for target in node.targets] == [path]
            ):
                node.value = ours
    return compile(ast.fix_missing_locations(tree), "<measure>", "exec")


def scanned(picture: Picture, um_per_px: float) -> Pixels:
    def crop(box_um: tuple[float, ...], size: tuple[int, int], _: Array) -> Image.Image:
        if picture.channels:
            raise ValueError("It needs a colour image.")
        box = np.array(box_um) / um_per_px
        corner, far = np.floor(box[:2]).astype(int) - 1, np.ceil(box[2:]).astype(int) + 1
        (left, top), (right, bottom) = (
            np.clip(each, 0, [picture.width, picture.height]).tolist() for each in (corner, far)
        )
        canvas = Image.new("RGB", tuple((far - corner).tolist()), "white")
        if left < right and top < bottom:
            canvas.paste(Image.fromarray(picture.window(left, top, right, bottom)), (left - corner[0], top - corner[1]))
        return canvas.resize(size, Image.Resampling.BILINEAR, tuple((box - np.tile(corner, 2)).tolist()))

    return crop


def painted(_: tuple[float, ...], size: tuple[int, int], nucleus: Array) -> Image.Image:
    """For simulated tissue: a grainy purple nucleus on pink, darker the larger it is."""
    purple = np.array([120, 70, 160]) * (1.1 - min(nucleus.sum() / 4000, 0.6))
    grain = np.random.default_rng(nucleus.sum()).normal(0, 12, (size[1], size[0], 1))
    return Image.fromarray(
        (np.where(nucleus[..., None], purple, [230, 180, 210]) + grain).clip(0, 255).astype(np.uint8)
    )
