//! Builds the tree from the parser's events.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, Span, StrInput, Tag};

use super::{Entry, Line, Node, Origin, Place, Scalar, ScalarKind, YamlValue};
use crate::base::source::Fragment;
use crate::{Error, Result};

const MAX_DEPTH: usize = 64;
const MAX_COPIED_MEBIBYTES: usize = 128;

/// The one document of a file. An empty file is null.
pub(crate) fn parse(file: &Fragment) -> Result<Node> {
    let first = file.start().line;
    let lines = file.text.lines().zip(first..).map(|(text, number)| Line { number, text: Some(text.to_owned()) });
    parse_rendered(file, lines.collect())
}

/// Parses the output of a template, given the line of the template that each of its lines came from.
pub(crate) fn parse_rendered(file: &Fragment, lines: Vec<Line>) -> Result<Node> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut builder = Builder {
        parser: Parser::new_from_str_with_options(&file.text, options),
        origin: Arc::new(Origin { path: file.path.clone(), lines }),
        anchors: HashMap::new(),
        copied_bytes: 0,
        text: &file.text,
    };
    let mut root: Option<Node> = None;
    while let Some((event, place)) = builder.next()? {
        if event.is_node() {
            let node = builder.node(&event, place, 0)?;
            if root.as_ref().is_none_or(Node::is_null) {
                root = Some(node);
            } else if !node.is_null() {
                return Err(node.error("the file holds a second YAML document").with_hint("remove the `---` above"));
            }
        }
    }
    let null = YamlValue::Scalar(Scalar { text: String::new(), kind: ScalarKind::Null });
    Ok(root.unwrap_or_else(|| Node { value: null, place: builder.place(Span::default()) }))
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    origin: Arc<Origin>,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    text: &'a str,
}

impl<'a> Builder<'a> {
    fn place(&self, span: Span) -> Place {
        let Span { start, end, .. } = span;
        let width = if start.line() == end.line() { end.col().saturating_sub(start.col()) } else { 1 };
        let line = start.line().saturating_sub(1);
        Place { origin: self.origin.clone(), line, column: start.col(), width, concealed: false }
    }

    /// The next event, or `None` at the end of a list, a mapping or the file.
    fn next(&mut self) -> Result<Option<(Event<'a>, Place)>> {
        match self.parser.next_event() {
            None | Some(Ok((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _))) => Ok(None),
            Some(Ok((event, span))) => Ok(Some((event, self.place(span)))),
            Some(Err(error)) => {
                let info = error.info();
                // What follows a colon is taken from the file.
                let problem = info.split(": `").next().unwrap_or_default();
                Err(Error::project(format!("invalid YAML: {problem}"))
                    .with_hint(self.syntax_hint())
                    .at(self.place(Span::empty(*error.marker())).location()))
            }
        }
    }

    /// The parser takes what comes with text from a web page or a chat for a value, and stumbles on a later line.
    fn syntax_hint(&self) -> &'static str {
        match self.text {
            text if text.starts_with("```") => "remove the lines of backticks around the text",
            text if [":\u{a0}", "\n\u{a0}", "-\u{a0}"].iter().any(|space| text.contains(space)) => {
                "the file has no-break spaces, as text from a web page does: replace them with plain ones"
            }
            _ => "check the indentation, and put quotes around text that holds `: `, `#`, `@` or brackets",
        }
    }

    fn node(&mut self, event: &Event, place: Place, depth: usize) -> Result<Node> {
        let fail = |message: &str| Error::project(message).at(place.location());
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        if event.tag().is_some_and(Tag::is_custom) {
            return Err(fail("YAML tags are not supported").with_hint("put quotes around text that starts with `!`"));
        }
        let value = match event {
            Event::Scalar { value, style, .. } => {
                let kind = match (event.tag().and_then(Tag::core_suffix), style) {
                    (Some("str"), _) => ScalarKind::Text,
                    (Some(_), _) | (None, ScalarStyle::Plain { .. }) => ScalarKind::of_plain(value),
                    (None, _) => ScalarKind::Text,
                };
                YamlValue::Scalar(Scalar { text: value.to_string(), kind })
            }
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while let Some((event, place)) = self.next()? {
                    items.push(self.node(&event, place, depth + 1)?);
                }
                YamlValue::List(items)
            }
            Event::MappingStart { .. } => YamlValue::Map(self.entries(depth + 1)?),
            _ => {
                let anchored = event.alias_id().and_then(|id| self.anchors.get(&id));
                let anchored = anchored.ok_or_else(|| fail("an alias cannot stand inside its own anchor"))?;
                return copy(anchored, &place, depth, &mut self.copied_bytes);
            }
        };
        let node = Node { value, place };
        if let Some(id) = event.anchor_id() {
            self.anchors.insert(id, copy(&node, &node.place, depth, &mut self.copied_bytes)?);
        }
        Ok(node)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>> {
        let mut own = Vec::new();
        let mut merged = Vec::new();
        let mut keys = HashSet::new();
        while let Some((event, place)) = self.next()? {
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let Node { value: YamlValue::Scalar(key), .. } = self.node(&event, place.clone(), depth)? else {
                return Err(Error::project("a key cannot be a list or a mapping").at(place.location()));
            };
            let Some((event, value_place)) = self.next()? else { break };
            let entry = Entry { key: key.text, value: self.node(&event, value_place, depth)?, place };
            if is_merge {
                for source in entry.value.one_or_many() {
                    merged.extend_from_slice(source.entries()?);
                }
            } else if keys.insert(entry.key.clone()) {
                own.push(entry);
            } else {
                return Err(entry
                    .error(format!("the key `{}` is repeated", entry.key))
                    .with_hint("remove one of them"));
            }
        }
        merged.retain(|entry| keys.insert(entry.key.clone()));
        merged.append(&mut own);
        Ok(merged)
    }
}

/// A copy for an anchor or an alias, within the limits.
fn copy(node: &Node, place: &Place, depth: usize, copied_bytes: &mut usize) -> Result<Node> {
    let mut pending = vec![(node, depth)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            return Err(too_deep(place));
        }
        *copied_bytes += size_of::<Entry>();
        match &node.value {
            YamlValue::Scalar(scalar) => *copied_bytes += scalar.text.len(),
            YamlValue::List(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
            YamlValue::Map(entries) => {
                *copied_bytes += entries.iter().map(|entry| entry.key.len()).sum::<usize>();
                pending.extend(entries.iter().map(|entry| (&entry.value, depth + 1)));
            }
        }
    }
    if *copied_bytes > MAX_COPIED_MEBIBYTES << 20 {
        let message = format!("the file's aliases expand to more than the limit of {MAX_COPIED_MEBIBYTES} MiB");
        return Err(Error::project(message).at(place.location()));
    }
    Ok(node.clone())
}

fn too_deep(place: &Place) -> Error {
    Error::project(format!("the YAML nests deeper than the limit of {MAX_DEPTH} levels")).at(place.location())
}
