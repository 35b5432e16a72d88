"""Works out `core/src/sql/dialect/known.json`: how each of sqlglot's dialects is spelt, so that Rust can read it."""

from __future__ import annotations

import json

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ErrorLevel

#: Which quoted names are the same as unquoted ones. MySQL and its kin compare columns without regard to case.
QUOTED = {"LOWERCASE": "lower", "UPPERCASE": "upper"}
TYPES = {
    "text": "TEXT",
    "integer": "BIGINT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamp_tz": "TIMESTAMPTZ",
}
#: Where sqlglot does not read back what it writes.
OWN_TYPES = {"bigquery": {"timestamp": "DATETIME"}, "mysql": {"timestamp": "DATETIME"}}


def known_dialects() -> str:
    lines = [f"  {json.dumps(name)}: {json.dumps(describe(name))}" for name in sorted(DIALECT_MODULE_NAMES)]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def describe(name: str) -> dict[str, object]:
    dialect = Dialect.get_or_raise(name)
    lexer = dialect.tokenizer_class
    quotes = "".join(quote if isinstance(quote, str) else quote[0] for quote in lexer.IDENTIFIERS)
    types = {
        key: exp.DataType.build(text).sql(name, unsupported_level=ErrorLevel.IGNORE) for key, text in TYPES.items()
    }
    flags = {
        "backslash_identifiers": "\\" in lexer.IDENTIFIER_ESCAPES,
        "backslash_escapes": "\\" in lexer.STRING_ESCAPES and name != "athena",
        "double_quoted_strings": '"' in lexer.QUOTES and '"' not in quotes,
        "triple_quotes": "'''" in lexer.QUOTES,
        "dollar_quotes": bool(lexer.HEREDOC_STRINGS) or "$$" in lexer.RAW_STRINGS,
        "hash_comments": "#" in lexer.COMMENTS,
        "slash_comments": "//" in lexer.COMMENTS,
        "nested_comments": lexer.NESTED_COMMENTS,
        "path_names": name == "bigquery",
        "stage_references": name == "snowflake",
        "pipes_join_text": dialect.DPIPE_IS_STRING_CONCAT,
        "integer_division": dialect.TYPED_DIVISION,
        "union_needs_quantifier": dialect.SET_OP_DISTINCT_BY_DEFAULT[exp.Union] is None,
    }
    return {
        "quotes": quotes,
        "quoted": QUOTED.get(dialect.NORMALIZATION_STRATEGY.name, "all"),
        "identifier_quote": quotes.strip("[")[:1] or '"',
        "time_format": "to_char" if "YYYY" in dialect.TIME_FORMAT else "strftime",
        **flags,
        "types": {**types, **OWN_TYPES.get(name, {})},
    }
