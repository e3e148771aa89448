"""What the scenes show about one parameter, in words that a coder can act on.

Sound measures move a little with a grid or a permutation. So a change counts only if it is large beside the spread
between replicates, which differ as patients do, and beside the value itself.
"""

import math
from collections.abc import Callable

import numpy as np

from ...study.kernel import Array
from ...study.records import NOT_TESTED, PASSED
from .claims import Claims
from .running import Observed, is_steep
from .scenes import LADDER, RADIUS_UM

SPREADS, SHARE = 0.7, 0.08
PIXEL_FACTORS = (2, 4, 16, 1 / 2, 1 / 4, 1 / 16, 1e6, 1e-6)

INVARIANCES = {
    "repeatable": ("again", "the function is run again", "Seed its random numbers, or draw many more."),
    "position": ("moved", "the tissue is moved", "Use distances between cells, never their coordinates."),
    "rotation": ("turned", "the tissue is turned", 'Treat x and y alike, or say "directional" in the docstring.'),
    "order": ("reordered", "the cells are listed in another order", "Do not use a cell's place in an array."),
}
RESPONSES = ("classes", "compartment", "arrangement", "shape")
PROBES = ("numeric", "run time", *INVARIANCES, "area", "units", "varies", *RESPONSES, "empty")


class Evidence:
    """One parameter's values in every scene."""

    def __init__(self, name: str, observed: Observed) -> None:
        self.scenes = {
            scene: np.array([row.get(name) for row in rows], float) for scene, rows in observed.values.items()
        }
        self.base = self.scenes["base"]
        defined = self.base[np.isfinite(self.base)]
        self.spread = float(defined.std(ddof=1)) if len(defined) > 2 else math.nan
        self.level = _size(defined)
        self.varies = _size(np.diff(self.base[:3])) > 1e-9 * self.level  # on the replicates that responses are tried on

    def change(self, scene: str) -> float:
        """The root mean square, over the replicates on which both are defined."""
        after = self.scenes.get(scene, np.empty(0))
        return _size(after - self.base[: len(after)])

    def responds(self, *scenes: str) -> bool | None:
        """Whether any of these scenes moves it more than running it again does; None if none of them can tell."""
        changes = [change for scene in scenes if not math.isnan(change := self.change(scene))]
        return max(changes) > max(1.2 * self.change("again"), 1e-6 * self.level) if changes and self.varies else None


def judge(
    name: str, observed: Observed, claims: Claims, own: Claims, classes: list[str], truths: dict[str, Array]
) -> dict[str, str]:
    """Each probe's verdict. Any of the function's parameters may meet its `claims`; this one must meet its `own`."""
    verdicts = dict.fromkeys(PROBES, NOT_TESTED)
    if any(name in row and row[name] is None for row in observed.values["base"]):
        return verdicts | {"numeric": "It is not a number."}
    verdicts |= {"numeric": PASSED, "run time": _run_time(observed.seconds)}
    if is_steep(observed.seconds):
        return verdicts
    mine, every = Evidence(name, observed), [Evidence(each, observed) for each in observed.values["base"][0]]
    for probe, (scene, when, advice) in INVARIANCES.items():
        verdicts[probe] = (
            NOT_TESTED if probe == "rotation" and claims.directional else _holds(mine, observed, scene, when, advice)
        )
        if verdicts["repeatable"] not in (PASSED, NOT_TESTED):
            return verdicts
    too_far = claims.farthest_um > RADIUS_UM / 2  # the pieces of tissue are too small for it

    def response(claimed: Callable[[Claims], bool], scenes: list[str], fault: str) -> str:
        answers = [each.responds(*scenes) for each in ([mine] if claimed(own) else every if claimed(claims) else [])]
        return PASSED if any(answers) else fault if False in answers else NOT_TESTED

    by_class = [
        response(
            lambda claim, each=each: each in claim.classes,
            [f"thinned {classes.index(each)}", f"sparse {classes.index(each)}"],
            (
                f"It does not change when most {each} cells become another class, though it is said to be about them. "
                "Check the classes in the code."
            ),
        )
        for each in dict.fromkeys([*claims.classes, *own.classes])
        if each in classes
    ]
    unmoved = "It is said to measure {0}, but does not change when only the cells' {0} does. Use their {1}."
    return verdicts | {
        "area": _area(mine, too_far=too_far),
        "units": _worst(
            [
                _reach(every, claims.reaches_um),
                _unit(mine, truths) if claims.microns and "px" not in name.lower() else NOT_TESTED,
            ]
        ),
        "varies": _varies(mine, too_far=too_far),
        "classes": _worst(by_class),
        "compartment": response(
            lambda claim: claim.compartment,
            ["shifted", "swapped"],
            "It is said to be within a compartment, but does not change when the compartments are redrawn. "
            "Select its cells by compartment.",
        ),
        "arrangement": response(
            lambda claim: claim.arrangement and not too_far, ["rearranged"], unmoved.format("arrangement", "positions")
        ),
        "shape": response(
            lambda claim: claim.shape, ["reshaped"], unmoved.format("shape", "outlines or shape features")
        ),
        "empty": _empty(mine, observed, classes, defined=claims.defined_when_empty or own.defined_when_empty),
    }


def _size(values: Array) -> float:
    defined = values[np.isfinite(values)]
    return float(np.sqrt((defined**2).mean())) if len(defined) else math.nan


def _worst(verdicts: list[str]) -> str:
    return next(
        (each for each in verdicts if each not in (PASSED, NOT_TESTED)), PASSED if PASSED in verdicts else NOT_TESTED
    )


