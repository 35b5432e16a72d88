//! What an expression reads, and whether it can change how many rows there are.

use std::collections::HashSet;
use std::hash::Hash;
use std::ops::ControlFlow;
use std::rc::Rc;

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgOperator,
    FunctionArguments, Ident, Query, Visit, Visitor, WindowType,
};

use super::functions::{self, Class};
use super::relation::Derivation;
use super::resolver::{Resolver, idents};
use super::scope::Need;

#[derive(Default)]
pub(super) struct Reading {
    pub(super) value: Derivation,
    pub(super) has_aggregate: bool,
    /// It reads something outside every aggregate.
    pub(super) has_bare_column: bool,
    /// It calls a function that could return a set, or be an aggregate.
    pub(super) may_shape_rows: bool,
    /// It calls a function that can make a column of each field of a struct.
    pub(super) may_spread: bool,
    /// The names of the columns that it reads.
    pub(super) columns: HashSet<Rc<str>>,
}

impl Resolver<'_> {
    /// Reads the expressions in any part of the tree.
    pub(super) fn read(&mut self, node: &(impl Visit + Hash), need: Need) -> Option<Reading> {
        let mut reader = Reader {
            resolver: self,
            need,
            reading: Reading { value: Derivation::of(node), ..Reading::default() },
            subqueries: 0,
            only_counts_rows: false,
            uses_window: false,
            aggregates: Vec::new(),
            handled: HashSet::new(),
            parameters: HashSet::new(),
        };
        node.visit(&mut reader).continue_value()?;
        if reader.uses_window {
            for window in reader.resolver.scope()?.windows.clone().iter() {
                reader.reading.value.note(window);
                window.visit(&mut reader).continue_value()?;
            }
        }
        Some(reader.reading)
    }

    /// Reads an item of the select list. A plain column has that column's own value, however it is qualified.
    pub(super) fn read_item(&mut self, expr: &Expr) -> Option<Reading> {
        let Some(path) = path(expr) else { return self.read_computed_item(expr) };
        let found = self.find(&path, Need::Column)?;
        let columns = found.column.into_iter().collect();
        Some(Reading { value: found.value, has_bare_column: true, columns, ..Reading::default() })
    }

    fn read_computed_item(&mut self, expr: &Expr) -> Option<Reading> {
        let mut reading = self.read(expr, Need::Column)?;
        if let Expr::Cast { expr: inner, data_type, .. } = expr
            && let Some(path) = path(inner)
            && !reading.value.reads.is_empty()
        {
            let Derivation { copy_of, mut casts, .. } = self.find(&path, Need::Column)?.value;
            Rc::make_mut(&mut casts).insert(data_type.to_string());
            reading.value = Derivation { copy_of, casts, ..reading.value };
        }
        Some(reading)
    }
}

/// The parts of an expression that is only a dotted name.
pub(super) fn path(expr: &Expr) -> Option<Vec<&Ident>> {
    match expr {
        Expr::Identifier(ident) => Some(vec![ident]),
        Expr::CompoundIdentifier(idents) => Some(idents.iter().collect()),
        _ => None,
    }
}

struct Reader<'r, 'a> {
    resolver: &'r mut Resolver<'a>,
    need: Need,
    reading: Reading,
    /// How deep the visit is in subqueries, which are resolved on entry.
    subqueries: usize,
    /// The next subquery is that of an `EXISTS`.
    only_counts_rows: bool,
    uses_window: bool,
    /// For each aggregate that the visit is in, how many scopes out its nearest column is.
    aggregates: Vec<Option<usize>>,
    /// Names that were resolved as parts of a longer path.
    handled: HashSet<*const Expr>,
    /// Names that may be parameters of a lambda or a function.
    parameters: HashSet<Rc<str>>,
}

impl Reader<'_, '_> {
    fn column(&mut self, path: &[&Ident], need: Need) -> Option<()> {
        let is_parameter =
            !self.parameters.is_empty() && self.parameters.contains(&self.resolver.name(path.first()?).key);
        let found = self.resolver.find(path, if is_parameter { Need::Anything } else { need })?;
        self.reading.value.absorb(&found.value);
        if need == Need::Column && !is_parameter {
            self.reading.columns.extend(found.column);
        }
        match self.aggregates.last_mut() {
            Some(nearest) => *nearest = nearest.iter().copied().chain(found.distance).min(),
            None => self.reading.has_bare_column = true,
        }
        Some(())
    }

    fn parameter(&mut self, expr: &Expr) {
        match expr {
            Expr::Identifier(ident) => drop(self.parameters.insert(self.resolver.name(ident).key)),
            Expr::Nested(inner) => self.parameter(inner),
            Expr::Tuple(items) => items.iter().for_each(|item| self.parameter(item)),
            _ => {}
        }
    }

