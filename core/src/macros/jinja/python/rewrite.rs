//! Finds where a template needs Python's behaviour in place of the engine's, and what to insert there.
//!
//! | Written | Becomes |
//! |---|---|
//! | `a + b % c - d` | `_operate([a, '+', _operate([b, '%', c]), '-', d])` |
//! | `-a` | `_operate([-1, '*', a])` |
//! | `a < b` | `a \| _order('<', b)` |
//! | `for a in b` | `for a in b \| _looped`, as the engine does not know the length of a loop over text |
//! | `[a]`, `{a: b}`, `a[1:]`, `a \| list` | the same, through `_own`, which makes a list or dictionary that can change |
//! | `import 'file' as name`, `from 'file' import a as b` | a `set`, since every macro is already defined |
//! | a macro that reads `varargs` or `kwargs` | one with two more parameters, behind `_variadic` |
//! | the body of a macro or a `call` | one that first names all that it reads, as the engine overlooks some outer variables |
//! | `macro m(a, b=a)` | `macro m(a, b)`, and a `set` for each default, as the engine works those out from the right |

use std::collections::BTreeSet;

use minijinja::machinery::ast::{BinOp, BinOpKind, CallArg, Expr, Macro, Spanned, Stmt, UnaryOpKind};
use minijinja::machinery::{Span, parse};

use crate::macros::jinja::scan::tags;
use crate::macros::jinja::source::Insertion;

pub(super) const OPERATE: &str = "_operate";
pub(super) const ORDER: &str = "_order";
pub(super) const LOOPED: &str = "_looped";
pub(super) const OWN: &str = "_own";
pub(super) const MODULE: &str = "_module";
pub(super) const VARIADIC: &str = "_variadic";

/// The filters that give a new list.
const LISTING: [&str; 16] = [
    "batch",
    "chain",
    "dictsort",
    "groupby",
    "items",
    "lines",
    "list",
    "map",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "slice",
    "sort",
    "split",
    "unique",
];

/// `macros` are those that an import brings. A template that does not parse is left for the engine to report.
pub(in crate::macros::jinja) fn insertions(template: &str, macros: &[&str]) -> Vec<Insertion> {
    let mut rewriter = Rewriter { template, macros, insertions: Vec::new(), read: Vec::new() };
    if let Ok(tree) = parse(template, "", Default::default()) {
        rewriter.statement(&tree);
    }
    rewriter.insertions
}

/// The names that an `import` or `from` tag gives to something which has another.
pub(in crate::macros::jinja) fn aliases(tag: &str) -> Vec<String> {
    let Ok(Stmt::Template(tree)) = parse(tag, "", Default::default()) else { return Vec::new() };
    match tree.children.first() {
        Some(Stmt::Import(import)) => vec![name(&import.name).to_owned()],
        Some(Stmt::FromImport(import)) => renamed(&import.names).map(|(_, alias)| alias.to_owned()).collect(),
        _ => Vec::new(),
    }
}

fn name<'s>(expression: &Expr<'s>) -> &'s str {
    if let Expr::Var(variable) = expression { variable.id } else { "" }
}

fn renamed<'s>(names: &[(Expr<'s>, Option<Expr<'s>>)]) -> impl Iterator<Item = (&'s str, &'s str)> {
    let pairs = names.iter().filter_map(|(own, alias)| Some((name(own), name(alias.as_ref()?))));
    pairs.filter(|(own, alias)| own != alias)
}

fn sign(operator: &BinOp<'_>) -> Option<&'static str> {
    Some(match operator.op {
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
        _ => return None,
    })
}

fn ordering_sign(operator: &BinOp<'_>) -> Option<&'static str> {
    Some(match operator.op {
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        _ => return None,
    })
}

fn start(span: Span) -> usize {
    span.start_offset as usize
}

fn end(span: Span) -> usize {
    span.end_offset as usize
}

struct Rewriter<'a> {
    template: &'a str,
    macros: &'a [&'a str],
    insertions: Vec<Insertion>,
    /// The names that the template has read so far, in order.
    read: Vec<String>,
}

