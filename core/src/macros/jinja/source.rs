//! The text that the engine is given: templates with our own calls in them, and the way back to their files.

use std::ops::Range;

use crate::base::source::Fragment;

/// Text to put into one of a template's tags.
pub(crate) struct Insertion {
    pub(super) offset: usize,
    /// How many of the template's bytes it takes the place of.
    pub(super) removed: usize,
    pub(super) text: String,
    pub(super) tag: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Source<'f> {
    text: String,
    parts: Vec<Part<'f>>,
}

struct Part<'f> {
    /// Where it starts in the whole text.
    start: usize,
    template: &'f Fragment,
    /// The bytes of the template that it copies, or the tag that it was inserted in.
    origin: Range<usize>,
    is_inserted: bool,
}

impl<'f> Source<'f> {
    /// Appends a template. Insertions at one place keep their order.
    pub(crate) fn add(&mut self, template: &'f Fragment, mut insertions: Vec<Insertion>) {
        insertions.sort_by_key(|insertion| insertion.offset);
        let mut copied = 0;
        for insertion in insertions {
            self.copy(template, copied..insertion.offset.max(copied));
            self.parts.push(Part { start: self.text.len(), template, origin: insertion.tag, is_inserted: true });
            self.text.push_str(&insertion.text);
            copied = copied.max(insertion.offset + insertion.removed);
        }
        self.copy(template, copied..template.text.len());
    }

    fn copy(&mut self, template: &'f Fragment, span: Range<usize>) {
        self.parts.push(Part { start: self.text.len(), template, origin: span.clone(), is_inserted: false });
        self.text.push_str(&template.text[span]);
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The template that some bytes of the text come from, and their place in it.
    pub(crate) fn origin(&self, span: Range<usize>) -> Option<(&'f Fragment, Range<usize>)> {
        let part = self.parts.iter().rfind(|part| part.start <= span.start)?;
        let offset = |at: usize| (part.origin.start + at.saturating_sub(part.start)).min(part.origin.end);
        Some((part.template, if part.is_inserted { part.origin.clone() } else { offset(span.start)..offset(span.end) }))
    }
}
