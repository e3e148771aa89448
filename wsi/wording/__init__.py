"""Reads a person's words as a spec, by rules and a glossary. No model is involved."""

from .reader import Reader, Reading

__all__ = ["Reader", "Reading"]
