//! The two ways in which a command can fail. Each module has its own errors, and they all end as
//! one of these, which decides the exit code.

use std::error::Error;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// Why a command failed: the user's mistake, or a failure of the harness or the machine.
#[derive(Debug)]
pub enum Fault {
    /// The user asked for something that cannot be done.
    Mistake(Box<Mistake>),
    /// The harness or the machine failed.
    Harness(Box<dyn Error + Send + Sync>),
}

impl Fault {
    /// Puts a mistake at the place in the user's file that led to it.
    pub fn at(self, place: &Option<Place>) -> Self {
        match self {
            Self::Mistake(mistake) => mistake.at(place.clone()).into(),
            harness => harness,
        }
    }

    /// The message with all its causes and none of the user's secrets, on one line.
    pub fn describe(&self) -> String {
        match self {
            Self::Mistake(mistake) => crate::secret::mask(&mistake.message),
            Self::Harness(error) => with_causes(error.as_ref()),
        }
    }
}

impl<E: Error + Send + Sync + 'static> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Harness(Box::new(error))
    }
}

impl From<Mistake> for Fault {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(Box::new(mistake))
    }
}

pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut messages: Vec<String> = chain.map(ToString::to_string).collect();
    // Some libraries repeat their source's message at the end of their own.
    messages.dedup_by(|cause, outer| outer.ends_with(cause.as_str()));
    let text = crate::secret::mask(&messages.join(": "));
    // Wrappers hide the kind of an I/O error, but they keep its text.
    let is_full = text.ends_with(&std::io::Error::from(rustix::io::Errno::NOSPC).to_string());
    if is_full { text + "; on the store's disk, `pkgeval gc` makes room" } else { text }
}

/// A file that the user wrote.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
}

/// A place in such a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<SourceFile>,
    pub span: Range<usize>,
}

/// An error in what the user asked for, with advice and its place in the input where those are known.
#[derive(Debug)]
pub struct Mistake {
    pub message: String,
    pub help: Option<String>,
    pub place: Option<Place>,
}

impl Mistake {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, place: None }
    }

    pub fn at(self, place: impl Into<Option<Place>>) -> Self {
        Self { place: place.into(), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests the spelling among `valid` that is nearest to `typed`.
    pub fn suggest<'a>(self, typed: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(typed, valid) {
            Some((name, _)) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }
}

/// The nearest of `valid` to `typed`, with its likeness from 0 to 1.
pub fn nearest<'a>(typed: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<(&'a str, f64)> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        // Edits catch slips of the finger; a common start catches `timeout` for `time`.
        (strsim::normalized_damerau_levenshtein(&typed, &name) + strsim::jaro_winkler(&typed, &name)) / 2.0
    };
    valid.into_iter().map(|name| (name, likeness(name))).max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(a.0)))
}