def _run_time(seconds: list[float]) -> str:
    if not is_steep(seconds):
        return PASSED
    return (
        "Its time grows about as the square of the cells. Use count_within, distance_to or a k-d tree, not all pairs."
    )


def _holds(mine: Evidence, observed: Observed, scene: str, when: str, advice: str) -> str:
    if scene in observed.errors:
        return f"It fails when {when}: {observed.errors[scene]}"
    if math.isnan(mine.spread):
        return NOT_TESTED
    if math.isnan(change := mine.change(scene)):
        return f"It becomes undefined when {when}. {advice}"
    if change > SPREADS * mine.spread and change > SHARE * mine.level:
        return (
            f"It changes by {change:.2g} when {when}, and by only {mine.spread:.2g} between different tissues. {advice}"
        )
    return PASSED


def _growth(before: Array, after: Array) -> Array:
    """The logarithm of the ratio of their sizes, which a zero keeps finite."""
    floor = 0.02 * (_size(before) or _size(after))
    return np.log((np.abs(after) + floor) / (np.abs(before) + floor))


def _area(mine: Evidence, *, too_far: bool) -> str:
    larger = mine.scenes.get("larger", np.full(len(mine.base), np.nan))
    both = np.isfinite(larger + mine.base)
    if both.sum() < 4 or not (mine.level or _size(larger)):
        return NOT_TESTED
    small, large = mine.base[both], larger[both]
    growth, copied = _growth(small, large), _growth(mine.base[:3], mine.scenes.get("copied", mine.base[:3]))
    direction, fold = np.sign(growth.mean()), math.exp(abs(growth.mean()))
    consistent = (np.sign(growth) == direction).mean() > 0.8 and abs(growth.mean()) > 1.1 * growth.std(ddof=1)
    as_a_count = bool(np.allclose(copied, math.log(4), atol=0.1))
    if too_far and (not as_a_count or abs(math.log(fold / 4)) > 0.4):
        return NOT_TESTED
    # Four copies of a piece have no sampling noise, so show a slow growth; but their gaps can mislead on their own.
    slowly = fold > 1.08 and (direction * copied > math.log(1.12)).all()
    if slowly or (consistent and (fold > 1.55 or (fold > 1.12 and abs((large - small).mean()) > 2 * mine.spread))):
        return (
            f"It goes from {small.mean():.3g} to {large.mean():.3g} on four times the area of like tissue, so it "
            "measures how much was sampled. Divide counts by an area or another count, and let nothing else depend "
            "on their number."
        )
    return PASSED


def _reach(every: list[Evidence], reaches_um: list[float]) -> str:
    """Cells are set a known distance apart. A value that steps with that distance must step at the one it names."""
    steps = np.zeros(len(LADDER) - 1, bool)
    for each in every:
        for values in (values for scene, values in each.scenes.items() if scene.startswith("ladder")):
            steps |= ~np.isclose(values[1:], values[:-1], rtol=1e-3, equal_nan=True)
    if steps[1] or not steps.any():
        return PASSED if steps[1] else NOT_TESTED
    return (
        f"It is said to reach {reaches_um[0]:g} µm, but reacts to cells at a "
        f"{'shorter' if steps[0] else 'longer'} distance "
        "and not at that one. Check the radius, and that it is in the unit of the positions."
    )


def _unit(mine: Evidence, truths: dict[str, Array]) -> str:
    """If it is proportional to a length, area or density that is known, the factor must not be a pixel's."""
    with np.errstate(all="ignore"):
        ratios = {name: mine.base / truth for name, truth in truths.items()}
    factors = {name: float(each.mean()) for name, each in ratios.items() if each.std() < 0.01 * each.mean()}
    if any(math.isclose(factor, 1, rel_tol=0.03) for factor in factors.values()):
        return PASSED
    for name, factor in factors.items():
        if any(
            math.isclose(factor, wrong, rel_tol=0.03)
            for wrong in PIXEL_FACTORS
            if wrong != 0.5 or not ("axis" in name or "feret" in name)
        ):
            return f"It is {factor:.3g} times the true {name}. Pixels and µm are mixed up somewhere."
    return NOT_TESTED


def _varies(mine: Evidence, *, too_far: bool) -> str:
    values = np.concatenate(
        [values for scene, values in mine.scenes.items() if not scene.startswith(("empty", "absent", "ladder"))]
    )
    defined = values[np.isfinite(values)]
    if len(defined) and np.ptp(defined) > 1e-6 * np.abs(defined).max():
        return PASSED
    return (
        NOT_TESTED
        if too_far
        else f"It is {f'{defined[0]:.3g}' if len(defined) else 'undefined'} on every simulated tissue. Check its logic."
    )


def _empty(mine: Evidence, observed: Observed, classes: list[str], *, defined: bool) -> str:
    for scene, error in observed.errors.items():
        what, _, number = scene.partition(" ")
        when = {
            "empty": "on a patch with no cells",
            "absent": "where there are no {} cells",
            "sparse": "where {} cells are few",
        }
        where = when[what].format(classes[int(number or 0)]) if what in when else "on some simulated tissue"
        return f"It fails {where}: {error}. Return NaN where the value is undefined."
    (value,) = mine.scenes["empty"]
    defined |= value == 0 and _size(mine.scenes["diluted"]) < 0.6 * _size(mine.base[:3])  # it is a density, by any name
    if (
        value == np.round(value)  # a stand-in for NaN, and not a distance to cells in another patch
        and not defined
        and mine.responds(*(scene for scene in mine.scenes if scene.startswith("thinned")))
    ):
        return f"It is {value:.3g} on a patch with no cells. Return NaN where the value is undefined."
    return PASSED
