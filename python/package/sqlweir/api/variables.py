"""What macros, models and signals can all ask for: variables, and the names of tables."""

from __future__ import annotations

from typing import Any

from sqlweir.api import dates, sql
from sqlweir.api.adapter import EngineAdapter
from sqlweir.api.errors import Partial
from sqlweir.api.snapshots import Snapshots
from sqlweir.host.channel import Json, channel

MISSING = object()


def fetch(layer: str, name: str, dialect: str) -> Any:
    """The value of a variable of the configuration, of the blueprint or, for `local`, of any sort."""
    answer = channel.call("variable", layer=layer, name=name.lower())
    return MISSING if answer is None else untagged(answer, dialect)


def untagged(tagged: Json, dialect: str) -> Any:
    """A value that the binary has sent under the name of its form."""
    ((form, value),) = tagged.items()
    if form == "json":
        return value
    if form == "sql":
        return sql.parse_one(value, dialect)
    if form == "table":
        from sqlglot import exp

        return exp.to_table(value, dialect=sql.known_dialect(dialect))
    time = dates.from_micros(value)
    return {"date": time.date(), "timestamp": time.replace(tzinfo=None), "timestamp_tz": time}[form]


class Variables(Partial):
    def __init__(self, request: Json) -> None:
        self._warehouse = request["warehouse"]
        self._is_signal: bool = request["request"] == "signal"
        self.dialect: str = request.get("dialect") or self._warehouse["dialect"]
        self.default_catalog: str | None = self._warehouse["default_catalog"]

    def var(self, var_name: str, default: Any = None) -> Any:
        value = fetch("configuration", var_name, self.dialect)
        return default if value is MISSING else value

    def blueprint_var(self, var_name: str, default: Any = None) -> Any:
        value = fetch("blueprint", var_name, self.dialect)
        return default if value is MISSING else value

    @property
    def gateway(self) -> str | None:
        name: str | None = self.var("gateway")
        return name

    @property
    def engine_adapter(self) -> EngineAdapter:
        return EngineAdapter(self._warehouse)

    @property
    def snapshots(self) -> Snapshots:
        """The model and its parents. Where code belongs to no model, or is a signal, every model."""
        return Snapshots(self.dialect, self._is_signal)

    def resolve_table(self, model_name: Any) -> str:
        """The table that holds a model's rows in this environment."""
        return str(channel.call("table", name=sql.name_text(model_name, self.dialect)))
