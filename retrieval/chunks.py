"""Cuts text into passages of whole sentences, short enough for an embedding model and for a small model's prompt."""

import math
import re
from itertools import groupby

WORDS = 130
LONGEST_WORD = 40  # text without spaces, such as a sequence or Chinese, counts a word for this many characters

SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z(\[])")
WORD = re.compile(rf"\S{{1,{LONGEST_WORD}}}\s?")


def chunks(text: str) -> list[str]:
    """Passages of about equal length, near `WORDS` words at most, which together hold all of the text."""
    pieces = []
    for sentence in SENTENCE_END.split(" ".join(text.split())):
        words = WORD.findall(sentence + " ")
        pieces += [words[start : start + WORDS] for start in range(0, len(words), WORDS)]
    total = sum(map(len, pieces))
    count, done, placed = math.ceil(total / WORDS), 0, []
    for piece in pieces:
        placed.append((int((done + len(piece) / 2) * count / total), "".join(piece)))
        done += len(piece)
    return ["".join(piece for _, piece in group).strip() for _, group in groupby(placed, lambda each: each[0])]
