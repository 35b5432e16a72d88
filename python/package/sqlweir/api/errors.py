"""The exceptions that a project's code may raise or catch."""

from __future__ import annotations

# What to do in place of a part of the API, by its last name.
_INSTEAD = dict.fromkeys(
    ("spark", "snowpark", "bigframe", "fetch_pyspark_df"),
    "return SQL with `is_sql=True` to compute in the warehouse, or read rows with `fetchdf` and return a frame",
) | dict.fromkeys(
    ("connection", "cursor"), "use `engine_adapter.execute` and `fetchall`: the binary holds the connection"
)


class SQLMeshError(Exception):
    """The base of the others, under the name that projects import."""


class ConfigError(SQLMeshError):
    pass


class AuditError(SQLMeshError):
    pass


class MacroEvalError(SQLMeshError):
    pass


class WarehouseError(SQLMeshError):
    """The warehouse rejected a statement."""


class Mistake(SQLMeshError):
    """A wrong use of the API. It is shown by its message and its hint, without a type."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class Unsupported(Mistake, ImportError):
    """A part of SQLMesh's API that sqlweir lacks."""

    def __init__(self, name: str) -> None:
        hint = _INSTEAD.get(name.rpartition(".")[2], "docs/reference/python.md lists what a project can use")
        super().__init__(f"sqlweir does not have SQLMesh's `{name}`", hint)


class UnsupportedAttribute(Mistake, AttributeError):
    """The same for an attribute, so that `hasattr` and `getattr` with a default work."""

    def __init__(self, name: str) -> None:
        missing = Unsupported(name)
        super().__init__(str(missing), missing.hint)


class Partial:
    """The base of a class that has fewer attributes than SQLMesh's of the same name."""

    def __getattr__(self, name: str) -> object:
        raise UnsupportedAttribute(f"{type(self).__name__}.{name}")
