"""The requests that run deployed code. Each function has its request's name."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from sqlweir.api import arguments, dates, sql
from sqlweir.api.adapter import EngineAdapter
from sqlweir.api.context import Context, ExecutionContext
from sqlweir.api.errors import Mistake
from sqlweir.api.evaluator import MacroEvaluator, to_sql
from sqlweir.api.materialization import CustomMaterialization, kind_of
from sqlweir.api.models import described
from sqlweir.api.variables import MISSING, fetch, untagged
from sqlweir.host import duckdb_copy, rows
from sqlweir.host.channel import Json, channel
from sqlweir.host.modules import modules


def macro(request: Json) -> Json:
    """The SQL that a macro gives: one text, or a list of them."""
    function = modules.entry(request["code"])
    evaluator = MacroEvaluator(request)
    if request.get("is_jinja"):
        return _called_in_jinja(function, evaluator, request)
    dialect = evaluator.dialect
    given = [evaluator, *(arguments.parse(text, dialect) for text in request["arguments"])]
    named = {name: arguments.parse(text, dialect) for name, text in request["named"].items()}
    result = arguments.call(function, given, named, dialect)

    def text(value: Any) -> str:
        if isinstance(value, str):
            return str.__str__(value)
        return str(value).upper() if type(value) in (int, bool) else to_sql(value, dialect)

    if result is None:
        return []
    if isinstance(result, (list, tuple)) or inspect.isgenerator(result):
        return [text(item) for item in _flat(result) if item is not None]
    return text(result)


def _called_in_jinja(function: Callable[..., Any], evaluator: MacroEvaluator, request: Json) -> Json:
    """A template passes values and gets one back, whatever the annotations say."""
    dialect = evaluator.dialect
    given = [untagged(value, dialect) for value in request["arguments"]]
    named = {name: untagged(value, dialect) for name, value in request["named"].items()}

    def plain(value: Any) -> Json:
        if value is None or isinstance(value, (str, bool, int, float)):
            return value
        if sql.is_node(value):
            return sql.to_text(value, dialect)
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                raise Mistake("it returned a dict whose keys are not text", "return a list of pairs")
            return {key: plain(item) for key, item in value.items()}
        return [plain(item) for item in value] if isinstance(value, Iterable) else str(value)

    return plain(function(evaluator, *given, **named))


def _flat(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield from _flat(item) if isinstance(item, (list, tuple)) else [item]


def _times(request: Json) -> dict[str, Any]:
    times = {name: dates.from_micros(request[name]) for name in ("start", "end", "execution_time")}
    return {**times, "latest": times["execution_time"]}


def _taken(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    """Those of the arguments that a function takes."""
    parameters = inspect.signature(function).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in offered.items() if takes_all or name in parameters}


def frames(request: Json) -> Json:
    """Runs a model, and sends the rows of its frames. The result is how many frames there were."""
    context = ExecutionContext(request)
    dialect = request["warehouse"]["dialect"]
    count = 0
    with duckdb_copy.offered() if dialect == "duckdb" else contextlib.nullcontext():
        function = modules.entry(request["code"])
        offered = {"context": context, **_times(request), "runtime_stage": request["stage"]}
        for name in inspect.signature(function).parameters.keys() - offered.keys():
            for layer in ("configuration", "blueprint"):
                if (value := fetch(layer, name, context.dialect)) is not MISSING:
                    offered[name] = value
        result = function(**_taken(function, offered))
        if result is None:
            raise Mistake("the model returned nothing", "return a data frame; for no rows, an empty one")
        is_several = not rows.is_frame(result) and isinstance(result, (Iterator, list, tuple))
        for frame in result if is_several else [result]:
            rows.send(frame, channel.call("own_destination"), dialect)
            count += 1
    return count


def signal(request: Json) -> Json:
    """Those of the intervals that are ready."""
    function = modules.entry(request["code"])
    context = ExecutionContext(request)
    batch = [(dates.from_micros(start), dates.from_micros(end)) for start, end in request["intervals"]]
    named = {name: arguments.parse(text, context.dialect) for name, text in request["named"].items()}
    if "context" in inspect.signature(function).parameters:
        named["context"] = context
    result = arguments.call(function, [batch], named, context.dialect)
    if type(result).__name__ in ("bool", "bool_"):
        return request["intervals"] if result else []
    if not isinstance(result, (list, tuple)):
        raise Mistake(f"it returned {type(result).__name__}", "return True, False or some of the intervals")
    ready = [[dates.to_micros(start), dates.to_micros(end)] for start, end in result]
    if not set(map(tuple, ready)) <= set(map(tuple, request["intervals"])):
        raise Mistake("it returned an interval that it was not given", "return True, False or some of the intervals")
    return ready


def lint(request: Json) -> Json:
    """The violations of one rule, each with its model's position."""
    models = [described(facts) for facts in request["models"]]
    warehouse = request["warehouse"]
    rule = modules.entry(request["code"])(Context(models, warehouse["dialect"], warehouse["default_catalog"]))
    violations = []
    for index in request["checked"]:
        found = rule.check_model(models[index]) or []
        violations += [[index, str(one.violation_msg)] for one in (found if isinstance(found, list) else [found])]
    return violations


def _materialization(request: Json) -> tuple[Any, Any]:
    """A custom materialization, and the model as it sees it."""
    found = modules.entry(request["code"])
    model = described(request["model"])
    model.custom_kind = kind_of(found)
    # Its validators run even if nothing looks at the kind.
    _ = model.kind
    materialization = found(EngineAdapter(request["warehouse"]))
    materialization._own_table = request["table"]
    return materialization, model


def create_table(request: Json) -> Json:
    """Has a custom materialization create a table. The result says which of its methods are its own."""
    materialization, model = _materialization(request)
    offered = {
        "table_name": request["table"],
        "model": model,
        "is_table_deployable": request["is_table_deployable"],
        "render_kwargs": _times(request),
        "skip_grants": True,
    }
    materialization.create(**_taken(materialization.create, offered))
    own = type(materialization)
    return {name: getattr(own, name) is not getattr(CustomMaterialization, name) for name in ("create", "delete")}


def materialize(request: Json) -> None:
    """Has a custom materialization write one batch."""
    materialization, model = _materialization(request)
    insert = materialization.insert
    query = sql.parse_one(request["query"], request["warehouse"]["dialect"])
    times = _times(request)
    offered = {"is_first_insert": request["is_first_insert"], "render_kwargs": times, **times}
    insert(request["table"], query, model, **_taken(insert, offered))
