"""The first argument of a macro, and of a model that returns SQL."""

from __future__ import annotations

import string
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from typing import Any

from sqlweir.api import snapshots, sql
from sqlweir.api.errors import Mistake
from sqlweir.api.settings import Choice
from sqlweir.api.variables import MISSING, Variables, fetch
from sqlweir.host.channel import Json, channel

# The one column of a model whose columns are not known while the project is being read.
UNKNOWN_COLUMNS = "__schema_unavailable_at_load__"


class RuntimeStage(Choice):
    LOADING = "loading"
    CREATING = "creating"
    EVALUATING = "evaluating"
    PROMOTING = "promoting"
    DEMOTING = "demoting"
    AUDITING = "auditing"
    TESTING = "testing"
    BEFORE_ALL = "before_all"
    AFTER_ALL = "after_all"


class _Template(string.Template):
    delimiter = "@"


class _Texts(dict[str, str]):
    """The text of each variable that a template names."""

    def __init__(self, evaluator: MacroEvaluator, own: dict[str, Any]) -> None:
        self._values = ChainMap({name.lower(): value for name, value in own.items()}, evaluator.locals)
        self._dialect = evaluator.dialect

    def __missing__(self, name: str) -> str:
        value = self._values[name.lower()]
        if isinstance(value, str):
            return value
        if sql.is_node(value) and (value.is_string or value.key == "identifier" or _is_bare_column(value)):
            return str(value.name)
        return to_sql(value, self._dialect)


def _is_bare_column(node: Any) -> bool:
    return node.key == "column" and not node.table


def to_sql(value: Any, dialect: str) -> str:
    """A value as SQL, where text is a string literal."""
    from sqlglot import exp

    return sql.to_text(value if sql.is_node(value) else exp.convert(value), dialect)


class Locals(MutableMapping[str, Any]):
    """Every macro variable. Each is fetched when it is read, so that the binary knows what a result depends on."""

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect

    def __getitem__(self, name: str) -> Any:
        value = fetch("local", name, self._dialect)
        if value is MISSING:
            raise KeyError(name)
        return value

    def __setitem__(self, name: str, value: Any) -> None:
        channel.call("define", name=name.lower(), sql=to_sql(value, self._dialect))

    def __delitem__(self, name: str) -> None:
        raise Mistake("a macro variable cannot be removed")

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in channel.call("variables", layer="local") if name in self])

    def __len__(self) -> int:
        return sum(1 for _ in self)


class MacroEvaluator(Variables):
    def __init__(self, request: Json) -> None:
        super().__init__(request)
        self.locals = Locals(self.dialect)

    def _local(self, name: str) -> Any:
        if name not in self.locals:
            raise Mistake(f"`{name}` has no value at the stage `{self.runtime_stage}`")
        return self.locals[name]

    @property
    def runtime_stage(self) -> str:
        return str(self.locals["runtime_stage"])

    @property
    def this_model(self) -> str:
        return sql.to_text(self._local("this_model"), self.dialect)

    @property
    def this_model_fqn(self) -> str:
        return str(channel.call("model_name"))

    @property
    def this_env(self) -> Any:
        return self._local("this_env")

    @property
    def schemas(self) -> Any:
        return self._local("schemas")

    @property
    def views(self) -> Any:
        return self._local("views")

    @property
    def variables(self) -> dict[str, Any]:
        layers = ("configuration", "blueprint")
        names = ((layer, name) for layer in layers for name in channel.call("variables", layer=layer))
        return {name: fetch(layer, name, self.dialect) for layer, name in names}

    def columns_to_types(self, model_name: Any) -> dict[str, Any]:
        columns = channel.call("columns", name=sql.name_text(model_name, self.dialect)) or [(UNKNOWN_COLUMNS, "")]
        return {name: sql.data_type(text, self._warehouse["dialect"]) for name, text in columns}

    def get_snapshot(self, model_name: Any) -> snapshots.Snapshot | None:
        return snapshots.find(sql.name_text(model_name, self.dialect), self.dialect)

    def template(self, text: Any, local_variables: dict[str, Any]) -> str:
        """The text with the values of `@name` and `@{name}`. An unknown name stays as it is."""
        return _Template(str(text)).safe_substitute(_Texts(self, local_variables))

    def eval_expression(self, node: Any) -> Any:
        """What `@EVAL` gives for a node, as a value of Python's."""
        if not sql.is_node(node):
            return node
        result = self.parse_one(channel.call("expand", sql=f"@EVAL({sql.to_text(node, self.dialect)})")).unnest()
        if result.is_number and not result.is_int:
            return float(result.to_py())
        return result.to_py() if result.key in ("literal", "neg", "boolean", "null") else result

    def resolve_tables(self, query: Any) -> Any:
        from sqlglot import exp

        names = {sql.to_text(exp.table_(*reversed(table.parts)), self.dialect) for table in query.find_all(exp.Table)}
        tables = {name: self.resolve_table(name) for name in sorted(names) if "." in name}
        return exp.replace_tables(query, tables, dialect=sql.known_dialect(self.dialect))

    def parse_one(self, text: str, into: Any = None, **options: Any) -> Any:
        return sql.parse_one(text, self.dialect, into, **options)

    def transform(self, expression: Any) -> Any:
        """Macros in a result are expanded once it has been returned, so there is nothing to do here."""
        return expression
