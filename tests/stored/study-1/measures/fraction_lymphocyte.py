from cellwright.wsi import Patch, ratio


def measure(patch: Patch) -> dict[str, float]:
    """Fraction of Lymphocyte cells among all cells.

    Undefined where the patch has none of the latter. Unit: fraction.
    """
    cells = patch.cells("Lymphocyte")
    among = patch.cells()
    return {"fraction_lymphocyte": ratio(len(cells), len(among))}
