"""Segmented slides: readers, the columnar store, geometry, and the library that measures are written against."""

from .slide import Cells, Patch, Slide
from .summaries import cv, mean, median, quantile, ratio, sd

__all__ = ["Cells", "Patch", "Slide", "cv", "mean", "median", "quantile", "ratio", "sd"]
