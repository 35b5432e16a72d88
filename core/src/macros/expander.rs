//! Walks tokens, and puts each macro's value in its place.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::call::{Call, Tokens};
use super::clause::Clause;
use super::place::Place;
use super::value::{self, MacroValue};
use super::variables::{Binding, Definition, Layer};
use super::{Context, Expansion, control, expressions, jinja, python, relations};
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::sql::lexer::{self, Kind};
use crate::{Error, Result};

const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 500_000;
pub(super) const MAX_OUTPUT: usize = 8 << 20;
const MAX_WORK: usize = 64 << 20;

pub(super) type Operator = fn(&mut Expander, &Call, Bindings) -> Result<MacroValue>;

const OPERATORS: [(&str, Operator); 22] = [
    ("and", expressions::and),
    ("blueprint_var", control::blueprint_var),
    ("date_spine", relations::date_spine),
    ("deduplicate", relations::deduplicate),
    ("def", control::define),
    ("each", control::each),
    ("eval", control::evaluate),
    ("filter", control::filter),
    ("generate_surrogate_key", expressions::surrogate_key),
    ("haversine_distance", expressions::haversine_distance),
    ("if", control::choose),
    ("or", expressions::or),
    ("pivot", expressions::pivot),
    ("reduce", control::reduce),
    ("resolve_template", relations::resolve_template),
    ("safe_add", expressions::safe_add),
    ("safe_div", expressions::safe_div),
    ("safe_sub", expressions::safe_sub),
    ("sql", control::sql),
    ("star", relations::star),
    ("union", relations::union),
    ("var", control::var),
];

/// The text that tokens come from, and the local names that they can see.
#[derive(Clone, Copy)]
pub(super) struct Bindings<'s> {
    /// Text that a macro made has no path. Its errors are placed at that macro.
    pub(super) source: &'s Fragment,
    pub(super) bindings: &'s [Binding],
    /// How many of the `@DEF` values are visible. One sees only those before it.
    pub(super) definitions: usize,
}

impl<'s> Bindings<'s> {
    pub(super) fn of(source: &'s Fragment) -> Self {
        Self { source, bindings: &[], definitions: usize::MAX }
    }

    pub(super) fn locate(&self, error: Error, span: Range<usize>) -> Error {
        if self.source.path.is_empty() { error } else { error.at(self.source.location(span)) }
    }
}

pub(super) struct Expander<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) dialect: &'a Dialect,
    /// An audit's arguments.
    pub(super) arguments: &'a BTreeMap<String, String>,
    pub(super) definitions: Vec<Rc<Definition>>,
    /// The variables whose own SQL is being expanded, and which that SQL therefore does not see.
    pub(super) resolving: Vec<(Layer, String)>,
    /// Counts each read of a value that is not the same in every context.
    pub(super) unstable_reads: usize,
    pub(super) varies: bool,
    /// The SQL runs at no other stage, so reading the stage does not make it vary.
    pub(super) is_stage_final: bool,
    depth: usize,
    steps: usize,
    work: usize,
}

/// The expanded text so far, and how much of the source it stands for.
struct Output<'s> {
    source: &'s str,
    copied: usize,
    sql: String,
}

impl Output<'_> {
    /// Keeps what follows on its line, unless the replacement is the longer in lines.
    fn replace(&mut self, span: Range<usize>, replacement: &str) {
        let start = span.start.max(self.copied);
        self.sql.push_str(&self.source[self.copied..start]);
        if self.sql.ends_with(is_word_character) && replacement.starts_with(is_word_character) {
            self.sql.push(' ');
        }
        self.sql.push_str(replacement);
        let lines = |text: &str| text.bytes().filter(|&byte| byte == b'\n').count();
        match lines(&self.source[start..span.end]) {
            0 => {}
            replaced => self.sql.push_str(&"\n".repeat(replaced.saturating_sub(lines(replacement)))),
        }
        self.copied = span.end;
        if self.source[span.end..].starts_with(is_word_character) && !self.sql.ends_with(char::is_whitespace) {
            self.sql.push(' ');
        }
    }

    /// Takes out some tokens, and one comma or semicolon beside them.
    fn remove_item(&mut self, tokens: Tokens, item: Range<usize>) {
        let before = tokens[..item.start].last().filter(|token| token.is(",") && token.start >= self.copied);
        if let Some(comma) = before {
            self.replace(comma.span(), "");
        }
        self.replace(lexer::span(&tokens[item.clone()]), "");
        let is_statement = tokens[..item.start].last().is_none_or(|token| token.is(";"));
        let is_separator =
            |token: &&lexer::Token| (token.is(",") && before.is_none()) || (token.is(";") && is_statement);
        if let Some(separator) = tokens.get(item.end).filter(is_separator) {
            self.replace(separator.span(), "");
        }
    }
}

