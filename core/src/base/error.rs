//! The one error type: a kind, a message, and where known a place in a file and a hint.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ObjectName, TimeRange};

/// The result of anything in sqlweir that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, broadly enough for a program to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A project file is wrong.
    Project,
    /// The command's arguments are wrong.
    Usage,
    /// The project or command asks for something that sqlweir or the adapter does not do.
    Unsupported,
    /// The request is well formed, but carrying it out could lose or spoil data.
    Refused,
    /// The warehouse could not be reached, or the connection was lost.
    Connection,
    /// The warehouse rejected a statement.
    Warehouse,
    /// The statement or transaction lost a race with another session and was undone. Repeating it is safe.
    Contention,
    /// An audit or a unit test failed.
    Audit,
    /// The stored state cannot be read or written.
    State,
    /// The environment changed after the command had read it.
    Outdated,
    /// The user stopped the command.
    Cancelled,
    /// A listener did not take a notification or a lineage event. It is only ever a warning.
    Undelivered,
    /// Anything else, such as a file that cannot be written.
    #[serde(other)]
    Other,
}

/// A place in a project file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The file, relative to the project where it is inside it.
    pub path: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The column in characters, counted from 1.
    pub column: usize,
    /// How many characters are meant.
    pub width: usize,
    /// The text of that line. It is absent where the line could hold a secret.
    pub text: Option<String>,
}

impl Location {
    pub(crate) fn move_into(&mut self, folder: &std::path::Path) {
        self.path = folder.join(&self.path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path, self.line, self.column)
    }
}

/// The work that a problem arose in, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Subject {
    /// The model.
    pub model: Option<ObjectName>,
    /// The range of an incremental model's batch.
    pub range: Option<TimeRange>,
    /// The audit that failed.
    pub audit: Option<String>,
    /// How many rows failed it.
    pub rows: Option<u64>,
    /// The SQL name of the table that keeps some of those rows.
    pub stored_in: Option<String>,
}

impl Subject {
    fn is_unknown(&self) -> bool {
        *self == Self::default()
    }
}

/// One problem, or several that were found together. Warnings have the same shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    location: Option<Location>,
    #[serde(default, skip_serializing_if = "Subject::is_unknown")]
    subject: Subject,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    others: Vec<Error>,
}

impl Error {
    /// Makes an error. The message starts in lower case and has no full stop.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            hint: None,
            location: None,
            subject: Subject::default(),
            others: Vec::new(),
        }))
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Puts `context: ` in front of the message.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// The kind of the first problem.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message of the first problem.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The hint of the first problem.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The place of the first problem.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The work that the first problem arose in.
    pub fn subject(&self) -> &Subject {
        &self.0.subject
    }

    /// Every problem, starting with this one.
    pub fn problems(&self) -> impl Iterator<Item = &Error> {
        std::iter::once(self).chain(&self.0.others)
    }

    pub(crate) fn project(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Project, message)
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub(crate) fn state(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::State, message)
    }

    /// Whether there is no point in going on with other work.
    pub(crate) fn is_fatal(&self) -> bool {
        self.problems()
            .any(|problem| matches!(problem.kind(), ErrorKind::Connection | ErrorKind::State | ErrorKind::Cancelled))
    }

    /// Sets the place, unless a more exact one is already known.
    #[must_use]
    pub(crate) fn at(mut self, location: Location) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    #[must_use]
    pub(crate) fn about(mut self, subject: Subject) -> Self {
        self.0.subject = subject;
        self
    }

    /// Gives every problem the range of its batch, unless it has one.
    #[must_use]
    pub(crate) fn in_batch(mut self, range: Option<TimeRange>) -> Self {
        self.0.subject.range = self.0.subject.range.or(range);
        self.0.others = self.0.others.into_iter().map(|other| other.in_batch(range)).collect();
        self
    }

    /// Has every problem name its model and its batch, and point to the model's file unless it has a more exact place.
    #[must_use]
    pub(crate) fn in_model(mut self, model: &ObjectName, file: &Location) -> Self {
        if let Some(range) = self.0.subject.range {
            let message = &mut self.0.message;
            message.insert_str(message.find('\n').unwrap_or(message.len()), &format!(" (batch {range})"));
        }
        self.0.subject.model = Some(model.clone());
        self.0.others = self.0.others.into_iter().map(|other| other.in_model(model, file)).collect();
        self.at(file.clone()).context(model)
    }

    /// Removes the lines of source from every problem, where they could hold a secret.
    #[must_use]
    pub(crate) fn concealed(mut self) -> Self {
        self.0.location.iter_mut().for_each(|location| location.text = None);
        self.0.others = self.0.others.into_iter().map(Self::concealed).collect();
        self
    }

    /// Has every problem give its file from above the project's folder, which tells several projects apart.
    #[must_use]
    pub(crate) fn in_folder(mut self, folder: &std::path::Path) -> Self {
        match &mut self.0.location {
            Some(location) => location.move_into(folder),
            None => self.0.message = format!("{}: {}", folder.display(), self.0.message),
        }
        self.0.others = self.0.others.into_iter().map(|other| other.in_folder(folder)).collect();
        self
    }

    /// The same problems with each of their texts edited. A line of source that the edit would change is left out.
    pub(crate) fn reworded(&self, edit: &dyn Fn(&str) -> String) -> Self {
        let Details { kind, message, hint, location, subject, others } = self.0.as_ref();
        let location = location.clone().map(|at| Location { text: at.text.filter(|line| edit(line) == *line), ..at });
        let others = others.iter().map(|other| other.reworded(edit)).collect();
        Self(Box::new(Details {
            kind: *kind,
            message: edit(message),
            hint: hint.as_deref().map(edit),
            location,
            subject: subject.clone(),
            others,
        }))
    }

    /// Hints at the candidate that is closest to a misspelt word, if one is close.
    #[must_use]
    pub(crate) fn suggest<S: AsRef<str>>(self, word: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        match closest(word, candidates) {
            Some(candidate) => self.with_hint(format!("did you mean `{}`?", candidate.as_ref())),
            None => self,
        }
    }

    /// Fails with all of the problems, if there are any.
    pub(crate) fn check(problems: impl IntoIterator<Item = Error>) -> Result<()> {
        let mut flat = Vec::new();
        for mut problem in problems {
            let others = std::mem::take(&mut problem.0.others);
            flat.push(problem);
            flat.extend(others);
        }
        let mut flat = flat.into_iter();
        let Some(mut first) = flat.next() else { return Ok(()) };
        first.0.others = flat.collect();
        Err(first)
    }
}

/// The candidate that a word is most likely a misspelling of.
pub(crate) fn closest<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(word.len()) <= 4 * allowed)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.problems().enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            if let Some(location) = problem.location() {
                write!(f, "{location}: ")?;
            }
            f.write_str(problem.message())?;
            if let Some(hint) = problem.hint() {
                write!(f, "\nhint: {hint}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
