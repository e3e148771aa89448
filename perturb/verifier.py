"""Checks a training script with no model: it must train and predict, in the sandbox, on a slice with no test cell."""

import ast
import re
import shutil
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from .. import sandbox
from ..study.compute import Training
from ..study.errors import CellwrightError, InputError, listed
from ..study.files import scratch, write_h5ad
from .export import write_task
from .naming import CONTROL, parts
from .predictions import Predictions
from .screen import Screen
from .splits import Split

MOST_PERTURBATIONS, MOST_CELLS, MOST_GENES = 12, 30, 100  # the cells are those of one condition
MOST_SECONDS, MOST_BYTES = 180, 1 << 20
SAME = 1e-5  # the largest difference between predictions that are one and the same
COMMANDS = "`train --data DIR --model DIR --seed N` and `predict --model DIR --requests FILE --out FILE`"


class Rejected(Exception):
    """The report for the script's author."""


def verify(
    script_text: str, screen: Screen, split: Split, cache_folder: Path, training: Training, *, trusted: bool
) -> str:
    """The empty text if the script passes, or else why not. `trusted` is for an unedited recipe."""
    try:
        _check_text(script_text)
        if not trusted and (reason := sandbox.unavailable()):
            raise CellwrightError(f"Only an unedited recipe can be verified here. {reason}")
        with scratch(cache_folder) as folder:
            given, work = Path(folder).resolve() / "given", Path(folder).resolve() / "work"
            requests, genes, trained = _write_slice(screen, split, given)
            (given / "result.py").write_text(script_text, encoding="utf-8")
            _rehearse(given, work, training, trusted)
            first, again, altered = (_read(work / f"{run}.h5ad", requests, genes, screen) for run in range(3))
            _compare(first, again, altered, requests, trained)
    except Rejected as report:
        return str(report)
    return ""


def _check_text(text: str) -> None:
    if len(text) > MOST_BYTES:
        raise Rejected("result.py is over 1 MB. It must hold code, not data.")
    try:
        compile(tree := ast.parse(text, "result.py"), "result.py", "exec")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise Rejected(f"result.py is not valid Python: {error}.") from None
    if all(isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) for node in tree.body):
        raise Rejected(f"result.py holds no code. It must offer {COMMANDS}.")


