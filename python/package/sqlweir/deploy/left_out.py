"""Finds the assignments that deployed code leaves out, though their calls seem to be made for what they do."""

from __future__ import annotations

import ast
import builtins
import functools
import re
from collections.abc import Iterator

from sqlweir.deploy import effects
from sqlweir.deploy.closure import Closure
from sqlweir.deploy.sources import Sources
from sqlweir.deploy.statements import DEFINITIONS, Source, Statement, chain_of

# Calls whose names say that they change something.
_SETS = re.compile(
    r"set(?!default$|_index$|diff|ting|tle)\w|(basic|dict|file)Config$"
    r"|((un)?register|install|configure|enable|disable|chdir|umask)(?![a-z])"
)
# Calls that are known to give a value and change nothing.
_ONLY_GIVES = re.compile(
    r"get|read|load|parse|to_|from|str[fp]time$|compile$|join$|split$|format$|now$|today$|namedtuple$"
)
_PLAIN_BUILT_INS = vars(builtins).keys() - {"setattr", "delattr", "exec", "eval", "__import__"}


def assignments(sources: Sources, closure: Closure, entry: Source) -> Iterator[tuple[Source, Statement]]:
    """`entry` is the module of the function or the class that the closure is for."""
    for source, kept in closure.kept.items():
        for statement in sources.unregistered(source):
            if statement in kept or not statement.binds or isinstance(statement.node, DEFINITIONS):
                continue
            calls = [node.func for node in effects.at_import(statement) if isinstance(node, ast.Call)]
            names = [_last_name(call) for call in calls if not isinstance(source.value_of(call), type)]
            names = [name for name in names if not (_ONLY_GIVES.match(name) or name in _PLAIN_BUILT_INS)]
            if any(map(_SETS.match, names)) or (names and _is_dropped(sources, source, statement, entry)):
                yield source, statement


def _last_name(called: ast.expr) -> str:
    return called.attr if isinstance(called, ast.Attribute) else "".join(chain_of(called))


def _is_dropped(sources: Sources, source: Source, statement: Statement, entry: Source) -> bool:
    """Whether its value serves nobody. Modules that are not imported now may use a constant, or a helper's names."""

    def is_dropped(name: str) -> bool:
        is_private = name.startswith("_") or (source is entry and not name.isupper())
        return (is_private or vars(source.module).get(name, "") is None) and name not in _mentioned(sources)

    return all(map(is_dropped, statement.binds))


@functools.cache
def _mentioned(sources: Sources) -> set[str]:
    """Every name that an imported module of the project reads, imports or takes as an attribute."""
    names = set()
    for source in filter(None, map(sources.get, list(sources.imported.modules))):
        for node in ast.walk(source.tree):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(node, (ast.Attribute, ast.alias)):
                names.add(node.attr if isinstance(node, ast.Attribute) else node.name)
    return names
