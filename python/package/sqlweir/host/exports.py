"""Makes `import sqlmesh` and its submodules give sqlweir's API."""

from __future__ import annotations

import importlib
import importlib.machinery
from types import ModuleType
from typing import Any

from sqlweir.api.errors import Unsupported

# The module of `sqlweir.api` that has each name. Every module of SQLMesh's that is listed below offers all of them.
_HOMES = {
    "adapter": "EngineAdapter",
    "arguments": "SQL",
    "console": "get_console",
    "context": "Context ExecutionContext",
    "dates": """DatetimeRange DatetimeRanges TimeLike make_exclusive make_inclusive make_inclusive_end now now_ds
        now_timestamp to_date to_datetime to_ds to_time_column to_timestamp to_ts to_tstz yesterday yesterday_ds
        yesterday_timestamp""",
    "decorators": "macro model signal",
    "errors": "AuditError ConfigError MacroEvalError SQLMeshError",
    "evaluator": "MacroEvaluator RuntimeStage",
    "kinds": """CustomKind EmbeddedKind ExternalKind FullKind IncrementalByPartitionKind IncrementalByTimeRangeKind
        IncrementalByUniqueKeyKind IncrementalUnmanagedKind IntervalUnit ManagedKind ModelKind ModelKindName
        OnAdditiveChange OnDestructiveChange SCDType2ByColumnKind SCDType2ByTimeKind SeedKind TimeColumn ViewKind""",
    "linter": "CreateFile Fix Position Range Rule RuleViolation TextEdit",
    "materialization": "CustomMaterialization",
    "merge": "MERGE_SOURCE_ALIAS MERGE_TARGET_ALIAS",
    "models": "DF ExternalModel Model PythonModel Query QueryOrDF SeedModel SqlModel TableName",
    "snapshots": "Snapshot",
    "sql": "normalize_model_name parse parse_one",
    "validators": """bool_validator column_validator list_of_fields_validator model_validator
        validate_list_of_strings validate_string""",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

_MODULES = """core core._typing core.config core.config.categorizer core.config.common core.config.connection
    core.config.format core.config.gateway core.config.janitor core.config.linter core.config.migration
    core.config.model core.config.naming core.config.plan core.config.root core.config.run core.config.scheduler
    core.config.ui core.console
    core.context core.dialect core.engine_adapter core.engine_adapter._typing core.engine_adapter.base
    core.linter core.linter.rule core.macros core.model core.model.decorator core.model.definition core.model.kind
    core.node core.notification_target core.signal core.snapshot core.snapshot.definition core.snapshot.evaluator
    core.user integrations integrations.github integrations.github.cicd integrations.github.cicd.config utils
    utils.date utils.errors utils.pydantic"""
_KNOWN = {"sqlmesh"} | {f"sqlmesh.{name}" for name in _MODULES.split()}


def export(module: str, name: str) -> Any:
    """The value of a name in one of the modules."""
    if name == "__all__":
        from sqlweir.api.config import CLASSES

        return list(CLASSES) if ".config" in module else ["ExecutionContext", "SQL", "macro", "model", "signal"]
    if name.startswith("_") or f"{module}.{name}" in _KNOWN or f"{module}.{name}" in ("sqlweir.api", "sqlweir.deploy"):
        raise AttributeError(name)
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"sqlweir.api.{_HOME_OF[name]}"), name)

    from sqlweir.api.config import CLASSES

    if name in CLASSES:
        return CLASSES[name]
    raise Unsupported(f"{module}.{name}")


class StandIn:
    """The finder and loader of the `sqlmesh` package."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name in _KNOWN:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if name.startswith("sqlmesh."):
            raise Unsupported(name)
        return None

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: export(module.__name__, name)