impl<'a> Expander<'a> {
    pub(super) fn new(context: &'a Context<'a>, arguments: &'a BTreeMap<String, String>) -> Result<Self> {
        let dialect = context.names.dialect;
        let definitions =
            context.macros.definitions.iter().map(|statement| Definition::parse(statement, dialect).map(Rc::new));
        Ok(Self {
            context,
            dialect,
            arguments,
            definitions: definitions.collect::<Result<_>>()?,
            resolving: Vec::new(),
            unstable_reads: 0,
            varies: false,
            is_stage_final: false,
            depth: 0,
            steps: 0,
            work: 0,
        })
    }

    pub(super) fn expand(mut self, fragment: &Fragment) -> Result<Expansion> {
        let tokens = lexer::tokenize(&fragment.text, self.dialect);
        let mut sql = self.walk(&tokens, 0..fragment.text.len(), Bindings::of(fragment))?;
        if lexer::scan(&sql, self.dialect).all(|token| token.kind == Kind::Comment || token.is(";")) {
            sql.clear();
        }
        Ok(Expansion { sql: self.context.qualify(sql), varies: self.varies })
    }

    /// The value of an argument or of a function's body.
    pub(super) fn value(&mut self, tokens: Tokens, scope: Bindings) -> Result<MacroValue> {
        let span = lexer::span(tokens);
        self.spend(span.len())?;
        let place = Place { before: &[], after: &[], function: None };
        if let [token] = tokens
            && let Some(value) = self.parameter(token, &place, scope)
        {
            self.spend(value.size())?;
            return Ok(value);
        }
        if macro_end(tokens, 0) == Some(tokens.len()) {
            return self.macro_value(tokens, &place, scope).map_err(|error| scope.locate(error, tokens[0].span()));
        }
        let sql = self.walk(tokens, span, scope)?;
        Ok(if sql.trim().is_empty() { MacroValue::NOTHING } else { MacroValue::Sql(sql.trim().to_owned()) })
    }

    /// The value of SQL that is not among the tokens being walked.
    pub(super) fn value_of(&mut self, scope: Bindings) -> Result<MacroValue> {
        self.value(&lexer::tokenize(&scope.source.text, self.dialect), scope)
    }

