"""Specs of compartments and their borders."""

from typing import Literal

from .base import Form, Radius, Spec

SIGNED = "Outside it, the distance is to the compartment; inside, it is negative, and to the nearest other tissue."
BANDS = {
    "outer": ("outside", "0", "{radius_um}"),
    "inner": ("inside", "-{radius_um}", "0"),
    "both": ("of", "-{radius_um}", "{radius_um}"),
}


class OfRegion(Spec):
    located = False

    cells: tuple[str, ...] = ()
    region: str


class CompartmentShare(OfRegion):
    summary = "share of the tissue's area that a region takes"
    uses_area = True
    form = Form(
        "area_share_{region}",
        "share of the tissue's area in the {region} compartment",
        "It is of areas, not of cells.",
        "fraction",
        "ratio(patch.area_mm2({region}), patch.area_mm2())",
    )

    kind: Literal["compartment_share"] = "compartment_share"

    def check(self) -> None:
        super().check()
        if self.cells:
            raise ValueError("A compartment's share is of area, so it names no cells.")


class ShareInside(OfRegion):
    summary = "share of `cells` that lie in a region"
    form = Form(
        "share_{cells}_inside_{region}",
        "share of {cells} that lie in the {region} compartment",
        "Undefined where the patch has no {cells}.",
        "fraction",
        "cells = {cells}; ratio(len(cells.inside({region})), len(cells))",
    )

    kind: Literal["share_inside"] = "share_inside"


class BorderDistance(OfRegion):
    summary = "mean or median signed µm from `cells` to the border of a region"
    located = True
    form = Form(
        "{statistic}_distance_{cells}_to_{region}_border",
        "{statistic} signed distance from {cells}{where} to the border of the {region} compartment",
        f"{SIGNED} Undefined where there is no such cell or no border.",
        "µm",
        "cells = {cells}; {statistic}(cells.distance_to_border({region}))",
    )

    kind: Literal["border_distance"] = "border_distance"
    statistic: Literal["mean", "median"] = "mean"


class BandDensity(OfRegion):
    summary = "density of `cells` within `radius_um` of a region's border, on its outer side, inner side or both"
    uses_area = True

    kind: Literal["band_density"] = "band_density"
    radius_um: Radius
    side: Literal["both", "outer", "inner"] = "both"

    def chosen_form(self) -> Form:
        words, start, stop = BANDS[self.side]
        return Form(
            "density_{cells}_{side}_{region}_band_{radius_um}um",
            "density of {cells} within {radius_um} µm " + words + " the border of the {region} compartment",
            "The band's area is sampled on a lattice of about 12 µm. Undefined where the patch has none of it.",
            "cells/mm²",
            f"patch.band_density({{classes}}, {{region}}, from_um={start}, to_um={stop})",
        )


class FrontToCore(OfRegion):
    summary = "density of `cells` in a region's outermost `radius_um`, over that deeper in it"
    uses_area = True
    form = Form(
        "front_to_core_{cells}_{region}_{radius_um}um",
        "density of {cells} in the outermost {radius_um} µm of the {region} compartment over that in its core",
        "Areas are sampled on a lattice of about 12 µm. Undefined where the patch has no front, or none in the core.",
        "ratio",
        "front = patch.band_density({classes}, {region}, from_um=-{radius_um}, to_um=0); "
        'core = patch.band_density({classes}, {region}, from_um=-float("inf"), to_um=-{radius_um}); ratio(front, core)',
    )

    kind: Literal["front_to_core"] = "front_to_core"
    radius_um: Radius


class Gradient(OfRegion):
    summary = "how the share of `cells` changes across a region's border, within `radius_um` of it"
    fewest_classes = 2
    form = Form(
        "gradient_{cells}_across_{region}_{radius_um}um",
        "outward gradient of the share of {cells} within {radius_um} µm of the border of the {region} compartment",
        f"The least-squares slope of being one of them on signed distance. {SIGNED} Undefined away from the border.",
        "share per 100 µm",
        "near = patch.cells().where(abs(patch.cells().distance_to_border({region})) <= {radius_um}); "
        "100 * slope(near.distance_to_border({region}), near.is_of({classes}))",
    )

    kind: Literal["gradient"] = "gradient"
    radius_um: Radius

    def check(self) -> None:
        super().check()
        if not self.cells:
            raise ValueError("A gradient needs some cells to take the share of.")
