"""The `context` of a model that returns frames, of a signal, and of a lint rule."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sqlweir.api import sql
from sqlweir.api.errors import Partial
from sqlweir.api.models import Model
from sqlweir.api.variables import Variables
from sqlweir.host.setting import setting


class ExecutionContext(Variables):
    @property
    def default_dialect(self) -> str:
        return self.dialect

    @property
    def is_restatement(self) -> bool | None:
        """Only a signal is told, and none is asked about a restatement."""
        return False if self._is_signal else None

    def table(self, model_name: Any) -> str:
        return self.resolve_table(model_name)

    def fetchdf(self, query: Any, quote_identifiers: bool = False) -> Any:
        return self.engine_adapter.fetchdf(query, quote_identifiers)


class Context(Partial):
    """The project, as far as a lint rule sees it."""

    def __init__(self, models: list[Model], dialect: str, default_catalog: str | None) -> None:
        self.models = {model.fqn: model for model in models}
        self.path = Path(setting.root)
        self.default_dialect = dialect
        self.default_catalog = default_catalog

    def get_model(self, name: Any, raise_if_missing: bool = False) -> Model | None:
        full_name = sql.normalize_model_name(name, self.default_catalog, self.default_dialect)
        return self.models[full_name] if raise_if_missing else self.models.get(full_name)
