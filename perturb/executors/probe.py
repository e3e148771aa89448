"""A job that trains nothing, and tells what a script would find where it runs."""

import json
import shutil
from pathlib import Path

from ...study.errors import CellwrightError
from .job import Job, Order
from .local import Pool
from .slurm import Cluster

SCRIPT = """
import json, socket, sys
from pathlib import Path

if sys.argv[1] == "predict":
    import anndata, sklearn, torch, cellwright.perturb.blocks

    try:
        network = not socket.socket().close()
    except PermissionError:
        network = False
    gpus = sum(int(torch.ones(1, device=f"cuda:{number}").sum()) for number in range(torch.cuda.device_count()))
    Path(sys.argv[-1]).write_text(json.dumps({"network": network, "gpus": gpus}))
"""


def probe(executor: Pool | Cluster, folder: Path) -> str:
    """Describes the node that ran it. `folder` must be shared with the nodes."""
    job = Job("a check of the node", folder)
    if not (folder / "submitted").exists():  # or else an interrupted check is collected
        shutil.rmtree(job.done, ignore_errors=True)
    (data := folder / "task").mkdir(parents=True, exist_ok=True)
    (data / "requests.csv").touch()
    list(executor.run({job: Order(script=SCRIPT, trusted=True, data=data, seed=0, terms=executor.terms)}))
    if not job.done.exists():
        raise CellwrightError(f"cannot run a script. {job.error}")
    receipt, found = job.receipt, json.loads(job.predictions.read_bytes())
    if receipt.confined and found["network"]:
        raise CellwrightError(f"{receipt.node} let a script open a socket. Do not train a model's script there.")
    scripts = "confines scripts" if receipt.confined else "cannot confine scripts, so it runs unedited recipes only"
    return f"{receipt.node} loads the libraries and {scripts}. GPUs in use: {found['gpus']}"
