"""The `MERGE` statement of `engine_adapter.merge`, for a merge with clauses of its own."""

from __future__ import annotations

from typing import Any

from sqlweir.api import sql

# What those clauses call the two tables.
MERGE_TARGET_ALIAS = "__MERGE_TARGET__"
MERGE_SOURCE_ALIAS = "__MERGE_SOURCE__"
_ALIASES = (MERGE_TARGET_ALIAS, MERGE_SOURCE_ALIAS)


def statement(
    tables: tuple[str, str], columns: list[str], keys: list[str], when_matched: Any, merge_filter: Any, dialect: str
) -> Any:
    """`tables` are the target and the source."""
    from sqlglot import exp

    def of(alias: str, expression: str) -> str:
        node = sql.parse_one(expression, dialect)
        for column in node.find_all(exp.Column):
            column.set("table", exp.to_identifier(alias))
        return sql.to_text(node, dialect)

    def text(clause: Any) -> str:
        return sql.to_text(clause, dialect) if sql.is_node(clause) else str(clause)

    target, source = _ALIASES
    names = [text(exp.to_identifier(name, quoted=True)) for name in columns]
    conditions = [f"{of(target, key)} = {of(source, key)}" for key in keys]
    conditions += [f"({text(merge_filter)})"] if merge_filter else []
    updates = ", ".join(f"{name} = {source}.{name}" for name in names)
    matched = text(when_matched) if when_matched else f"WHEN MATCHED THEN UPDATE SET {updates}"
    values = ", ".join(f"{source}.{name}" for name in names)
    merge = sql.parse_one(
        f"MERGE INTO {tables[0]} AS {target} USING {tables[1]} AS {source} ON {' AND '.join(conditions)} {matched} "
        f"WHEN NOT MATCHED THEN INSERT ({', '.join(names)}) VALUES ({values})",
        dialect,
    )
    # A clause may have written an alias with quotes or without.
    for identifier in merge.find_all(exp.Identifier):
        if identifier.name in _ALIASES:
            identifier.set("quoted", True)
    return merge
