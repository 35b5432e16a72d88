"""Imports a project's files, and describes what they define. Each request's function has its name."""

from __future__ import annotations

import ast
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

from sqlweir.api.decorators import Registration, macro, model, registrations, signal
from sqlweir.api.errors import Mistake
from sqlweir.deploy import closure, installed, left_out
from sqlweir.deploy.closure import Closure
from sqlweir.deploy.properties import STATEMENTS, Writer
from sqlweir.deploy.sources import Sources
from sqlweir.deploy.statements import Source, Statement
from sqlweir.host import failures
from sqlweir.host.channel import Json
from sqlweir.host.modules import modules
from sqlweir.host.watch import watch

# The arguments of a model's function that are no variables.
_GIVEN = {"context", "start", "end", "execution_time", "latest", "runtime_stage"}


class _Reader:
    """Goes on past a file that is broken."""

    def __init__(self, files: list[str]) -> None:
        self.errors: list[Json] = []
        self.warnings: dict[Statement, Json] = {}
        imported = modules.from_files()
        self.modules = [found for path in files for found in self.attempt(path, 1, modules.import_file, path)]
        # What a file registered before it failed does not count.
        self.registrations = [found for found in registrations if found.module in sys.modules]
        self.sources = Sources(imported, self.registrations)

    def attempt(self, path: str, line: int, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        try:
            return [work(*arguments)]
        except BaseException as error:
            failure = failures.describe(error, modules.lines)
            failure.setdefault("location", failures.location(path, line, modules.lines(path)))
            self.errors.append(failure)
            watch.is_volatile = True
            return []

    def each(self, kind: type, describe: Callable[[Source, Registration], Json]) -> list[Json]:
        found = [(self.sources.get(one.module), one) for one in self.registrations if isinstance(one, kind)]
        attempts = (self.attempt(source.path, one.line, describe, source, one) for source, one in found if source)
        return [described for attempt in attempts for described in attempt]

    def code(self, source: Source, registration: Registration) -> Json:
        found, code = closure.of_registration(self.sources, source, registration)
        self._check_repeatable(found)
        self._warn_of_left_out(found, source)
        return code

    def _warn_of_left_out(self, found: Closure, entry: Source) -> None:
        for source, statement in left_out.assignments(self.sources, found, entry):
            self.warnings[statement] = {
                "kind": "project",
                "message": "this assignment is not deployed, so what its call does is not done when the code runs",
                "hint": "if the call changes a setting, write it on a line of its own without `=`, or in the function",
                "location": _location(source, statement.line),
            }

    def _check_repeatable(self, found: Closure) -> None:
        for source, name in found.constants:
            for binder in source.binders.get(name, []):
                self.check_statement(source, binder)

    def check_statement(self, source: Source, statement: Statement) -> None:
        """What a statement computes at import is cached only if it would come out the same again."""
        if statement.uses and not watch.is_volatile:
            needed = Closure(self.sources, by_value=False)
            needed.add(source, statement)
            watch.is_volatile = needed.traits()["is_volatile"]

    def subclasses(self, folder: str, base: type) -> Iterator[tuple[Source, type]]:
        for module in self.modules:
            source = self.sources.get(module.__name__)
            if source is None or not source.path.startswith(f"{folder}/"):
                continue
            for value in list(vars(module).values()):
                if isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__:
                    yield source, value

    def named_class(self, source: Source, found: type, name: str) -> Json:
        needed, code = closure.of_definition(self.sources, source, found.__name__)
        self._check_repeatable(needed)
        self._warn_of_left_out(needed, source)
        return {"name": name, "code": code, "location": _location(source, _class_line(source, found))}


def _class_line(source: Source, found: type) -> int:
    return next((binder.line for binder in source.binders.get(found.__name__, [])), 1)


def _location(source: Source, line: int) -> Json:
    return failures.location(source.path, line, source.lines)


def library(request: Json) -> Json:
    """The project's macros, signals, lint rules and materializations."""
    from sqlweir.api.linter import Rule
    from sqlweir.api.materialization import CustomMaterialization, check_methods, name_of

    reader = _Reader(request["files"])

    def function(source: Source, found: Registration) -> Json:
        code = {**reader.code(source, found), "metadata_only": bool(found.options.get("metadata_only"))}
        name = found.name or found.function.__name__
        return {"name": name.lower(), "code": code, "location": _location(source, found.line)}

    def functions(kind: type) -> list[Json]:
        own = reader.each(kind, function)
        others = installed.functions(kind)
        names = others.keys() - {found["name"] for found in own}
        place = failures.location(request["files"][0], 1, modules.lines(request["files"][0]))
        return own + [{"name": name, "code": others[name], "location": place} for name in sorted(names)]

    def materialization(source: Source, found: type) -> Json:
        check_methods(found)
        return reader.named_class(source, found, name_of(found))

    def rule(source: Source, found: type) -> Json:
        return reader.named_class(source, found, found.__name__.lower())

    def classes(folder: str, base: type, describe: Callable[[Source, type], Json]) -> list[Json]:
        found = list(reader.subclasses(folder, base))
        attempts = (reader.attempt(one.path, _class_line(one, own), describe, one, own) for one, own in found)
        return [described for attempt in attempts for described in attempt]

    return {
        "macros": functions(macro),
        "signals": functions(signal),
        "rules": classes("linter", Rule, rule),
        "materializations": classes("materializations", CustomMaterialization, materialization),
        "errors": reader.errors,
        "warnings": list(reader.warnings.values()),
    }


def models(request: Json) -> Json:
    reader = _Reader(request["files"])

    def describe(source: Source, found: Registration) -> Json:
        options = {name: value for name, value in found.options.items() if value is not None}
        is_sql = bool(options.pop("is_sql", False))
        writer = Writer(options.get("dialect") or request["dialect"], request["warehouse"])
        statements = {name: _listed(options.pop(name, [])) for name in STATEMENTS}
        blueprints = None if isinstance(options.get("blueprints"), str) else options.pop("blueprints", None)
        if found.name:
            options = {"name": found.name, **options}
        code = reader.code(source, found)
        parameters = set(inspect.signature(found.function).parameters) - _GIVEN
        code["names"] = sorted({*code["names"], *(name.lower() for name in parameters if not is_sql)})
        call = _decorator(source, found)
        reader.check_statement(source, _arguments(source, call) if call else source.whole(source.node_at(found.line)))
        lines = {keyword.arg: keyword.lineno for keyword in call.keywords} if call else {}

        def placed(name: str, sql: str) -> Json:
            return {"name": name, "sql": sql, "location": _location(source, lines.get(name, found.line))}

        return {
            "function": found.function.__name__,
            "is_sql": is_sql,
            "code": code,
            "header": placed("", f"@{source.text_of(call)}" if call else f"@model({found.name!r})"),
            "properties": [placed(name, writer.value(name, value)) for name, value in options.items()],
            **{name: [placed(name, writer.expression(one)) for one in listed] for name, listed in statements.items()},
            "blueprints": None if blueprints is None else [_blueprint(one, writer) for one in _listed(blueprints)],
        }

    described = reader.each(model, describe)
    return {"models": described, "errors": reader.errors, "warnings": list(reader.warnings.values())}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _decorator(source: Source, found: Registration) -> ast.Call | None:
    """The call of `model`, where it stands above a function at the top of the module."""
    node = source.node_at(found.line)
    decorators = [one for one in getattr(node, "decorator_list", ()) if source.is_ours(one)]
    within = (one for one in decorators if one.lineno <= found.line <= one.end_lineno)
    return next(within, decorators[0] if decorators else None)


def _arguments(source: Source, call: ast.Call) -> Statement:
    return Statement(call.lineno, source.text_of(call))


def _blueprint(variables: Any, writer: Writer) -> Json:
    if not isinstance(variables, dict):
        raise Mistake("a blueprint is not a dict", 'write it like `blueprints=[{"customer": "north"}]`')
    written: Json = {}
    for name, value in variables.items():
        written[str(name).lower()] = entry = {"sql": writer.constant(value)}
        try:
            # Python gets the value back as it gave it, where JSON can hold it.
            entry["value"] = json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError):
            continue
    return written
