"""Segmented slides: readers, the columnar store, geometry, and the library that measures are written against."""

from .library.fields import alignment, gearys_c, getis_ord, hot_spots, morans_i, spatial_lag
from .library.graphs import clusters, delaunay_graph, knn_graph, radius_graph
from .library.patterns import (
    clark_evans,
    co_occurrence,
    enrichment,
    morisita_horn,
    pair_correlation,
    ripley_f,
    ripley_g,
    ripley_k,
    ripley_l,
)
from .patch import Cells, Patch
from .slide import Slide
from .summaries import cv, gini, h_score, mean, median, quantile, ratio, sd, shannon, share_above, simpson, slope

__all__ = [
    "Cells", "Patch", "Slide", "alignment", "clark_evans", "clusters", "co_occurrence", "cv", "delaunay_graph",
    "enrichment", "gearys_c", "getis_ord", "gini", "h_score", "hot_spots", "knn_graph", "mean", "median", "morans_i",
    "morisita_horn", "pair_correlation", "quantile", "radius_graph", "ratio", "ripley_f", "ripley_g", "ripley_k",
    "ripley_l", "sd", "shannon", "share_above", "simpson", "slope", "spatial_lag",
]  # fmt: skip
