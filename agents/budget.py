"""What calls cost, and the bound on what one run may spend."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ..study.agency import ModelChoice
from ..study.errors import CellwrightError
from ..study.records import Call
from .models import Request

# US dollars for a million tokens in and out, where the study gives none. They are assumed, not any provider's list.
ASSUMED_PRICES = (5.0, 25.0)
FREE = ("local/", "ollama/")
CHARACTERS_PER_TOKEN = 3  # fewer than prose has, so that an estimate errs high


def tokens_in(text: object) -> int:
    return -(-len(str(text)) // CHARACTERS_PER_TOKEN)


def cost_usd(choice: ModelChoice, prompt_tokens: float, reply_tokens: float) -> float:
    assumed = (0.0, 0.0) if choice.model.startswith(FREE) else ASSUMED_PRICES
    given = choice.usd_per_million_in, choice.usd_per_million_out
    price_in, price_out = (default if own is None else own for own, default in zip(given, assumed, strict=True))
    return (prompt_tokens * price_in + reply_tokens * price_out) / 1e6


class Budget:
    """A call is made only if the most that it could cost still fits, beside the most that those under way could."""

    def __init__(self, usd: float) -> None:
        self.usd, self.spent = usd, 0.0
        self._reserved: list[float] = []
        self._changed = threading.Condition()

    @contextmanager
    def spending(self, call: Call, choice: ModelChoice, request: Request) -> Iterator[None]:
        most = cost_usd(choice, tokens_in([request.messages, request.schema]), request.most_tokens)
        with self._changed:
            self._changed.wait_for(lambda: not self._reserved or self.spent + sum(self._reserved) + most <= self.usd)
            if self.spent + most > self.usd and most:
                raise CellwrightError(
                    f"Stopped before passing the budget of ${self.usd:g}: ${self.spent:.2f} is spent, and the "
                    "next call "
                    f"could cost ${most:.2f}. Finished work is kept. Run again to go on, or raise limits.budget_usd."
                )
            self._reserved.append(most)
        try:
            yield
        finally:
            with self._changed:
                call.usd = cost_usd(choice, call.prompt_tokens, call.reply_tokens)
                self.spent += call.usd
                self._reserved.remove(most)
                self._changed.notify_all()
