"""A mean-pooled BERT model in NumPy, for queries. Importing PyTorch for one would take three quarters of a search."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer


class Bert:
    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self._weights = load_file(folder / "model.safetensors")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        limits = json.loads((folder / "sentence_bert_config.json").read_bytes())
        self._tokenizer.enable_truncation(limits["max_seq_length"])

    def __call__(self, text: str) -> np.ndarray:
        tokens = self._tokenizer.encode(text).ids
        word, position, kind = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        state = self._normed(word[tokens] + position[: len(tokens)] + kind[0], "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            state = self._added(state, self._attended(state, f"{layer}.attention.self"), f"{layer}.attention.output")
            state = self._added(state, _gelu(self._linear(state, f"{layer}.intermediate.dense")), f"{layer}.output")
        return state.mean(axis=0)

    def _attended(self, state: np.ndarray, name: str) -> np.ndarray:
        shape = len(state), self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(state, f"{name}.{part}").reshape(shape).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = query @ key.mT / query.shape[2] ** 0.5
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        return (shares / shares.sum(axis=2, keepdims=True) @ value).swapaxes(0, 1).reshape(state.shape)

    def _added(self, state: np.ndarray, change: np.ndarray, name: str) -> np.ndarray:
        return self._normed(state + self._linear(change, f"{name}.dense"), name)

    def _linear(self, state: np.ndarray, name: str) -> np.ndarray:
        return (self._weights[f"{name}.weight"] @ state.T).T + self._weights[f"{name}.bias"]

    def _normed(self, state: np.ndarray, name: str) -> np.ndarray:
        spread = np.sqrt(state.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        standard = (state - state.mean(axis=1, keepdims=True)) / spread
        return standard * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)))
