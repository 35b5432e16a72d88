//! Text from a project file that remembers where it stood, so that errors can point at it.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Location;

/// A whole file, or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fragment {
    pub(crate) text: String,
    pub(crate) path: Arc<str>,
    /// The lines of the file before the one on which the text starts.
    #[serde(default)]
    lines_before: usize,
    /// What stands on the first line before the text starts.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    lead: String,
    /// What stands on the last line after the text ends.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    trail: String,
    /// The text could hold a secret, so errors do not show its lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    concealed: bool,
}

impl Fragment {
    /// Text that starts at the top of its file.
    pub(crate) fn new(path: impl Into<Arc<str>>, text: impl Into<String>) -> Self {
        Self { text: text.into(), path: path.into(), ..Self::default() }
    }

    /// Text that was decoded from a value at a place in a file. It is concealed if the place's line is.
    pub(crate) fn embedded(text: &str, place: &Location) -> Self {
        Self {
            lines_before: place.line.saturating_sub(1),
            lead: place.text.iter().flat_map(|line| line.chars()).take(place.column.saturating_sub(1)).collect(),
            concealed: place.text.is_none(),
            ..Self::new(place.path.as_str(), text)
        }
    }

    /// A byte range of the text, keeping its place in the file.
    pub(crate) fn slice(&self, span: Range<usize>) -> Self {
        let (lines_before, lead) = self.position(span.start);
        let trail = self.rest_of_line(span.end);
        let text = self.text.get(span).unwrap_or_default().to_owned();
        Self { text, path: self.path.clone(), lines_before, lead, trail, concealed: self.concealed }
    }

    /// The place in the file of a byte range of the text.
    pub(crate) fn location(&self, span: Range<usize>) -> Location {
        let (lines_before, lead) = self.position(span.start);
        Location {
            path: self.path.to_string(),
            line: lines_before + 1,
            column: lead.chars().count() + 1,
            width: self.text.get(span.clone()).and_then(|text| text.lines().next()).unwrap_or_default().chars().count(),
            text: (!self.concealed).then(|| lead + &self.rest_of_line(span.start)),
        }
    }

    /// The place where the text starts.
    pub(crate) fn start(&self) -> Location {
        self.location(0..self.text.len())
    }

    fn rest_of_line(&self, offset: usize) -> String {
        let rest = self.text.get(offset..).unwrap_or_default();
        match rest.split_once('\n') {
            Some((line, _)) => line.trim_end_matches('\r').to_owned(),
            None => format!("{rest}{}", self.trail),
        }
    }

    fn position(&self, offset: usize) -> (usize, String) {
        let before = self.text.get(..offset).unwrap_or(&self.text);
        match before.rsplit_once('\n') {
            Some((earlier, lead)) => (self.lines_before + earlier.matches('\n').count() + 1, lead.to_owned()),
            None => (self.lines_before, format!("{}{before}", self.lead)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_of_a_slice_points_into_the_file() {
        let file = Fragment::new("a.sql", "one\ntwö three\nfour");
        let location = file.slice(9..19).slice(2..10).location(0..3);
        assert_eq!(location.to_string(), "a.sql:2:7");
        assert_eq!((location.width, location.text.as_deref()), (3, Some("twö three")));
        assert_eq!(file.slice(9..19).location(6..8).to_string(), "a.sql:3:1");
        assert_eq!(file.slice(4..11).slice(0..2).start().text.as_deref(), Some("twö three"));
    }
}
