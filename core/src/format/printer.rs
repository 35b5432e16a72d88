//! Fits groups of text into a width, in time that grows with their length and no faster.

use std::borrow::Cow;

/// When a line ends at a place where it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Break {
    Always,
    /// If its group does not fit on one line. So a group ends a line at all such places or at none.
    WithGroup,
    /// If the group after it fits only on the next line.
    IfNeeded,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub(super) when: Break,
    /// Counted from the start of the line on which its group begins.
    pub(super) indent: usize,
    /// What is written if the line goes on.
    pub(super) joined: &'static str,
    /// What the next line starts with otherwise.
    pub(super) lead: &'static str,
    pub(super) leaves_blank_line: bool,
}

#[derive(Debug)]
pub(super) enum Item<'a> {
    Begin {
        is_broken: bool,
    },
    End,
    Text(Cow<'a, str>),
    /// Text that may run past the width.
    Comment(&'a str),
    Line(Line),
}

/// The width of a group that cannot be on one line.
const ENDLESS: usize = usize::MAX / 2;

/// For each item, the width from it to the next place where a line may end. For a group, that place is after its end.
struct Widths {
    whole: Vec<usize>,
    head: Vec<usize>,
}

impl Widths {
    fn of(items: &[Item<'_>]) -> Self {
        let mut whole = vec![0; items.len() + 1];
        let mut head = vec![0; items.len() + 1];
        // For each open group, the width of the part seen so far and of what clings to its end.
        let mut groups: Vec<(usize, usize)> = Vec::new();
        for (index, item) in items.iter().enumerate().rev() {
            head[index] = head[index + 1];
            let width = match item {
                Item::End => {
                    groups.push((0, head[index]));
                    continue;
                }
                Item::Begin { is_broken } => {
                    let (inside, tail) = groups.pop().unwrap_or_default();
                    let inside = if *is_broken { ENDLESS } else { inside };
                    whole[index] = (inside + tail).min(ENDLESS);
                    inside
                }
                Item::Text(text) => {
                    head[index] += text.chars().take_while(|character| *character != '\n').count();
                    if text.contains('\n') { ENDLESS } else { head[index] - head[index + 1] }
                }
                Item::Comment(_) => 0,
                Item::Line(line) => {
                    head[index] = 0;
                    if line.when == Break::Always { ENDLESS } else { line.joined.len() }
                }
            };
            if let Some((inside, _)) = groups.last_mut() {
                *inside = (*inside + width).min(ENDLESS);
            }
        }
        Self { whole, head }
    }
}

#[derive(Clone, Copy)]
struct Group {
    indent: usize,
    is_broken: bool,
}

#[derive(Default)]
struct Page {
    text: String,
    column: usize,
    indent: usize,
}

impl Page {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column = match text.rsplit_once('\n') {
            Some((_, last)) => last.chars().count(),
            None => self.column + text.chars().count(),
        };
    }

    fn start_line(&mut self, indent: usize, line: &Line) {
        if !self.text.is_empty() {
            self.text.push_str(if line.leaves_blank_line { "\n\n" } else { "\n" });
        }
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.indent = indent;
        self.column = indent;
        self.write(line.lead);
    }
}

pub(super) fn print(items: &[Item<'_>], width: usize) -> String {
    let widths = Widths::of(items);
    let mut page = Page::default();
    let mut groups: Vec<Group> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let group = groups.last().copied().unwrap_or(Group { indent: 0, is_broken: true });
        match item {
            Item::Begin { .. } => {
                let is_broken = group.is_broken && page.column + widths.whole[index] > width;
                groups.push(Group { indent: page.indent, is_broken });
            }
            Item::End => drop(groups.pop()),
            Item::Text(text) => page.write(text),
            Item::Comment(text) => page.write(text),
            Item::Line(line) => {
                let indent = group.indent + line.indent;
                let helps = |next: usize| page.column + line.joined.len() + next > width && indent + next <= width;
                let ends = match line.when {
                    Break::Always => true,
                    Break::WithGroup => group.is_broken,
                    Break::IfNeeded => {
                        group.is_broken && (helps(widths.whole[index + 1]) || helps(widths.head[index + 1]))
                    }
                };
                if ends { page.start_line(indent, line) } else { page.write(line.joined) }
            }
        }
    }
    page.text
}
