"""What an idea must say, and may say, to mean each kind of spec.

A rule is matched against the idea's tags, with A for the measured cells, B for the others, R for "in a compartment",
J for an adjective that means it, G for a region that is measured, D for a distance, F for a feature and N for a number.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    kind: str
    cues: str  # groups of words, of which each must be there in one of its forms
    allowed: str = ""  # other words that it may have, beside those of EVERYWHERE
    order: str = ""  # a pattern that must be found in it
    never: str = "$^"  # a pattern that must not
    choices: dict[str, dict[str, str]] = {}  # field: word: the value that the word chooses


EVERYWHERE = set("of in inside at as all each cell nuclear that tissue colon wide index".split())  # noqa: SIM905
# For these, a compartment holds both populations. For any other pair it holds only the measured cells.
SHARED_COMPARTMENT = {"fraction", "ratio", "mixing", "colocalisation"}

WHO = r"(?:(?:all|each|J|other) )*"
NEAR = "within near around neighbour with from to"
WORDS = r"(?:[a-z_]+ |[JRD] )*"
A_THEN_B = rf"A {WORDS}B"
FEATURE = "level among over"

RULES = [
    Rule("density", "density|per_area", "number over area within", never=r"over (?!all|tissue|area)|within (?!tissue)"),
    Rule(
        "fraction",
        "fraction",
        "among number relative over",
        order=(
            rf"^(?!.*B)|A {WORDS}(?:among|of|relative|over) {WHO}B|B (?:R )?that A|(?:among"
            rf"|of) {WHO}B (?:R )?fraction {WORDS}A"
        ),
        never=(
            r"^(?!.*B).*fraction of (?:all )?A that|of (?:all )?J A|of (?:all )?tissue"
            r"|fraction of (?:all )?A .*that B"
        ),
    ),
    Rule(
        "ratio",
        "ratio|per|over|colon",
        "to number between and relative density",
        A_THEN_B,
        never=r"density (?!.*ratio)(?<!ratio density )",
    ),
    Rule(
        "nearest_distance",
        "distance",
        "nearest from to between and among per neighbour other",
        order=(
            rf"^(?!.*nearest {WHO}A)(?!.*to {WHO}A)(?:.*A .*B|.*(?:nearest|to) {WHO}B .*A)|^(?!.*B).*nearest"
            rf"|nearest B (?:to|from|at) {WHO}A"
        ),
        never=r"nearest A .*B|(?<!nearest )B .*to .*A|^(?!.*nearest).*all B|nearest that",
    ),
    Rule(
        "share_with_neighbour",
        "fraction within|near|with",
        f"{NEAR} nearest other distance",
        order=rf"^(?!.*fraction of {WHO}B).*A {WORDS}B",
        never=r"(?:among|of) (?:all )?neighbour|neighbour .*A|all cell|A (?:R )?among",
    ),
    Rule(
        "neighbour_count",
        "number|neighbour",
        f"{NEAR} per other",
        order=(
            rf"other A {WORDS}each $|B {WORDS}(?:each|per|around|of) {WHO}A|(?:each|per|at|does"
            rf"|around) {WHO}A {WORDS}number {WORDS}B|number of B {WORDS}near {WHO}A"
        ),
        never=r"^(?!.*(?:mean|each|per|around))|(?:each|per) B",
    ),
    Rule(
        "neighbourhood_share",
        "fraction neighbour|around",
        "within among",
        order=(
            rf"(?:neighbour|cell) {WORDS}A {WORDS}B|B {WORDS}(?:among|of|in) (?:all )?(?:cell |D |A )?(?:neighbour"
            rf"|around)|A neighbour {WORDS}that B"
        ),
    ),
    Rule("mixing", "mixing", "with and between to within over", A_THEN_B),
    Rule("co_occurrence", "cooccurrence", f"{NEAR} and between ratio", rf"B {WORDS}A"),
    Rule("enrichment", "enrichment", f"{NEAR} and between relative permuted over", A_THEN_B),
    Rule("niche_share", "fraction commonest|niche", f"{NEAR} type", A_THEN_B),
    Rule("hot_spots", "hot_spot", "fraction within", rf"fraction {WORDS}A {WORDS}B"),
    Rule(
        "ripley",
        "ripley|k|l|g|pcf k|l|g|pcf",
        f"{NEAR} and between relative",
        order=rf"B {WORDS}(?:around|relative|near) {WHO}A|A (?:to|and|with) B|^(?!.*B)",
        choices={"function": {"k": "k", "l": "l", "g": "g", "pcf": "pcf"}},
    ),
    Rule(
        "coverage",
        "area|tissue|coverage|f fraction|coverage|f",
        "within from nearest ripley near",
        r"(?:area|tissue) .*D .*A|coverage|\bf\b",
    ),
    Rule("clark_evans", "clark_evans", "clustered dispersed clustering cluster or permuted ratio nearest relative"),
    Rule("colocalisation", "colocalisation", "square with and between to over", A_THEN_B),
    Rule(
        "graph",
        "graph|delaunay|knn degree|edge_length|clustering",
        "within between among border to neighbour with number",
        choices={
            "graph": {"graph": "radius", "delaunay": "delaunay", "knn": "knn"},
            "measure": {"degree": "degree", "edge_length": "edge_length_um", "clustering": "clustering"},
        },
    ),
    Rule(
        "clusters",
        "cluster|clustered fraction|size|number|hull|dispersion",
        "within graph distance per area with",
        never=r"number of (?:A )?cluster|per_area|^(?!.*(?:per|size) ).*number|^(?!.*hull).*area",
        choices={
            "measure": {
                "fraction": "share",
                "size": "size",
                "number": "size",
                "hull": "hull_area",
                "dispersion": "dispersion",
            }
        },
    ),
    Rule(
        "diversity",
        "diversity|shannon|simpson|gini",
        "type among within",
        choices={"index": {"shannon": "shannon", "simpson": "simpson", "gini": "gini"}},
    ),
    Rule("compartment_share", "fraction area|tissue", "compartment"),
    Rule(
        "share_inside",
        "fraction",
        "within",
        rf"fraction (?:of )?(?:all )?A (?:that )?G(?! {WORDS}(?:cell|nuclear))|of (?:all )?A fraction (?:that )?G",
        r"among|cell|as ",
    ),
    Rule("border_distance", "distance border|signed", "from to between and nearest relative"),
    Rule(
        "band_density",
        "density|per_area border|band|outside|inner|both|around",
        "within from to number among",
        order=r"within|outside|inside|inner|both|around",
        never=r"outside D|around (?:G )?border|wide .*both|both .*wide|inside (?:D|band)",
        choices={"side": {"around": "outer", "outside": "outer", "inside": "inner", "inner": "inner", "both": "both"}},
    ),
    Rule(
        "front_to_core",
        "core front|outer|border|band relative|ratio|over|to",
        "density to inner within between and",
        never=r"core .*(?:front|outer|border|band)",
    ),
    Rule("gradient", "gradient", "fraction border among within both over from outside band"),
    Rule("feature_summary", "", f"{FEATURE} variation between", never=r"between (?!A)"),
    Rule("positive_share", "fraction above|more", f"{FEATURE} positive with"),
    Rule("h_score", "h_score", f"{FEATURE} above more with and"),
    Rule(
        "autocorrelation",
        "moran|geary|lag|autocorrelation|hot_spot",
        f"{FEATURE} within neighbour fraction between",
        choices={"statistic": {"moran": "moran", "geary": "geary", "lag": "lag", "hot_spot": "hot_spots"}},
    ),
    Rule("alignment", "alignment", "orientation within neighbour with to other among between"),
]
