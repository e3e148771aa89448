"""The `[coding]` table of a design file."""

from typing import Annotated

from pydantic import Field

from .sections import Name, Positive, Section, Texts


class Coding(Section):
    backend: Name = "builtin"
    script_attempts: Annotated[int, Field(gt=0, le=5)] = 5
    agent_seconds: Positive = 1200  # for one attempt of an outside agent
    agent_program: Name | None = None  # where it is not on PATH
    agent_readable: Texts = []  # more folders of its installation
