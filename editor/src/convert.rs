//! Core's answers in the protocol's types.

use lsp_types as lsp;
use sqlweir_core::Error;
use sqlweir_core::editor::{Completions, Description, Edit, Place, Position, Problem, Range, Sort, Symbol};

use crate::buffers::Buffers;

const SOURCE: &str = "sqlweir";

pub(crate) fn position(position: lsp::Position) -> Position {
    Position { line: position.line as usize, character: position.character as usize }
}

fn number(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

pub(crate) fn range(range: &Range) -> lsp::Range {
    let position = |at: Position| lsp::Position::new(number(at.line), number(at.character));
    lsp::Range::new(position(range.start), position(range.end))
}

pub(crate) fn location(place: &Place, buffers: &Buffers) -> Option<lsp::Location> {
    Some(lsp::Location::new(buffers.uri(&place.path)?, range(&place.range)))
}

pub(crate) fn edit(edit: &Edit) -> lsp::TextEdit {
    lsp::TextEdit::new(range(&edit.range), edit.text.clone())
}

pub(crate) fn diagnostic(problem: &Problem) -> lsp::Diagnostic {
    let severity = if problem.is_error { lsp::DiagnosticSeverity::ERROR } else { lsp::DiagnosticSeverity::WARNING };
    lsp::Diagnostic {
        severity: Some(severity),
        source: Some(SOURCE.to_owned()),
        ..lsp::Diagnostic::new_simple(range(&problem.range), problem.message.clone())
    }
}

/// An error in the configuration, which marks its line.
pub(crate) fn line_diagnostic(error: &Error, line: usize) -> lsp::Diagnostic {
    let line = number(line.saturating_sub(1));
    let range = lsp::Range::new(lsp::Position::new(line, 0), lsp::Position::new(line.saturating_add(1), 0));
    let hint = error.hint().map(|hint| format!("\n{hint}")).unwrap_or_default();
    lsp::Diagnostic {
        severity: Some(lsp::DiagnosticSeverity::ERROR),
        source: Some(SOURCE.to_owned()),
        ..lsp::Diagnostic::new_simple(range, format!("{}{hint}", error.message()))
    }
}

fn kinds(sort: Sort) -> (lsp::CompletionItemKind, lsp::SymbolKind) {
    use lsp::{CompletionItemKind as Item, SymbolKind as Kind};
    match sort {
        Sort::Model => (Item::CLASS, Kind::CLASS),
        Sort::Column => (Item::FIELD, Kind::FIELD),
        Sort::Cte => (Item::STRUCT, Kind::STRUCT),
        Sort::Macro => (Item::FUNCTION, Kind::FUNCTION),
        Sort::Audit => (Item::METHOD, Kind::METHOD),
        Sort::Property => (Item::PROPERTY, Kind::PROPERTY),
        Sort::Kind => (Item::ENUM_MEMBER, Kind::ENUM_MEMBER),
        _ => (Item::VARIABLE, Kind::VARIABLE),
    }
}

pub(crate) fn completions(found: Completions) -> lsp::CompletionList {
    let replaced = range(&found.range);
    let items = found.items.into_iter().enumerate().map(|(rank, item)| lsp::CompletionItem {
        kind: Some(kinds(item.sort).0),
        detail: item.detail,
        sort_text: Some(format!("{rank:05}")),
        text_edit: Some(lsp::TextEdit::new(replaced, item.text.clone()).into()),
        label: item.text,
        ..Default::default()
    });
    lsp::CompletionList { is_incomplete: found.is_partial, items: items.collect() }
}

#[expect(deprecated, reason = "the struct has no default")]
pub(crate) fn symbols(symbols: Vec<Symbol>, buffers: &Buffers) -> Vec<lsp::SymbolInformation> {
    let convert = |symbol: Symbol| {
        Some(lsp::SymbolInformation {
            location: location(&symbol.place, buffers)?,
            kind: kinds(symbol.sort).1,
            name: symbol.name,
            tags: None,
            deprecated: None,
            container_name: None,
        })
    };
    symbols.into_iter().filter_map(convert).collect()
}

pub(crate) fn hover(description: Description, is_markdown: bool) -> lsp::Hover {
    let Description { code, paragraphs, .. } = &description;
    let (kind, blocks): (_, Vec<_>) = if is_markdown {
        let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        let code = format!("{fence}sql\n{code}\n{fence}");
        (lsp::MarkupKind::Markdown, [code].into_iter().chain(paragraphs.iter().map(|text| escaped(text))).collect())
    } else {
        (lsp::MarkupKind::PlainText, [code].into_iter().chain(paragraphs).cloned().collect())
    };
    let contents = lsp::HoverContents::Markup(lsp::MarkupContent { kind, value: blocks.join("\n\n") });
    lsp::Hover { contents, range: Some(range(&description.range)) }
}

/// Text that Markdown shows as it is. An underscore within a word is no mark.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    let mut previous = ' ';
    for character in text.chars() {
        let is_mark = "\\`*[]<>#|~&!".contains(character) || (character == '_' && !previous.is_alphanumeric());
        escaped.extend(is_mark.then_some('\\'));
        escaped.push(character);
        previous = character;
    }
    escaped
}
