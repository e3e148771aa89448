"""One job: train a script on a task's folder, and predict that task's requests. A node runs this module."""

import platform
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from ... import sandbox
from ...study.errors import CellwrightError
from ...study.files import building, sweep, write_text
from ...study.workspace import FORMAT


class Terms(BaseModel):
    """What a script may use."""

    bounds: sandbox.Bounds
    threads: int = 1
    gpu: bool = False


class Order(BaseModel):
    """`job.json`. The time limit is for training and predicting together."""

    format: int = FORMAT
    script: str
    trusted: bool  # an unedited recipe, which also runs where nothing can be confined
    data: Path
    seed: int
    terms: Terms


class Receipt(BaseModel):
    format: int = FORMAT
    node: str
    seconds: float
    confined: bool


@dataclass(frozen=True)
class Job:
    name: str
    folder: Path

    @property
    def done(self) -> Path:
        """It appears whole, and only after a success."""
        return self.folder / "done"

    @property
    def model(self) -> Path:
        return self.done / "model"

    @property
    def predictions(self) -> Path:
        return self.done / "predictions.h5ad"

    @property
    def receipt(self) -> Receipt:
        return Receipt.model_validate_json((self.done / "receipt.json").read_bytes())

    @property
    def error(self) -> str | None:
        return path.read_text("utf-8") if (path := self.folder / "error.txt").exists() else None

    def fail(self, cause: str) -> None:
        write_text(self.folder / "error.txt", cause)

    def place(self, order: Order) -> None:
        """Clears what an earlier attempt left."""
        write_text(self.folder / "job.json", order.model_dump_json(indent=1))
        (self.folder / "error.txt").unlink(missing_ok=True)
        sweep(self.folder, deep=False)

    def run(self) -> None:
        """Leaves `done` or `error`, unless the machine is at fault, as with a full disk."""
        try:
            with building(self.done) as draft:
                _work(Order.model_validate_json((self.folder / "job.json").read_bytes()), draft)
        except CellwrightError as error:
            self.fail(str(error))


def predict(script: str, trusted: bool, model: Path, requests: Path, out: Path, terms: Terms) -> None:
    """The script can read the model and the requests, and no cells. Nor can it change the model."""
    with tempfile.TemporaryDirectory(prefix="cellwright-") as folder:
        written = Path(folder).resolve() / "predictions.h5ad"
        arguments = ["predict", "--model", str(model), "--requests", str(requests), "--out", str(written)]
        _call(script, trusted, arguments, [model, requests], written.parent, terms)
        if not written.is_file():
            raise CellwrightError("`predict` wrote no file.")
        shutil.copyfile(written, out)


def _work(order: Order, folder: Path) -> None:
    start, model, terms = time.monotonic(), folder / "model", order.terms
    arguments = ["train", "--data", str(order.data), "--model", str(model), "--seed", str(order.seed)]
    _call(order.script, order.trusted, arguments, [order.data], model, terms)
    left = replace(terms.bounds, seconds=round(terms.bounds.seconds - (time.monotonic() - start), 1))
    terms = terms.model_copy(update={"bounds": left})
    predict(order.script, order.trusted, model, order.data / "requests.csv", folder / "predictions.h5ad", terms)
    receipt = Receipt(node=platform.node(), seconds=time.monotonic() - start, confined=not sandbox.unavailable())
    write_text(folder / "receipt.json", receipt.model_dump_json())


def _call(script: str, trusted: bool, arguments: list[str], readable: list[Path], writable: Path, terms: Terms) -> None:
    gpu = terms.gpu and Path("/dev/nvidiactl").exists()
    with tempfile.TemporaryDirectory(prefix="cellwright-") as folder:
        write_text(path := Path(folder, "result.py"), script)
        result = sandbox.run_script(
            path, arguments, readable, writable, terms.bounds, threads=terms.threads, gpu=gpu, trusted=trusted
        )
    if result.error:
        raise CellwrightError(f"`{arguments[0]}` failed. {result.error}")


if __name__ == "__main__":
    (job := Job("", Path(sys.argv[1]))).run()
    sys.exit(None if job.done.exists() else job.error)
