"""Which of QuPath's kinds of object are cells, in GeoJSON and in tables alike."""

from ...study.kernel import Array
from ..segmentation import Labels

ANNOTATIONS = {
    *("annotation", "tmacore", "tma_core", "tma core", "root", "root object"),
    *("pathannotationobject", "tmacoreobject", "pathrootobject"),
}
TILES = {"tile", "pathtileobject"}
LEFT_OUT = "annotations left out"


def not_cells(roles: Labels) -> Array:
    """In a file with nothing but tiles, they are the cells: HoVer-NeXt writes them so."""
    annotations, tiles = roles.among(ANNOTATIONS), roles.among(TILES)
    return annotations | tiles if (~annotations & ~tiles).any() else annotations
