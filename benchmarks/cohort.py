"""`cellwright measure --panel` as a user runs it, in wall-clock seconds, with the temporary Prefect server."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tissue import MASK_UM, UM_PER_PX, simulate

STUDY = f"""question = "?"
[cohort]
cells = "slides/*.geojson"
regions = "slides/*.png"
um_per_px = {UM_PER_PX}
[cohort.mask]
um_per_px = {MASK_UM}
labels = {{1 = "Tumor", 2 = "Stroma"}}
"""


def write(folder: Path, slides: int, cells: int) -> Path:
    (folder / "slides").mkdir(parents=True)
    (folder / "study.toml").write_text(STUDY)
    for seed in range(slides):
        tissue = simulate("uniform", cells, seed)
        tissue.write_geojson(folder / "slides" / f"{seed}.geojson")
        tissue.write_mask(folder / "slides" / f"{seed}.png")
    return folder


def measure(study: Path, workers: int, *, fresh: bool = True) -> float:
    if fresh:
        shutil.rmtree(study / ".cellwright", ignore_errors=True)
    start, environment = time.perf_counter(), os.environ | {"CELLWRIGHT_WORKERS": str(workers)}
    said = subprocess.run(
        ["cellwright", "measure", study, "--panel"], env=environment, check=True, capture_output=True
    ).stderr
    assert (b"Measuring" in said) == (b"Importing" in said) == fresh
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        tiny = write(Path(root, "tiny"), 2, 500)
        measure(tiny, 2)  # compiles
        fixed = {workers: measure(tiny, workers) for workers in (1, 2)}
        print(f"2 tiny slides, which is the fixed cost: {fixed[1]:.1f} s with one worker, {fixed[2]:.1f} s with two")
        cores = write(Path(root, "cores"), 600, 2000)
        print(f"600 cores of 2,000 cells: {measure(cores, 2):.1f} s; repeated, {measure(cores, 2, fresh=False):.1f} s")
        slides = write(Path(root, "slides"), 40, 500_000)
        one, table = measure(slides, 1), (slides / "results/patients.csv").read_text()
        two = measure(slides, 2)
        assert table == (slides / "results/patients.csv").read_text()
        print(f"40 slides of 500,000 cells: {one:.0f} s with one worker, {two:.0f} s with two: {one / two:.2f}×")
        print(f"Without the fixed cost: {(one - fixed[1]) / (two - fixed[2]):.2f}×")
        print(f"Repeated: {measure(slides, 2, fresh=False):.1f} s")
