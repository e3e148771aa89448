from cellwright.wsi import specs
from cellwright.wsi.vocabulary import Vocabulary

VOCABULARY = Vocabulary(
    classes=["a", "b", "c"], compartments=["Nest", "Stroma"], features=["area_um2", "orientation_deg"]
)
CHOICES = {"other": ["b"], "radius_um": 20, "region": "Nest", "feature": "area_um2", "threshold": 38, "size": 25}
CHOICES |= {"weak": 30, "moderate": 40, "strong": 50}


def every_spec(cells="a"):
    """Each kind, with each value of each of its choices."""
    for kind in specs.KINDS.values():
        fields = {name: value for name, value in CHOICES.items() if name in kind.model_fields}
        fields |= {} if kind in (specs.Diversity, specs.CompartmentShare) else {"cells": [cells]}
        fields |= {"other": [cells, "b"]} if kind is specs.Fraction else {}
        options = {name: getattr(field.annotation, "__args__", ()) for name, field in kind.model_fields.items()}
        each = [kind(**fields, **{name: v}) for name in options for v in options[name] if isinstance(v, str)]
        yield from {spec.name: spec for spec in each}.values()
