"""`engine_adapter`: statements and queries, which the binary runs on the batch's own connection."""

from __future__ import annotations

import contextlib
import hashlib
import uuid
from collections.abc import Iterator
from typing import Any

from sqlweir.api import merge, sql
from sqlweir.api.errors import Mistake, Partial
from sqlweir.host import results, rows
from sqlweir.host.channel import Json, channel

# Each column's type, as text or as a sqlglot node.
Types = dict[str, Any]


class EngineAdapter(Partial):
    def __init__(self, warehouse: Json) -> None:
        self._quote_mark: str = warehouse["identifier_quote"]
        self.dialect: str = warehouse["dialect"]
        self.DIALECT = self.dialect
        self.default_catalog: str | None = warehouse["default_catalog"]

    def _text(self, statement: Any, quote_identifiers: bool = False) -> str:
        if not sql.is_node(statement):
            return str(statement)
        return sql.to_text(statement, self.dialect, identify=quote_identifiers)

    def _quoted(self, name: str) -> str:
        mark = self._quote_mark
        return mark + name.replace(mark, mark * 2) + mark

    def _list(self, names: Any) -> str:
        return ", ".join(map(self._quoted, names))

    def execute(
        self, expressions: Any, ignore_unsupported_errors: bool = False, quote_identifiers: bool = True
    ) -> None:
        for statement in expressions if isinstance(expressions, (list, tuple)) else [expressions]:
            channel.call("execute", sql=self._text(statement, quote_identifiers))

    def fetchall(
        self, query: Any, ignore_unsupported_errors: bool = False, quote_identifiers: bool = False
    ) -> list[tuple[Any, ...]]:
        return results.fetch(self._text(query, quote_identifiers), self.dialect, self._quoted).rows()

    def fetchone(
        self, query: Any, ignore_unsupported_errors: bool = False, quote_identifiers: bool = False
    ) -> tuple[Any, ...] | None:
        return next(iter(self.fetchall(query, quote_identifiers=quote_identifiers)), None)

    def fetchdf(self, query: Any, quote_identifiers: bool = False) -> Any:
        return results.fetch(self._text(query, quote_identifiers), self.dialect, self._quoted).frame(self.dialect)

    def get_current_catalog(self) -> str | None:
        return self.default_catalog

    def _described(self, query: str) -> dict[str, str]:
        return dict(channel.call("describe", sql=query))

    def columns(self, table_name: Any, include_pseudo_columns: bool = False) -> Types:
        described = self._described(f"SELECT * FROM {self._text(table_name)}")
        return {name: sql.data_type(text, self.dialect) for name, text in described.items()}

    def table_exists(self, table_name: Any) -> bool:
        return bool(channel.call("exists", name=self._text(table_name)))

    @contextlib.contextmanager
    def transaction(self, condition: bool | None = None) -> Iterator[None]:
        """The batch's transaction is open already."""
        yield

    def create_schema(self, schema_name: Any, ignore_if_exists: bool = True, **_: Any) -> None:
        self.execute(f"CREATE SCHEMA {'IF NOT EXISTS ' * ignore_if_exists}{self._text(schema_name)}")

    def create_table(
        self, table_name: Any, target_columns_to_types: Types | None = None, exists: bool = True, **options: Any
    ) -> None:
        types = _given_types(target_columns_to_types, options) or {}
        columns = ", ".join(f"{self._quoted(name)} {self._text(kind)}" for name, kind in types.items())
        self.execute(f"CREATE TABLE {'IF NOT EXISTS ' * exists}{self._text(table_name)} ({columns})")

    def drop_schema(self, schema_name: Any, ignore_if_not_exists: bool = True, cascade: bool = False) -> None:
        self.execute(
            f"DROP SCHEMA {'IF EXISTS ' * ignore_if_not_exists}{self._text(schema_name)}{' CASCADE' * cascade}"
        )

    def create_table_like(self, target_table_name: Any, source_table_name: Any, exists: bool = True) -> None:
        self.create_table(target_table_name, self.columns(source_table_name), exists)

    def create_index(self, table_name: Any, index_name: str, columns: Any, exists: bool = True) -> None:
        """Does nothing on the warehouses where SQLMesh's does nothing."""
        table = self._text(table_name)
        if self.dialect == "postgres":
            # A name belongs to the schema, which all of a model's tables share.
            suffix = hashlib.sha256(f"{table} {index_name}".encode()).hexdigest()[:16]
            name = f"{index_name.encode()[:45].decode(errors='ignore')}__{suffix}"
            index = f"{'IF NOT EXISTS ' * exists}{self._quoted(name)}"
            self.execute(f"CREATE INDEX {index} ON {table} ({self._list(columns)})")
        elif self.dialect == "mysql":
            self.execute(f"CREATE INDEX {self._quoted(index_name)} ON {table} ({self._list(columns)})")

    def update_table(self, table_name: Any, properties: dict[str, Any], where: Any = None) -> None:
        from sqlglot import exp

        self.execute(exp.update(table_name, properties, where=where, dialect=sql.known_dialect(self.dialect)))

    def drop_table(self, table_name: Any, exists: bool = True) -> None:
        self.execute(f"DROP TABLE {'IF EXISTS ' * exists}{self._text(table_name)}")

    def create_view(self, view_name: Any, query_or_df: Any, replace: bool = True) -> None:
        self.execute(f"CREATE {'OR REPLACE ' * replace}VIEW {self._text(view_name)} AS {self._text(query_or_df)}")

    def drop_view(self, view_name: Any, ignore_if_not_exists: bool = True) -> None:
        self.execute(f"DROP VIEW {'IF EXISTS ' * ignore_if_not_exists}{self._text(view_name)}")

    def delete_from(self, table_name: Any, where: Any) -> None:
        self.execute(f"DELETE FROM {self._text(table_name)} WHERE {self._text(where)}")

    def ctas(
        self,
        table_name: Any,
        query_or_df: Any,
        target_columns_to_types: Types | None = None,
        exists: bool = True,
        **options: Any,
    ) -> None:
        if exists and self.table_exists(table_name):
            return
        types = _given_types(target_columns_to_types, options)
        if types is None and _is_query(query_or_df):
            self.execute(f"CREATE TABLE {self._text(table_name)} AS {self._text(query_or_df)}")
            return
        self.create_table(table_name, types or rows.guess_types(query_or_df), exists=False)
        self.insert_append(table_name, query_or_df, types)

    def insert_append(
        self, table_name: Any, query_or_df: Any, target_columns_to_types: Types | None = None, **options: Any
    ) -> None:
        table = self._text(table_name)
        names = list(_given_types(target_columns_to_types, options) or self._names(query_or_df))
        if not _is_query(query_or_df):
            rows.send(query_or_df, channel.call("destination", name=table, columns=names), self.dialect)
            return
        self.execute(f"INSERT INTO {table} ({self._list(names)}) {self._select(names, query_or_df)}")

    def replace_query(
        self, table_name: Any, query_or_df: Any, target_columns_to_types: Types | None = None, **options: Any
    ) -> None:
        """Replaces a table's rows, or creates it. One that exists keeps its columns."""
        types = _given_types(target_columns_to_types, options)
        if not self.table_exists(table_name):
            self.ctas(table_name, query_or_df, types, exists=False)
            return
        with self._staged(table_name, query_or_df, types) as (staged, names):
            self.delete_from(table_name, "TRUE")
            self.insert_append(table_name, f"SELECT {self._list(names)} FROM {staged}")

    def merge(
        self,
        target_table: Any,
        source_table: Any,
        target_columns_to_types: Types | None = None,
        unique_key: Any = (),
        when_matched: Any = None,
        merge_filter: Any = None,
        **options: Any,
    ) -> None:
        """Replaces the rows that have the same key, and adds the others."""
        if not unique_key:
            raise Mistake("`merge` has no `unique_key`", "give it a list of columns")
        keys = [self._text(key) for key in unique_key]
        with self._staged(target_table, source_table, _given_types(target_columns_to_types, options)) as (
            staged,
            names,
        ):
            if when_matched or merge_filter:
                tables = (self._text(target_table), staged)
                self.execute(self._text(merge.statement(tables, names, keys, when_matched, merge_filter, self.dialect)))
                return
            listed = ", ".join(f"{key} AS sqlweir_key_{index}" for index, key in enumerate(keys))
            same = " AND ".join(f"sqlweir_key_{index} = {key}" for index, key in enumerate(keys))
            self.delete_from(target_table, f"EXISTS (SELECT 1 FROM (SELECT {listed} FROM {staged}) AS k WHERE {same})")
            self.insert_append(target_table, f"SELECT {self._list(names)} FROM {staged}")

    def _names(self, query_or_df: Any) -> list[str]:
        return list(self._described(self._text(query_or_df))) if _is_query(query_or_df) else rows.names(query_or_df)

    def _select(self, names: list[str], query: Any) -> str:
        return f"SELECT {self._list(names)} FROM (\n{self._text(query)}\n) AS {self._quoted('query')}"

    @contextlib.contextmanager
    def _staged(self, table: Any, query_or_df: Any, types: Types | None) -> Iterator[tuple[str, list[str]]]:
        """Computes rows into a table beside another, since their query may read that one."""
        names = list(types or self._names(query_or_df))
        schema = self._text(table).rpartition(".")[0]
        staged = ".".join(filter(None, [schema, self._quoted(f"sqlweir_rows_{uuid.uuid4().hex[:12]}")]))
        self.execute(f"CREATE TABLE {staged} AS SELECT {self._list(names)} FROM {self._text(table)} LIMIT 0")
        self.insert_append(staged, query_or_df, dict.fromkeys(names))
        yield staged, names
        self.drop_table(staged)


def _is_query(value: object) -> bool:
    return isinstance(value, str) or sql.is_node(value)


def _given_types(given: Types | None, options: dict[str, Any]) -> Types | None:
    """The argument had another name in earlier releases of SQLMesh."""
    types: Types | None = given or options.get("columns_to_types")
    return types
