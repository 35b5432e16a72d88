"""Model kinds, as `@model` and `model_defaults` take them."""

from __future__ import annotations

from typing import Any

from sqlweir.api import sql
from sqlweir.api.errors import Mistake
from sqlweir.api.settings import Choice, Settings


class ModelKindName(Choice):
    VIEW = "VIEW"
    FULL = "FULL"
    SEED = "SEED"
    INCREMENTAL_BY_TIME_RANGE = "INCREMENTAL_BY_TIME_RANGE"
    INCREMENTAL_BY_UNIQUE_KEY = "INCREMENTAL_BY_UNIQUE_KEY"
    INCREMENTAL_BY_PARTITION = "INCREMENTAL_BY_PARTITION"
    INCREMENTAL_UNMANAGED = "INCREMENTAL_UNMANAGED"
    SCD_TYPE_2 = "SCD_TYPE_2"
    SCD_TYPE_2_BY_TIME = "SCD_TYPE_2_BY_TIME"
    SCD_TYPE_2_BY_COLUMN = "SCD_TYPE_2_BY_COLUMN"
    EMBEDDED = "EMBEDDED"
    EXTERNAL = "EXTERNAL"
    CUSTOM = "CUSTOM"
    MANAGED = "MANAGED"


class OnDestructiveChange(Choice):
    ERROR = "ERROR"
    WARN = "WARN"
    ALLOW = "ALLOW"
    IGNORE = "IGNORE"


OnAdditiveChange = OnDestructiveChange


class IntervalUnit(Choice):
    YEAR = "year"
    MONTH = "month"
    DAY = "day"
    HOUR = "hour"
    HALF_HOUR = "half_hour"
    QUARTER_HOUR = "quarter_hour"
    FIVE_MINUTE = "five_minute"


class TimeColumn(Settings):
    @classmethod
    def create(cls, v: Any, dialect: str) -> TimeColumn:
        """Reads `column` or `(column, 'format')`. The format gets Python's codes."""
        from sqlglot import Dialect, exp
        from sqlglot.time import format_time

        if isinstance(v, cls):
            return v
        if v is None:
            raise Mistake("there is no `time_column`", "add it to `materialization_properties`")
        column, *formats = v.expressions if isinstance(v, exp.Tuple) else [v.unnest() if sql.is_node(v) else v]
        codes = Dialect.get_or_raise(sql.known_dialect(dialect)).TIME_MAPPING
        time_format = format_time(formats[0].name, codes) if formats else "%Y-%m-%d"
        return cls(
            column=column if isinstance(column, exp.Column) else sql.parse_one(sql.name_text(column, dialect), dialect),
            format=time_format,
        )


class ModelKind(Settings):
    def __getattr__(self, attribute: str) -> Any:
        """Answers `is_full`, `is_incremental_by_time_range` and the like."""
        kind = str(vars(self).get("name"))
        tests = {f"is_{name.lower()}": kind == name for name in ModelKindName.__members__}
        tests["is_scd_type_2"] = kind.startswith("SCD_")
        tests["is_incremental"] = kind.startswith(("INCREMENTAL_", "SCD_"))
        tests["is_symbolic"] = kind in ("EMBEDDED", "EXTERNAL")
        tests["is_materialized"] = kind not in ("EMBEDDED", "EXTERNAL", "VIEW")
        return tests[attribute] if attribute in tests else super().__getattr__(attribute)


def _kind(title: str, name: ModelKindName) -> Any:
    return type(title, (ModelKind,), {"IMPLIED": {"name": name}})


ViewKind = _kind("ViewKind", ModelKindName.VIEW)
FullKind = _kind("FullKind", ModelKindName.FULL)
SeedKind = _kind("SeedKind", ModelKindName.SEED)
IncrementalByTimeRangeKind = _kind("IncrementalByTimeRangeKind", ModelKindName.INCREMENTAL_BY_TIME_RANGE)
IncrementalByUniqueKeyKind = _kind("IncrementalByUniqueKeyKind", ModelKindName.INCREMENTAL_BY_UNIQUE_KEY)
IncrementalByPartitionKind = _kind("IncrementalByPartitionKind", ModelKindName.INCREMENTAL_BY_PARTITION)
IncrementalUnmanagedKind = _kind("IncrementalUnmanagedKind", ModelKindName.INCREMENTAL_UNMANAGED)
SCDType2ByTimeKind = _kind("SCDType2ByTimeKind", ModelKindName.SCD_TYPE_2_BY_TIME)
SCDType2ByColumnKind = _kind("SCDType2ByColumnKind", ModelKindName.SCD_TYPE_2_BY_COLUMN)
EmbeddedKind = _kind("EmbeddedKind", ModelKindName.EMBEDDED)
ExternalKind = _kind("ExternalKind", ModelKindName.EXTERNAL)
CustomKind = _kind("CustomKind", ModelKindName.CUSTOM)
ManagedKind = _kind("ManagedKind", ModelKindName.MANAGED)

KINDS = {str(kind.IMPLIED["name"]): kind for kind in ModelKind.__subclasses__()}
