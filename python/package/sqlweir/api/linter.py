"""The base of a project's lint rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlweir.api.errors import Mistake


@dataclass(frozen=True)
class Position:
    """Both count from 0."""

    line: int
    character: int


@dataclass(frozen=True)
class Range:
    start: Position
    end: Position


@dataclass(frozen=True)
class TextEdit:
    path: Any
    range: Range
    new_text: str


@dataclass(frozen=True)
class CreateFile:
    path: Any
    text: str


@dataclass(frozen=True)
class Fix:
    """A rule can offer one. It is not applied."""

    title: str
    edits: Sequence[TextEdit] = ()
    create_files: Sequence[CreateFile] = ()


@dataclass
class RuleViolation:
    rule: Rule
    violation_msg: str
    violation_range: Range | None = None
    fixes: Any = None


class Rule:
    def __init__(self, context: Any) -> None:
        self.context = context

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def summary(self) -> str:
        return " ".join((self.__doc__ or "the model breaks this rule").split())

    def check_model(self, model: Any) -> RuleViolation | list[RuleViolation] | None:
        raise Mistake(f"the rule `{type(self).__name__}` has no `check_model`")

    def violation(
        self, violation_msg: str | None = None, violation_range: Range | None = None, fixes: Any = None
    ) -> RuleViolation:
        return RuleViolation(self, violation_msg or self.summary, violation_range, fixes)
