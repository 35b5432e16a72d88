"""Models as an environment has them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from sqlweir.api import sql
from sqlweir.api.errors import Partial
from sqlweir.api.models import Model, described
from sqlweir.host.channel import Json, channel


class Snapshot(Partial):
    """Its facts are fetched when they are first read."""

    is_model = True
    is_audit = False

    def __init__(self, name: str, dialect: str) -> None:
        """`name` is in full, with double quotes."""
        self.name = name
        self._dialect = dialect

    def __getattr__(self, name: str) -> Any:
        """Answers `is_view`, `is_external` and the like."""
        is_about_kind = name.startswith("is_") and hasattr(self.model.kind, name)
        return getattr(self.model.kind, name) if is_about_kind else super().__getattr__(name)

    @functools.cached_property
    def _facts(self) -> Json:
        return channel.call("snapshot", name=_written(self.name, self._dialect))

    @property
    def parents(self) -> tuple[Snapshot, ...]:
        return tuple(Snapshot(parent, self._dialect) for parent in self._facts["parents"])

    @property
    def intervals(self) -> list[tuple[int, int]]:
        return [(start // 1000, end // 1000) for start, end in self._facts["intervals"]]

    @property
    def version(self) -> Any:
        return self._facts["version"]

    @property
    def model(self) -> Model:
        return described(self._facts["model"])

    node = model
    model_or_none = model

    @property
    def model_kind_name(self) -> Any:
        return self.model.kind.name

    def table_name(self, is_deployable: bool = True) -> str:
        return str(channel.call("table", name=_written(self.name, self._dialect)))


class Snapshots(Mapping[str, Snapshot]):
    """By full name. Any model can be looked up, also one that a loop does not come to."""

    def __init__(self, dialect: str, is_whole_environment: bool = False) -> None:
        self._dialect = dialect
        self._is_whole_environment = is_whole_environment

    def __getitem__(self, name: str) -> Snapshot:
        found = find(_written(name, self._dialect), self._dialect)
        if found is None:
            raise KeyError(name)
        return found

    def __iter__(self) -> Iterator[str]:
        yield from channel.call("snapshots", is_whole_environment=self._is_whole_environment)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def find(name: str, dialect: str) -> Snapshot | None:
    facts = channel.call("snapshot", name=name)
    return None if facts is None else Snapshot(facts["name"], dialect)


def _written(full_name: str, dialect: str) -> str:
    """A full name with the dialect's own quotes."""
    from sqlglot import exp

    return sql.to_text(exp.to_table(full_name), dialect)
