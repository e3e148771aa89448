"""Joins tags that say one thing: "tumor cell nuclei", "in the stromal compartment", "B or T cells"."""

from .tagging import Tag

PLACE_NOUNS = ("compartment", "area", "tissue")
JOINING = ("or", "plus", "comma", "and")
WITHIN = ("in", "inside", "within")
QUOTIENTS = {"density", "per_area", "fraction", "ratio", "over", "colon", "diversity"}


def joined(tags: list[Tag]) -> list[Tag]:
    """After this, IN is a place that something lies in, and a NAME whose `value` is set could be a place."""
    tags = _lists(_nouns(_without_asides(tags)))
    if any(tag.kind in QUOTIENTS for tag in tags):  # anywhere else, a total may be a sum
        tags = [Tag("all") if tag.kind == "total" else tag for tag in tags]
    half = len(tags) // 2
    return tags[:half] if tags[:half] == tags[half:] else tags  # shorthand, and then what it stands for


def _without_asides(tags: list[Tag]) -> list[Tag]:
    """Drops "at least 1" before a class, and a family's name before the list of its members."""
    kinds, kept, skip = [tag.kind for tag in tags], [], 0
    for place, tag in enumerate(tags):
        following = kinds[place + 1 : place + 5]
        if tag.kind == "above" and following[:2] == ["NUMBER", "NAME"] and tags[place + 1].value == 1:
            skip = 2
        elif tag.kind == "FAMILY":
            noun = following[:1] == ["cell"]
            rest = [kind for kind in following[noun:] if kind != "cell"]
            skip = 1 + noun if rest[:1] == ["NAME"] and set(rest[1:2]) & set(JOINING) else 0
            kept += [Tag("together")] * bool(skip)
        kept += [] if skip else [tag]
        skip = max(skip - 1, 0)
    return kept


def _nouns(tags: list[Tag]) -> list[Tag]:
    done: list[Tag] = []
    for place, tag in enumerate(tags):
        last, following = done[-1] if done else Tag(""), [each.kind for each in tags[place + 1 : place + 2]]
        if tag.kind == "NAME" and tag.value and last.kind in WITHIN and following not in (["FEATURE"], ["border"]):
            done[-1] = Tag("IN", place=tag.place) if tag.place else Tag("ABSENT", tag.value, tag.classes)
        elif tag.kind == "ADJECTIVE" and set(following) & set(PLACE_NOUNS):
            inside = last.kind in WITHIN
            done[len(done) - inside :] = [Tag("IN" if inside else "NAME", "", place=tag.place)]
        elif tag.kind == "NAME" and not tag.classes and not tag.place:
            done.append(Tag("ABSENT", tag.value))
        elif last.kind == "NAME" and last.place and tag.kind == "compartment":
            done[-1] = last._replace(classes=())
        elif last.kind == "NAME" and last.classes and tag.kind == "FEATURE" and tag.value == "area_um2":
            done[-1:] = [Tag("NAME", classes=last.classes), tag]  # "tumor nuclear area" is of cells
        elif not (
            (last.kind in ("NAME", "FAMILY") and tag.kind in ("cell", "nuclear"))
            or (last.kind == "IN" and tag.kind in PLACE_NOUNS)
            or (last.kind in ("cell", "nuclear") and tag.kind == "nuclear")
        ):
            done.append(tag)
    return done


def _lists(tags: list[Tag]) -> list[Tag]:
    """Classes joined by "or" or a plus are one population. By "and" or commas, only if the idea says so."""
    together, done = any(tag.kind == "together" for tag in tags), list[Tag]()
    for tag in tags:
        gap = next((back for back, earlier in enumerate(reversed(done)) if earlier.kind not in JOINING), len(done))
        between, first = {each.kind for each in done[len(done) - gap :]}, done[-gap - 1] if gap < len(done) else Tag("")
        together &= tag.kind != "with"  # "with B and T cells together" asks for both at once
        if (
            tag.kind == first.kind == "NAME"
            and tag.classes
            and first.classes
            and between
            and (together or between & {"or", "plus"})
        ):
            done[-gap - 1 :] = [Tag("NAME", classes=(*first.classes, *tag.classes))]
        else:
            done.append(tag)
    return [tag for tag in done if tag.kind not in ("together", "comma")]
