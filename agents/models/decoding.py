"""Schema-constrained decoding of several requests at once.

The requests are packed into one sequence, in which each sees only their shared opening and its own tokens. So that
opening is computed once, nothing is padded, and the tokens that a schema forces go in together at no extra step.
"""

import os
from pathlib import Path
from typing import Any

import llguidance
import llguidance.hf
import torch
import transformers

from ...study.errors import CellwrightError
from ...study.hub import hardware
from .base import Completion, Request

PACKABLE = {"llama", "mistral", "qwen2", "qwen3"}  # plain attention in every layer, so a mask is all that it takes
MOST_PACKED_TOKENS = 6000
SHARED = -1
TEMPERATURE = 0.8
COMPACT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Reply:
    """One request as it is decoded."""

    def __init__(self, request: Request, prompt: list[int], tokenizer: llguidance.LLTokenizer) -> None:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(request.schema, overrides=COMPACT)  # pyright: ignore
        self.matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        self.request, self.prompt_length, self.tokens = request, len(prompt), list(prompt)
        self.random = torch.Generator().manual_seed(request.seed)
        self.fed = 0
        self._force()

    @property
    def written(self) -> list[int]:
        return self.tokens[self.prompt_length :]

    @property
    def going(self) -> bool:
        return not self.matcher.is_stopped() and len(self.written) < self.request.most_tokens

    def choose(self, logits: torch.Tensor) -> None:
        allowed = torch.frombuffer(bytearray(self.matcher.compute_logit_bias()), dtype=torch.uint8)[: len(logits)] > 0
        logits = logits.masked_fill(~allowed, -torch.inf)
        if self.request.varied:
            token = int(torch.multinomial((logits / TEMPERATURE).softmax(0), 1, generator=self.random))
        else:
            token = int(logits.argmax())
        self.matcher.consume_token(token)
        self.tokens.append(token)
        self._force()

    def _force(self) -> None:
        forced = [] if self.matcher.is_stopped() else self.matcher.compute_ff_tokens()
        if forced:
            self.matcher.consume_tokens(forced)
            self.tokens += forced
        if self.matcher.is_error():
            raise CellwrightError(f"The reply's schema cannot be enforced: {self.matcher.get_error()[:300]}")


class Decoder:
    def __init__(self, folder: Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device, dtype = hardware()
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
        if not self.tokenizer.chat_template:
            raise ValueError("it has no chat template.")
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        self.model = model.to(device).eval()
        config = self.model.config.get_text_config()
        self.vocabulary = llguidance.hf.from_tokenizer(self.tokenizer, max(config.vocab_size, len(self.tokenizer)))
        self.packs = config.model_type in PACKABLE and not getattr(config, "sliding_window", None)

    def decode(self, requests: list[Request]) -> list[Completion]:
        replies = [Reply(request, self._prompt(request), self.vocabulary) for request in requests]
        pack: list[Reply] = []
        for reply in (reply for reply in replies if reply.going):
            if pack and (not self.packs or _packed_length([*pack, reply]) > MOST_PACKED_TOKENS):
                self._decode(pack)
                pack = []
            pack.append(reply)
        self._decode(pack)
        return [
            Completion(
                self.vocabulary.decode_str(r.written), r.prompt_length, len(r.written), not r.matcher.is_stopped()
            )
            for r in replies
        ]

    def _prompt(self, request: Request) -> list[int]:
        options = {"add_generation_prompt": True, "return_dict": False, "enable_thinking": False}
        return self.tokenizer.apply_chat_template(request.messages, **options)

    @torch.inference_mode()
    def _decode(self, replies: list[Reply]) -> None:
        device, cache, owners = self.model.device, None, torch.empty(0, dtype=torch.long)
        shared = _shared_length(replies)
        feed = [(token, place, SHARED) for place, token in enumerate(replies[0].tokens[:shared])] if replies else []
        for reply in replies:
            reply.fed = shared
        while going := [(owner, reply) for owner, reply in enumerate(replies) if reply.going]:
            ends = []
            for owner, reply in going:
                feed += [(reply.tokens[place], place, owner) for place in range(reply.fed, len(reply.tokens))]
                reply.fed = len(reply.tokens)
                ends.append(len(feed) - 1)
            tokens, places, new_owners = torch.tensor(feed).T
            owners, feed = torch.cat([owners, new_owners]), []
            inputs: dict[str, Any] = {"logits_to_keep": 1}
            if len(replies) > 1:
                visible = ((owners == new_owners[:, None]) | (owners == SHARED)).tril(len(owners) - len(tokens))
                mask = torch.zeros(visible.shape, dtype=self.model.dtype).masked_fill(~visible, -torch.inf)
                packed = {
                    "attention_mask": mask[None, None],
                    "position_ids": places[None],
                    "logits_to_keep": torch.tensor(ends),
                }
                inputs = {name: value.to(device) for name, value in packed.items()}
            output = self.model(input_ids=tokens[None].to(device), cache=cache, use_cache=True, **inputs)
            cache = output.cache
            for (_, reply), logits in zip(going, output.logits[0].float().cpu(), strict=True):
                reply.choose(logits)


def _shared_length(replies: list[Reply]) -> int:
    """Each keeps at least its last token, whose logits it needs."""
    return len(os.path.commonprefix([reply.tokens[:-1] for reply in replies]))  # pyright: ignore  # noqa: RUF071


def _packed_length(replies: list[Reply]) -> int:
    return sum(len(reply.tokens) for reply in replies) - _shared_length(replies) * (len(replies) - 1)
