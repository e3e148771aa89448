"""The words of a query that carry its meaning."""

import re
import unicodedata

STOPWORDS = frozenset(
    re.findall(
        r"\w+",
        """a about also an and any are as at be been being between both but by can could did do does each for from had
        has have here how if in into is it its may more most no not of on or other our should so some such than that
        the their them then there these they this those through to using was we were what when where which while who
        why will with would""",
    )
)


def keywords(text: str) -> list[str]:
    """Letters and digits alone, so no word is an operator in any query language. Each comes once, in order."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower())
    return [word for word in dict.fromkeys(words) if word not in STOPWORDS]