impl Rewriter<'_> {
    /// An error in the inserted text is blamed on `origin`.
    fn insert(&mut self, offset: usize, text: impl Into<String>, origin: Span) {
        self.insertions.push(Insertion { offset, removed: 0, text: text.into(), tag: start(origin)..end(origin) });
    }

    fn substitute(&mut self, place: std::ops::Range<usize>, text: String, origin: Span) {
        self.insertions.push(Insertion {
            offset: place.start,
            removed: place.len(),
            text,
            tag: start(origin)..end(origin),
        });
    }

    /// Puts other tags in place of a statement.
    fn replace(&mut self, span: Span, statements: impl Iterator<Item = String>) {
        let text = statements.map(|statement| statement + " %}{% ").collect::<String>() + "if false %}{% endif ";
        self.substitute(start(span)..end(span), text, span);
    }

    fn statements(&mut self, statements: &[Stmt<'_>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt<'_>) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitExpr(emit) => self.expression(&emit.expr),
            Stmt::ForLoop(turn) => {
                self.expression(&turn.iter);
                self.insert(end(turn.iter.span()), format!("|{LOOPED} "), turn.iter.span());
                self.expressions(&turn.filter_expr);
                self.statements(&turn.body);
                self.statements(&turn.else_body);
            }
            Stmt::IfCond(branch) => {
                self.expression(&branch.expr);
                self.statements(&branch.true_body);
                self.statements(&branch.false_body);
            }
            Stmt::WithBlock(with) => {
                self.expressions(with.assignments.iter().map(|(_, value)| value));
                self.statements(&with.body);
            }
            Stmt::Set(set) => {
                if let Expr::GetAttr(member) = &set.target {
                    self.expression(&member.expr);
                }
                self.expression(&set.expr);
            }
            Stmt::SetBlock(set) => {
                self.expressions(&set.filter);
                self.statements(&set.body);
            }
            Stmt::FilterBlock(block) => {
                self.expression(&block.filter);
                self.statements(&block.body);
            }
            Stmt::AutoEscape(block) => self.statements(&block.body),
            Stmt::Block(block) => self.statements(&block.body),
            Stmt::Macro(definition) => self.definition(definition),
            Stmt::CallBlock(block) => {
                self.call(Some(&block.call.expr), &block.call.args);
                let first = self.read.len();
                self.expressions(&block.macro_decl.defaults);
                self.statements(&block.macro_decl.body);
                self.insert(self.opening_end(block.span()), self.naming_reads(first), block.span());
            }
            Stmt::Do(tag) => self.call(Some(&tag.call.expr), &tag.call.args),
            Stmt::Import(import) => {
                let members: Vec<_> = self.macros.iter().map(|name| format!("{name}={name}")).collect();
                let binding = format!("set {} = {MODULE}({})", name(&import.name), members.join(", "));
                self.replace(import.span(), [binding].into_iter());
            }
            Stmt::FromImport(import) => {
                self.replace(import.span(), renamed(&import.names).map(|(own, alias)| format!("set {alias} = {own}")));
            }
            Stmt::EmitRaw(_) | Stmt::Extends(_) | Stmt::Include(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
        }
    }

    fn definition(&mut self, definition: &Spanned<Macro<'_>>) {
        let span = definition.span();
        let parameters = Vec::from_iter(definition.args.iter().map(name));
        let first = self.read.len();
        self.expressions(&definition.defaults);
        let has_dependent_default = self.read[first..].iter().any(|read| parameters.contains(&read.as_str()));
        self.statements(&definition.body);
        let is_gathering = |word: &str| ["varargs", "kwargs"].contains(&word);
        let is_variadic =
            self.read[first..].iter().any(|read| is_gathering(read)) && !parameters.iter().copied().any(is_gathering);
        let naming = self.naming_reads(first);
        let opening_end = self.opening_end(span);
        let heading = self.template[..opening_end].trim_end();
        let Some(heading) = heading.strip_suffix(')') else { return self.insert(opening_end, naming, span) };
        if has_dependent_default {
            let gathering = if is_variadic { ", varargs, kwargs" } else { "" };
            let defaulted = &definition.args[parameters.len().saturating_sub(definition.defaults.len())..];
            let names = Vec::from_iter(defaulted.iter().map(name)).join(", ");
            for (position, parameter) in defaulted.iter().enumerate() {
                let at = start(parameter.span());
                let (from, before) = match position {
                    0 => (at, format!("{names}{gathering}){naming}")),
                    _ => (self.template[..at].rfind(',').unwrap_or(at), " %}{% endif ".to_owned()),
                };
                self.substitute(
                    from..at,
                    format!("{before}%}}{{% if {} is undefined %}}{{% set ", name(parameter)),
                    span,
                );
            }
            let last = heading.trim_end().trim_end_matches(',').len();
            self.substitute(last..opening_end, " %}{% endif ".to_owned(), span);
        } else {
            if is_variadic {
                let comma = if heading.trim_end().ends_with(['(', ',']) { "" } else { "," };
                self.insert(heading.len(), format!("{comma} varargs=none, kwargs=none"), span);
            }
            self.insert(opening_end, naming, span);
        }
        if is_variadic {
            self.insert(end(span), format!(" %}}{{% set {0} = {VARIADIC}({0}) ", definition.name), span);
        }
    }

    /// Where the first tag of a statement ends, before any mark that strips the space after it.
    fn opening_end(&self, statement: Span) -> usize {
        let from = self.template[..start(statement)].rfind("{%").unwrap_or(0);
        let tag = tags(&self.template[from..]).next().map_or("", |tag| &self.template[from..from + tag.end]);
        from + tag.trim_end_matches("%}").trim_end_matches(['-', '+']).len()
    }

    /// Ends a tag, and adds tags that do nothing but mention the names that have been read since the `first`.
    fn naming_reads(&self, first: usize) -> String {
        let names = BTreeSet::from_iter(self.read[first..].iter().map(String::as_str).filter(|name| *name != "caller"));
        format!(" %}}{{% if false and [{}] %}}{{% endif ", Vec::from_iter(names).join(", "))
    }

    fn expressions<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'e>>) {
        expressions.into_iter().for_each(|expression| self.expression(expression));
    }

    fn call(&mut self, subject: Option<&Expr<'_>>, arguments: &[CallArg<'_>]) {
        self.expressions(subject);
        for CallArg::Pos(value) | CallArg::Kwarg(_, value) | CallArg::PosSplat(value) | CallArg::KwargSplat(value) in
            arguments
        {
            self.expression(value);
        }
    }

    fn owned<'e>(&mut self, span: Span, parts: impl IntoIterator<Item = &'e Expr<'e>>) {
        self.insert(start(span), format!(" {OWN}("), span);
        self.expressions(parts);
        self.insert(end(span), ")", span);
    }

    fn expression(&mut self, expression: &Expr<'_>) {
        match expression {
            Expr::Var(variable) => self.read.push(variable.id.to_owned()),
            Expr::Const(_) => {}
            Expr::List(list) => self.owned(list.span(), &list.items),
            Expr::Map(map) => self.owned(map.span(), map.keys.iter().chain(&map.values)),
            Expr::Tuple(tuple) => self.expressions(&tuple.items),
            Expr::Slice(slice) => {
                self.expressions([&slice.expr].into_iter().chain(&slice.start).chain(&slice.stop).chain(&slice.step));
                self.insert(end(slice.span()), format!(".{OWN}()"), slice.span());
            }
            Expr::BinOp(operator) if sign(operator).is_some() => {
                self.insert(start(operator.span()), format!(" {OPERATE}(["), operator.span());
                self.terms(operator);
                self.insert(end(operator.span()), "])", operator.span());
            }
            Expr::BinOp(operator) => match ordering_sign(operator) {
                Some(sign) => self.ordering(operator, sign),
                None => self.expressions([&operator.left, &operator.right]),
            },
            Expr::UnaryOp(operator)
                if matches!(operator.op, UnaryOpKind::Neg) && !matches!(operator.expr, Expr::Const(_)) =>
            {
                let span = operator.span();
                self.insert(start(span), format!(" {OPERATE}(["), span);
                self.insert(start(span) + "-".len(), "1,'*',", span);
                self.expression(&operator.expr);
                self.insert(end(span), "])", span);
            }
            Expr::UnaryOp(operator) => self.expression(&operator.expr),
            Expr::Compare(chain) => {
                self.expressions([&chain.expr].into_iter().chain(chain.ops.iter().map(|next| &next.expr)))
            }
            Expr::IfExpr(choice) => {
                self.expressions([&choice.true_expr, &choice.test_expr].into_iter().chain(&choice.false_expr));
            }
            Expr::Filter(filter) => {
                self.call(filter.expr.as_ref(), &filter.args);
                if LISTING.contains(&filter.name) {
                    self.insert(end(filter.span()), format!("|{OWN} "), filter.span());
                }
            }
            Expr::Test(test) => self.call(Some(&test.expr), &test.args),
            Expr::GetAttr(part) => self.expression(&part.expr),
            Expr::GetItem(part) => self.expressions([&part.expr, &part.subscript_expr]),
            Expr::Call(call) => self.call(Some(&call.expr), &call.args),
        }
    }

    fn place_of(&self, sign: &str, operator: &BinOp<'_>) -> usize {
        let after_left = end(operator.left.span());
        after_left + self.template[after_left..].find(sign).unwrap_or(0)
    }

    /// A filter takes in all of the left side, since any arithmetic there has become a call.
    fn ordering(&mut self, operator: &Spanned<BinOp<'_>>, sign: &str) {
        let at = self.place_of(sign, operator);
        self.expression(&operator.left);
        self.substitute(at..at + sign.len(), format!("|{ORDER}('{sign}',"), operator.span());
        self.expression(&operator.right);
        self.insert(end(operator.span()), ")", operator.span());
    }

    /// A chain becomes one list, as calls cannot be nested as deep as a chain can be long.
    fn terms(&mut self, operator: &Spanned<BinOp<'_>>) {
        let span = operator.span();
        match &operator.left {
            Expr::BinOp(left) if sign(left).is_some() && start(left.span()) == start(span) => self.terms(left),
            left => self.expression(left),
        }
        let sign = sign(operator).unwrap_or_default();
        let at = self.place_of(sign, operator);
        self.insert(at, ",'", span);
        self.insert(at + sign.len(), "',", span);
        self.expression(&operator.right);
    }
}
