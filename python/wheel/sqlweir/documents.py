"""The types of sqlweir's JSON. docs/reference/json.md explains each field, and a later release may add more."""

from __future__ import annotations

from typing import Any, Literal, TypedDict, Union


class Location(TypedDict):
    path: str
    line: int
    column: int


class Problem(TypedDict):
    kind: str
    message: str
    hint: str | None
    location: Location | None


class Document(TypedDict):
    version: int
    command: str | None
    ok: bool
    result: Any
    errors: list[Problem]
    warnings: list[Problem]


class Range(TypedDict):
    start: str
    end: str


class Audit(TypedDict):
    audit: str
    blocking: bool


class AuditResult(Audit):
    model: str
    passed: bool
    rows: int


class Model(TypedDict):
    model: str
    selector: str
    kind: str
    path: str
    parents: list[str]
    after: list[str]
    sources: list[str]
    cron: str
    cron_tz: str | None
    interval_unit: str
    owner: str | None
    description: str | None
    tags: list[str]
    audits: list[Audit]


class Computed(TypedDict):
    model: str
    action: str
    ranges: list[Range]
    batches: int


class Work(Computed):
    preview: bool


class Wait(TypedDict):
    model: str
    ranges: list[Range]
    parent: str
    on_prod: bool
    signal: str | None


class Estimate(TypedDict):
    seconds: float
    unknown: int


class Due(TypedDict):
    environment: str
    has_work: bool
    work: list[Work]
    estimate: Estimate | None
    waits: list[Wait]


class Unchanged(TypedDict):
    model: str
    ranges: list[Range]
    reason: str
    saved_seconds: float | None


class Execution(TypedDict):
    computed: list[Computed]
    failed: list[str]
    skipped: list[str]
    unchanged: list[Unchanged]
    identical: list[str]
    waits: list[Wait]
    switched: bool


class Change(TypedDict):
    model: str
    kind: str
    category: str | None
    outcome: str
    placement: str | None
    column_changes: list[str]
    renamed_from: str | None
    diff: str | None


class Plan(TypedDict):
    environment: str
    base: str | None
    has_changes: bool
    changes: list[Change]
    work: list[Work]
    estimate: Estimate | None
    waits: list[Wait]
    uncategorized: list[str]
    applied: bool
    execution: Execution | None


class ModelEvent(TypedDict):
    event: Literal["model_started", "model_finished", "model_skipped", "unchanged", "identical"]
    time: str
    model: str


class FailureEvent(TypedDict):
    event: Literal["model_failed"]
    time: str
    model: str
    errors: list[Problem]


class BatchEvent(TypedDict):
    event: Literal["batch"]
    time: str
    model: str
    action: str
    ranges: list[Range]
    seconds: float
    rows: int | None
    bytes: int | None
    query_id: str | None


class AuditEvent(AuditResult):
    event: Literal["audit"]
    time: str


class WaitEvent(Wait):
    event: Literal["waiting"]
    time: str


class WarningEvent(Problem):
    event: Literal["warning"]
    time: str


class OtherEvent(TypedDict):
    event: Literal["run_started", "work_started", "stale", "lock_wait", "switched", "environment_removed", "dropped"]
    time: str


Event = Union[ModelEvent, FailureEvent, BatchEvent, AuditEvent, WaitEvent, WarningEvent, OtherEvent]
