"""The base of a project's custom materializations."""

from __future__ import annotations

from typing import Any, Generic, TypeVar, get_args

from sqlweir.api.adapter import EngineAdapter
from sqlweir.api.errors import Mistake
from sqlweir.api.kinds import CustomKind
from sqlweir.host.channel import channel

Kind = TypeVar("Kind")

_NOT_CALLED = {"migrate", "promote", "demote"}


class CustomMaterialization(Generic[Kind]):
    _own_table = ""

    def __init__(self, adapter: EngineAdapter) -> None:
        self.adapter = adapter

    def create(self, table_name: str, model: Any, *_: Any, **__: Any) -> None:
        """Creates an empty table with the model's columns."""
        if table_name == self._own_table:
            channel.call("create_own_table")
        else:
            self.adapter.create_table(table_name, model.columns_to_types)

    def delete(self, name: str, **_: Any) -> None:
        """Only the project's own code calls this."""
        self.adapter.drop_table(name)

    def insert(self, table_name: str, query_or_df: Any, model: Any, is_first_insert: bool, **kwargs: Any) -> None:
        """Writes one batch into a table that exists."""
        raise Mistake(f"the materialization `{type(self).__name__}` has no `insert`")

    def append(self, table_name: str, query_or_df: Any, *_: Any, **__: Any) -> None:
        """Only the project's own code calls this: `insert` gets all of a batch's frames as one query."""
        self.adapter.insert_append(table_name, query_or_df)

    def _get_target_and_source_columns(self, model: Any, table_name: str, *_: Any, **__: Any) -> tuple[Any, None]:
        return self.adapter.columns(table_name), None

    def _replace_query_for_model(self, model: Any, name: str, query_or_df: Any, *_: Any, **__: Any) -> None:
        self.adapter.replace_query(name, query_or_df, model.columns_to_types)


def name_of(materialization: type) -> str:
    return str(getattr(materialization, "NAME", materialization.__name__)).lower()


def check_methods(materialization: type) -> None:
    for method in sorted(_NOT_CALLED & set(dir(materialization))):
        hint = "sqlweir changes and publishes the table itself; use `on_virtual_update` for what follows a switch"
        raise Mistake(f"a materialization cannot override `{method}`", hint)


def kind_of(materialization: type) -> Any:
    """The class in the brackets of `CustomMaterialization[...]`."""
    arguments = (argument for base in getattr(materialization, "__orig_bases__", ()) for argument in get_args(base))
    return next((one for one in arguments if isinstance(one, type) and issubclass(one, CustomKind)), CustomKind)