def _write_slice(screen: Screen, split: Split, folder: Path) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Writes the slice, and a copy in which the perturbed cells are altered. Both ask for new and trained names."""
    combinations = [name for name in split.train if "+" in name][: MOST_PERTURBATIONS // 3]
    wanted = {*combinations, *(part for name in combinations for part in parts(name))}
    trained = sorted(split.train, key=lambda name: (name not in wanted, "+" in name))[:MOST_PERTURBATIONS]
    new = split.validation[:4]
    small = Split(name=split.name, train=trained, validation=new, test=[]) if new else _without_validation(trained)
    write_task(screen, small, folder / "real", "validation", MOST_CELLS, MOST_GENES)
    requests = pd.DataFrame(screen.conditions_of(small.train + small.validation))[["perturbation", *screen.covariates]]
    requests.to_csv(folder / "requests.csv", index=False)

    shutil.copytree(folder / "real", folder / "altered")
    data: Any = anndata.read_h5ad(folder / "real" / "train.h5ad")
    values, perturbed = data.X.toarray(), (data.obs["perturbation"] != CONTROL).to_numpy()
    codes = pd.factorize(data.obs["perturbation"][perturbed])[0]
    values[perturbed] += np.random.default_rng(0).exponential(values.std() or 1, (len(trained), data.n_vars))[codes]
    data.X = sparse.csr_matrix(values)
    write_h5ad(folder / "altered" / "train.h5ad", data)
    return requests, list(data.var_names), small.train


def _without_validation(trained: list[str]) -> Split:
    if len(trained) < 2:
        raise InputError("A script cannot be verified on one perturbation. Hold out fewer in [split] of design.toml.")
    return Split(name="slice", train=trained[:-1], validation=trained[-1:], test=[])


def _rehearse(given: Path, work: Path, training: Training, trusted: bool) -> None:
    arguments = [str(given / name) for name in ("result.py", "requests.csv", "real", "real", "altered")]
    bounds = sandbox.Bounds(
        min(training.train_seconds, MOST_SECONDS), training.train_memory_mb, training.train_output_mb
    )
    result = sandbox.run_script(
        Path(__file__).with_name("rehearsal.py"), arguments, [given], work, bounds, trusted=trusted
    )

    def left(name: str) -> str:
        return (work / name).read_text(errors="replace") if (work / name).is_file() else ""

    def told(text: str) -> str:
        return _without_values(
            text.replace(f"{work}/", "").replace(f"{given}/", "").replace(str(given.parents[1]), "…")
        )

    if looked := left("looked.txt").splitlines():
        raise Rejected(
            f"The script looks for data that it was not given: {told(listed(dict.fromkeys(looked), 3))}. `train` may "
            "read the task's own files and `predict` the model and the requests, but neither may look for test data."
        )
    if result.error:
        step, cause = "predict" if left("step.txt") == "predict" else "train", result.error.splitlines()[0]
        if failure := left("failure.txt"):
            cause = failure
        elif "usage:" in result.value:
            cause = f"The command line must offer {COMMANDS}."
        elif not left("step.txt") and not cause.startswith("Stopped"):
            raise CellwrightError(f"The verifier could not start. Run `cellwright doctor`. {result.error}")
        raise Rejected(f"`{step}` failed on a small slice of the data.\n{told(cause)}")


def _without_values(text: str) -> str:
    """An error may quote cells. Its shapes and line numbers stay, while decimals and rows of numbers go."""
    text = re.sub(r"(?<![\w.])-?\d+\.\d*(e[-+]?\d+)?(?![\w.])", "#", text)
    return re.sub(r"(?:(?:-?\d+|#)[\s,]+){4,}(?:-?\d+|#)", "…", text)[:1500]


def _read(path: Path, requests: pd.DataFrame, genes: list[str], screen: Screen) -> np.ndarray:
    """The predicted means, in the order of the requests."""
    if not path.is_file():
        raise Rejected(f"The script wrote no predictions. It must offer {COMMANDS}, and write the file `--out`.")
    try:
        data: Any = anndata.read_h5ad(path, backed="r")
        data.file.close()
    except Exception:  # anything can be wrong with a file that a script wrote
        raise Rejected("The predictions are not an .h5ad file. Write them with `AnnData.write_h5ad`.") from None
    if data.shape != (expected := (len(requests), len(genes))):
        raise Rejected(f"The predictions have the shape {data.shape}, not {expected}: a row for each request.")
    if list(data.var_names) != genes:
        raise Rejected("The predictions' `var` must have the genes of train.h5ad, in their order.")
    data = anndata.read_h5ad(path)
    values = data.X.toarray() if sparse.issparse(data.X) else np.asarray(data.X)
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise Rejected("The predictions are not all finite numbers. Check for NaN, also for targets not trained on.")
    if missing := [name for name in requests if name not in data.obs]:
        raise Rejected(f"The predictions' `obs` lacks the requests' columns {listed(missing)}.")
    conditions, places = (
        screen.conditions_of(set(requests["perturbation"])),
        screen.var.index.get_indexer(data.var_names),
    )
    try:
        return Predictions.read(path, screen, as_given=True).of(conditions, places, screen)
    except InputError:
        raise Rejected("The predictions' `obs` must repeat the requests, a row for each.") from None


def _compare(
    first: np.ndarray, again: np.ndarray, altered: np.ndarray, requests: pd.DataFrame, trained: list[str]
) -> None:
    if np.abs(first - again).max() > SAME:
        raise Rejected("Two runs with the same seed gave different predictions. Take all randomness from `--seed`.")
    known = requests["perturbation"].isin(trained).to_numpy()
    settings = requests.drop(columns="perturbation").assign(everywhere=0).iloc[known]
    rivals = [first[known][rows] for rows in settings.groupby(list(settings)).indices.values() if len(rows) > 1]
    if rivals and max(np.ptp(means, axis=0).max() for means in rivals) <= SAME:
        raise Rejected("The predictions are the same for every training perturbation. They must depend on the request.")
    if np.abs(first - altered)[known].max() <= SAME:
        raise Rejected("The predictions stay the same when the perturbed cells change. They must be learnt from them.")
