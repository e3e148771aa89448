"""What a TCGA barcode, such as TCGA-A6-2671-11A-01-TS1, says about a slide."""

import re

PATIENT = re.compile(r"^TCGA-\w\w-\w{4}(?=-|$)")
PARTS = re.compile(r"TCGA-(?P<site>\w\w)-\w{4}(?:-(?P<sample>\d\d)|$)", re.IGNORECASE)


def site_of(name: str) -> str | None:
    """The tissue source site."""
    return match["site"].upper() if (match := PARTS.match(name)) else None


def is_normal(name: str) -> bool:
    """Sample types 01 to 09 are tumours, 10 to 19 normal tissue, and 20 to 29 controls."""
    return bool((match := PARTS.match(name)) and 10 <= int(match["sample"] or 0) < 30)