    fn enter(&mut self, expr: &Expr) -> Option<()> {
        match expr {
            _ if self.handled.remove(&std::ptr::from_ref(expr)) => {}
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => self.column(&path(expr)?, self.need)?,
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain)?,
            Expr::Function(function) => self.call(function)?,
            // `x -> 'key'` parses as a lambda too.
            Expr::Lambda(lambda) => {
                for parameter in lambda.params.iter() {
                    self.parameters.insert(self.resolver.name(&parameter.name).key);
                    self.column(&[&parameter.name], Need::Anything)?;
                }
            }
            Expr::BinaryOp { left, op: BinaryOperator::Arrow, .. } => self.parameter(left),
            Expr::Exists { .. } => self.only_counts_rows = true,
            // These hold columns that are not expressions.
            Expr::Value(value) if matches!(value.value, ast::Value::Placeholder(_)) => return None,
            Expr::In { target: ast::InTarget::Table { .. }, .. }
            | Expr::JsonAccess { .. }
            | Expr::Convert { .. }
            | Expr::MatchAgainst { .. }
            | Expr::Wildcard(_)
            | Expr::QualifiedWildcard(..) => return None,
            _ => {}
        }
        Some(())
    }

    /// Resolves the dotted name at the start of `t.a[1].b`. The names after it are fields.
    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) -> Option<()> {
        let mut leading = path(root).unwrap_or_default();
        let mut is_leading = !leading.is_empty();
        let mut need = self.need;
        for access in chain {
            match access {
                AccessExpr::Dot(field) if let Some(parts) = path(field) => {
                    self.handled.insert(field);
                    leading.extend(parts.into_iter().filter(|_| is_leading));
                }
                AccessExpr::Dot(_) => (is_leading, need) = (false, Need::Anything),
                AccessExpr::Subscript(_) => is_leading = false,
            }
        }
        if !leading.is_empty() {
            self.handled.insert(root);
            self.column(&leading, need)?;
        }
        Some(())
    }

    fn call(&mut self, function: &Function) -> Option<()> {
        let parts = idents(&function.name)?;
        let (name, receiver) = parts.split_last()?;
        // `amount.round()` calls a function on a column, and `user` can be a column.
        if !receiver.is_empty() {
            self.column(receiver, Need::Anything)?;
        } else if function.args == FunctionArguments::None {
            self.column(&parts, Need::Anything)?;
        }
        match class(function) {
            Class::Scalar => {}
            Class::Aggregate => {
                self.reading.has_aggregate = true;
                self.aggregates.push(None);
            }
            Class::Unknown => self.reading.may_shape_rows = true,
            Class::Spreading => (self.reading.may_shape_rows, self.reading.may_spread) = (true, true),
            Class::ColumnPattern => return None,
        }
        self.uses_window |= match &function.over {
            Some(WindowType::WindowSpec(window)) => window.window_name.is_some(),
            over => over.is_some(),
        };
        let FunctionArguments::List(list) = &function.args else { return Some(()) };
        for argument in &list.args {
            match argument {
                FunctionArg::ExprNamed { name, .. } => self.parameter(name),
                // The comparison in `count_if(a = 1)` can parse as a named argument.
                FunctionArg::Named { name, operator, .. }
                    if !matches!(operator, FunctionArgOperator::Assignment | FunctionArgOperator::RightArrow) =>
                {
                    self.column(&[name], Need::Anything)?;
                }
                FunctionArg::Named { .. } | FunctionArg::Unnamed(_) => {}
            }
            let (FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg)) =
                argument;
            let row = match arg {
                FunctionArgExpr::Expr(Expr::BinaryOp { left, op: BinaryOperator::Assignment, .. }) => {
                    self.parameter(left);
                    continue;
                }
                FunctionArgExpr::Expr(_) => continue,
                FunctionArgExpr::Wildcard if name.value.eq_ignore_ascii_case("count") => continue,
                FunctionArgExpr::QualifiedWildcard(table) => self.resolver.qualified_star(table)?.whole().clone(),
                FunctionArgExpr::Wildcard | FunctionArgExpr::WildcardWithOptions(_) => {
                    self.resolver.scope()?.star.whole().clone()
                }
            };
            self.reading.value.absorb(&row);
            self.reading.has_bare_column |= self.aggregates.is_empty();
        }
        Some(())
    }

    fn subquery(&mut self, query: &Query) -> Option<()> {
        let relation = self.resolver.query(query)?;
        self.reading.value.depend_on(&relation.rows);
        self.reading.has_bare_column |= self.aggregates.is_empty();
        if !std::mem::take(&mut self.only_counts_rows) {
            self.reading.value.absorb(relation.columns.whole());
        }
        Some(())
    }
}

fn class(function: &Function) -> Class {
    match function.name.0.as_slice() {
        _ if function.over.is_some() => Class::Scalar,
        [name] => name.as_ident().map_or(Class::Unknown, |name| functions::class(&name.value)),
        [.., name] if name.as_ident().is_some_and(|name| functions::class(&name.value) == Class::Spreading) => {
            Class::Spreading
        }
        _ => Class::Unknown,
    }
}

fn flow(outcome: Option<()>) -> ControlFlow<()> {
    outcome.map_or(ControlFlow::Break(()), ControlFlow::Continue)
}

impl Visitor for Reader<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.subqueries += 1;
        flow(if self.subqueries == 1 { self.subquery(query) } else { Some(()) })
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        flow(if self.subqueries == 0 { self.enter(expr) } else { Some(()) })
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let ends_aggregate =
            self.subqueries == 0 && matches!(expr, Expr::Function(call) if class(call) == Class::Aggregate);
        // An aggregate of an outer query's columns alone aggregates that query.
        let is_outer = ends_aggregate && self.aggregates.pop().flatten().is_some_and(|distance| distance > 0);
        flow((!is_outer).then_some(()))
    }
}
