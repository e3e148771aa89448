"""Takes JSON and code out of the wrapping that models give them."""

import re


def unfenced(text: str) -> str:
    """JSON as models write it: perhaps after their thinking, and perhaps between Markdown fences."""
    text = re.sub(r"(?s)^\s*(<think>)?(?![\s{\[]).*?</think>|^\s*<think>.*?</think>", "", text, count=1).strip()
    return re.sub(r"(?s)^[^{\[]*```(?:json)?\s*(.*)```.*$", r"\1", text)


def unfenced_code(text: str) -> str:
    """A line may introduce the fences."""
    return re.sub(r"(?s)^(?:[^\n]*\n)?\s*```\w*\n(.*)```\s*$", r"\1", text).strip()
