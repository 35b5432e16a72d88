"""A model, as lint rules and custom materializations see it."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from sqlweir.api import dates, sql
from sqlweir.api.errors import Mistake, Partial
from sqlweir.api.kinds import KINDS, CustomKind, IntervalUnit, TimeColumn
from sqlweir.api.validators import run_validators
from sqlweir.host.channel import Json
from sqlweir.host.setting import setting

# Names for annotations.
DF = Any
Query = Any
QueryOrDF = Any
TableName = Any

_PLAIN = "name fqn dialect owner description project cron start end stamp tags column_descriptions lookback batch_size"
_PLAIN += " gateway forward_only"


class Model(Partial):
    is_sql = False
    is_python = False
    is_seed = False
    custom_kind: Any = CustomKind
    enabled = True
    name: str
    fqn: str
    dialect: str

    def __init__(self, facts: Json) -> None:
        self._facts = facts
        vars(self).update({name: facts[name] for name in _PLAIN.split()})
        self._path = Path(setting.root, facts["path"])
        self.depends_on = set(facts["depends_on"])
        self.interval_unit = IntervalUnit(facts["interval_unit"])
        self.schema_name, self.view_name = self.name.split(".")[-2:]

    def _nodes(self, texts: list[str]) -> list[Any]:
        return [sql.parse_one(text, self.dialect) for text in texts]

    def _by_name(self, pairs: dict[str, str]) -> dict[str, Any]:
        return dict(zip(pairs, self._nodes(list(pairs.values()))))

    @functools.cached_property
    def kind(self) -> Any:
        options = {"forward_only": self._facts["forward_only"], "lookback": self._facts["lookback"]}
        if self._facts["kind"] == "CUSTOM":
            properties = self.custom_materialization_properties
            kind = self.custom_kind(materialization_properties=properties, dialect=self.dialect, **options)
            run_validators(kind)
            return kind
        if self._facts["time_column"]:
            options["time_column"] = self.time_column
        return KINDS[self._facts["kind"]](**options)

    @property
    def time_column(self) -> TimeColumn | None:
        from sqlglot import exp

        if self._facts["kind"] == "CUSTOM":
            return getattr(self.kind, "time_column", None)
        found = self._facts["time_column"]
        return found and TimeColumn(column=exp.column(found["name"], quoted=True), format=found["format"])

    def convert_to_time_column(self, time: Any, columns_to_types: dict[str, Any] | None = None) -> Any:
        """A time as a literal that can be compared with the time column."""
        from sqlglot import exp

        if self.time_column is None:
            return exp.convert(time)
        types = {name.lower(): kind for name, kind in (columns_to_types or self.columns_to_types or {}).items()}
        name = self.time_column.column.name
        if name.lower() not in types:
            raise Mistake(f"the model has no column `{name}`", "correct its `time_column`")
        return dates.to_time_column(time, types[name.lower()], self.dialect, self.time_column.format)

    @property
    def columns_to_types(self) -> dict[str, Any] | None:
        return {name: sql.data_type(text, self.dialect) for name, text in self._facts["columns"]} or None

    @property
    def columns_to_types_or_raise(self) -> dict[str, Any]:
        columns = self.columns_to_types
        if columns is None:
            raise Mistake(f"the columns of {self.name} are not known here", "list them in its query or its `columns`")
        return columns

    @property
    def signals(self) -> list[tuple[str, dict[str, Any]]]:
        return [(name, self._by_name(arguments)) for name, arguments in self._facts["signals"]]

    @property
    def pre_statements(self) -> list[Any]:
        return self._nodes(self._facts["pre_statements"])

    @property
    def post_statements(self) -> list[Any]:
        return self._nodes(self._facts["post_statements"])

    @property
    def on_virtual_update(self) -> list[Any]:
        return self._nodes(self._facts["on_virtual_update"])

    @property
    def clustered_by(self) -> list[Any]:
        return self._nodes(self._facts["clustered_by"])

    @property
    def virtual_properties(self) -> dict[str, Any]:
        return self._by_name(dict(self._facts["virtual_properties"]))

    @property
    def audits(self) -> list[tuple[str, dict[str, Any]]]:
        return [(name, self._by_name(arguments)) for name, arguments in self._facts["audits"]]

    @property
    def grains(self) -> list[Any]:
        return self._nodes(
            [grain[0] if len(grain) == 1 else f"({', '.join(grain)})" for grain in self._facts["grains"]]
        )

    @property
    def references(self) -> list[Any]:
        return self._nodes(self._facts["references"])

    @property
    def unique_key(self) -> list[Any]:
        return self._nodes(self._facts["unique_key"])

    @property
    def partitioned_by(self) -> list[Any]:
        return self._nodes(self._facts["partitioned_by"])

    @property
    def physical_properties(self) -> dict[str, Any]:
        return self._by_name(dict(self._facts["physical_properties"]))

    @property
    def custom_materialization_properties(self) -> dict[str, Any]:
        nodes = self._by_name(self._facts["materialization_properties"])
        return {name: node.to_py() if node.key in ("literal", "boolean") else node for name, node in nodes.items()}

    def render_query(self, **_: Any) -> Any:
        return None

    def ctas_query(self, **_: Any) -> Any:
        """A query with the model's columns and no rows."""
        from sqlglot import exp

        columns = self.columns_to_types_or_raise.items()
        return exp.select(*(exp.cast(exp.null(), kind).as_(name, quoted=True) for name, kind in columns)).limit(0)


class SqlModel(Model):
    is_sql = True

    @functools.cached_property
    def query(self) -> Any:
        """With its macros expanded."""
        if self._facts["query"] is None:
            raise Mistake(f"the query of {self.name} is not known here", "use its `columns_to_types` or `depends_on`")
        return sql.parse_one(self._facts["query"], self.dialect)

    @property
    def columns_to_types(self) -> dict[str, Any] | None:
        """Those that it declares, or else those that its query names. Only a cast gives one of those a type."""
        if self._facts["columns"] or self._facts["query"] is None or self.query.is_star:
            return super().columns_to_types
        unknown = sql.data_type("", self.dialect)
        selected = ((one.output_name, one.unalias()) for one in self.query.selects)
        return {name: node.to if node.key in ("cast", "trycast") else unknown for name, node in selected}

    def render_query(self, **_: Any) -> Any:
        return self.query

    render_query_or_raise = render_query


class PythonModel(Model):
    is_python = True


class SeedModel(Model):
    is_seed = True


class ExternalModel(Model):
    pass


def described(facts: Json) -> Model:
    classes = {"query": SqlModel, "python": PythonModel, "seed": SeedModel, "external": ExternalModel}
    return classes[facts["body"]](facts)
