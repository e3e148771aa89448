"""The numbers that a cell can have, in words."""

from typing import NamedTuple


class Feature(NamedTuple):
    """A number that each cell has."""

    words: str
    unit: str
    formula: str = ""


ELLIPSE = "of the ellipse with the outline's second moments"
MOMENT_FEATURES = {
    "area_um2": Feature("nuclear area", "µm²"),
    "perimeter_um": Feature("nuclear perimeter", "µm"),
    "circularity": Feature("nuclear circularity", "0 to 1", "Circularity is 4π × area / perimeter²."),
    "eccentricity": Feature("nuclear eccentricity", "0 to 1", f"Eccentricity is that {ELLIPSE}."),
    "major_axis_um": Feature("nuclear major axis", "µm", f"The axis is that {ELLIPSE}."),
    "minor_axis_um": Feature("nuclear minor axis", "µm", f"The axis is that {ELLIPSE}."),
    "orientation_deg": Feature("nuclear orientation", "degrees", "It is the major axis's angle from x towards y."),
}
HULL_FEATURES = {
    "solidity": Feature("nuclear solidity", "0 to 1", "Solidity is area / area of the convex hull."),
    "max_feret_um": Feature("largest nuclear diameter", "µm", "It is the largest Feret (calliper) diameter."),
    "min_feret_um": Feature("smallest nuclear diameter", "µm", "It is the smallest Feret (calliper) diameter."),
}
SHAPES = MOMENT_FEATURES | HULL_FEATURES

TEXTURE = (
    "It is that of the co-occurrence of 16 grey levels in adjacent pixels, so it depends on the scan's resolution."
)
STAINS = {
    "haematoxylin_mean": Feature("nuclear haematoxylin", "absorbance"),
    "haematoxylin_sd": Feature("nuclear spread of haematoxylin", "absorbance", "It is the SD over a nucleus's pixels."),
    "eosin_mean": Feature("nuclear eosin", "absorbance"),
    "chromatin_clumping": Feature("chromatin clumping", "fraction", "It is the share of pixels 20% above their mean."),
    "texture_contrast": Feature("nuclear texture contrast", "levels²", TEXTURE),
    "texture_homogeneity": Feature("nuclear texture homogeneity", "0 to 1", TEXTURE),
    "texture_energy": Feature("nuclear texture energy", "0 to 1", TEXTURE),
    "texture_correlation": Feature("nuclear texture correlation", "−1 to 1", TEXTURE),
}
KNOWN = SHAPES | STAINS | {"nucleus_to_cell_ratio": Feature("nucleus-to-cell ratio", "0 to 1", "It is of areas.")}
DIRECTIONAL = {"orientation_deg"}  # it changes with how the slide lay in the scanner


def describe(feature: str) -> Feature:
    return KNOWN.get(feature) or Feature(feature, f"as {feature}")
