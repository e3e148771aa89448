"""What may be shown in a terminal."""


def printable(text: str, keep: str = "") -> str:
    """Files' and models' text must not steer it, so control characters other than those in `keep` are blanked."""
    return "".join(character if character.isprintable() or character in keep else " " for character in text)