    /// Runs a step whose result shapes the SQL, and notes whether it could come out differently in another context.
    pub(super) fn shaping<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.unstable_reads;
        let result = step(self);
        self.varies |= self.unstable_reads != before;
        result
    }

    /// Counts one step over that many bytes against the limits.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.steps += 1;
        self.work = self.work.saturating_add(bytes);
        check_size(bytes)?;
        if self.steps > MAX_STEPS || self.work > MAX_WORK {
            return Err(Error::project("expanding the macros takes too many steps")
                .with_hint("look for loops within loops, or put long lists in a seed"));
        }
        Ok(())
    }

    pub(super) fn walk(&mut self, tokens: Tokens, span: Range<usize>, scope: Bindings) -> Result<String> {
        let mut output = Output { source: &scope.source.text, copied: span.start, sql: String::new() };
        let mut index = 0;
        let mut functions = Vec::new();
        let mut problems = Vec::new();
        while let Some(token) = tokens.get(index) {
            match token.nesting() {
                1 => functions.push(tokens[..index].last()),
                -1 => drop(functions.pop()),
                _ => {}
            }
            let end = macro_end(tokens, index).unwrap_or(index + 1);
            let function = functions.last().copied().flatten();
            let place = Place { before: &tokens[..index], after: &tokens[end..], function };
            index = match self.substitute(tokens, index..end, &place, scope, &mut output) {
                Ok(next) => next,
                Err(error) if self.depth > 0 => return Err(scope.locate(error, token.span())),
                Err(error) => {
                    problems.push(scope.locate(error, token.span()));
                    let is_hopeless = problems.len() >= 20 || self.spend(output.sql.len()).is_err();
                    if is_hopeless { tokens.len() } else { end }
                }
            };
        }
        Error::check(problems)?;
        output.sql.push_str(&output.source[output.copied..span.end]);
        Ok(output.sql)
    }

    /// Writes the value of these tokens if they have one, and gives the index of the next token to look at.
    fn substitute(
        &mut self,
        tokens: Tokens,
        own: Range<usize>,
        place: &Place,
        scope: Bindings,
        output: &mut Output,
    ) -> Result<usize> {
        let token = &tokens[own.start];
        let span = lexer::span(&tokens[own.clone()]);
        if let Some(clause) = Clause::of(token).filter(|_| own.len() > 1) {
            let call = Call::parse(token, &tokens[own.start + 2..own.end - 1], self.dialect);
            let [condition] = call.bind_all(["condition"])?;
            if self.nested(|this| this.condition(condition, scope))? {
                output.replace(span, clause.keyword());
                return Ok(own.end);
            }
            let whole = clause.extent(tokens, own);
            output.replace(lexer::span(&tokens[whole.clone()]), "");
            return Ok(whole.end);
        }
        let value = if macro_end(tokens, own.start).is_some() {
            self.macro_value(&tokens[own.clone()], place, scope)?
        } else if token.kind == Kind::Macro {
            return Err(Error::project(format!("the `(` after `{}` is never closed", token.text)));
        } else if let Some(value) = self.parameter(token, place, scope) {
            self.spend(value.size())?;
            value
        } else {
            return Ok(own.end);
        };
        if value != MacroValue::NOTHING {
            output.replace(span, &place.fit(value, self.dialect));
        } else if place.needs_value() {
            return Err(Error::project(format!("`{}` gives nothing here, where a value is needed", token.text))
                .with_hint("give `@IF` a third argument, or leave a condition out with `@AND`, `@OR` or `@WHERE`"));
        } else {
            output.remove_item(tokens, own.clone());
        }
        check_size(output.sql.len())?;
        Ok(own.end)
    }

    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::project(format!("macros are nested more than {MAX_DEPTH} deep"))
                .with_hint("look for a `@DEF` function that calls itself"));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }

    /// The value of tokens that `macro_end` marks as one macro.
    fn macro_value(&mut self, tokens: Tokens, place: &Place, scope: Bindings) -> Result<MacroValue> {
        let value = self.nested(|this| match tokens {
            [name, _, inside @ .., _] => this.call(&Call::parse(name, inside, this.dialect), scope),
            [_, string] => {
                let text = this.interpolate(&value::bare(string.text, this.dialect), scope)?;
                Ok(MacroValue::Sql(this.dialect.string(&text)))
            }
            [token] if token.kind == Kind::Jinja => jinja::expand(this, token, scope),
            [token] if token.kind == Kind::Macro => match this.variable(&token.text[1..].to_lowercase(), scope)? {
                Some(value) => Ok(value),
                None if this.dialect.stage_references && place.takes_stage() => {
                    Ok(MacroValue::Sql(token.text.to_owned()))
                }
                None => Err(this.unknown_variable(&token.text[1..], scope)),
            },
            [token] => this.templated_identifier(token, scope).map(MacroValue::Sql),
            [] => Ok(MacroValue::NOTHING),
        })?;
        self.spend(value.size())?;
        Ok(value)
    }

    fn call(&mut self, call: &Call, scope: Bindings) -> Result<MacroValue> {
        let name = call.name[1..].to_lowercase();
        if let Some(function) = self.function(&name) {
            return control::call_defined(self, &function, call, scope);
        }
        if let Some(code) = self.context.macros.python.get(&name) {
            return python::call(self, code, call, scope);
        }
        if let Some((_, operator)) = OPERATORS.iter().find(|(known, _)| *known == name) {
            return operator(self, call, scope);
        }
        if name == "deployed_by_sqlmesh" {
            return Err(Error::refused("it was adopted in a form that sqlweir cannot run, such as with other Python")
                .with_hint(
                    "plan first: `sqlweir plan` builds it from the project's files, as it does an edited model",
                ));
        }
        let defined = self.definitions.iter().map(|definition| definition.name.as_str());
        let known = operator_names().map(str::to_uppercase);
        let known = known
            .chain(defined.map(str::to_owned))
            .chain(self.context.macros.python.keys().cloned())
            .map(|name| format!("@{name}"));
        Err(Error::project(format!("unknown macro `@{name}`"))
            .with_hint("define it with `@DEF`, or with `@macro()` in `macros/*.py`")
            .suggest(&call.name, known))
    }
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_OUTPUT {
        return Ok(());
    }
    Err(Error::project(format!("the macros expand to more than {} MiB of SQL", MAX_OUTPUT >> 20)))
}

/// The index after the macro that starts at `start`, if one does.
fn macro_end(tokens: Tokens, start: usize) -> Option<usize> {
    let token = tokens.get(start)?;
    let next = tokens.get(start + 1);
    match token.kind {
        Kind::Macro if next.is_some_and(|next| next.is("(") && is_call(token, next)) => {
            lexer::closing(tokens, start + 1).map(|close| close + 1)
        }
        Kind::Macro | Kind::Template | Kind::Jinja => Some(start + 1),
        Kind::QuotedIdentifier if token.text.contains('@') => Some(start + 1),
        Kind::Symbol if token.text == "@" => next
            .filter(|next| next.start == token.end() && matches!(next.kind, Kind::String | Kind::QuotedIdentifier))
            .map(|_| start + 2),
        _ => None,
    }
}

/// A space before the bracket is allowed after a built-in. After a variable, as in `INTO @this_model (a)`, it is no call.
fn is_call(name: &lexer::Token, open: &lexer::Token) -> bool {
    (name.end() == open.start && !name.text.eq_ignore_ascii_case("@this_model")) || is_built_in(name)
}

fn is_built_in(name: &lexer::Token) -> bool {
    operator_names().any(|known| known.eq_ignore_ascii_case(&name.text[1..]))
}

/// The built-in macros, in lower case.
pub(crate) fn operator_names() -> impl Iterator<Item = &'static str> {
    OPERATORS.iter().map(|(name, _)| *name).chain(Clause::names())
}

/// Whether some SQL calls a macro that is not built in.
pub(crate) fn calls_unknown_macro(fragment: &Fragment, dialect: &Dialect) -> bool {
    let tokens = lexer::tokenize(&fragment.text, dialect);
    tokens
        .array_windows()
        .any(|[name, open]| name.kind == Kind::Macro && open.is("(") && is_call(name, open) && !is_built_in(name))
}
