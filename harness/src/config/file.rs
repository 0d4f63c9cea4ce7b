//! The configuration as a file: its text, the places in it, and the paths that start from it.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Spanned;
use crate::bounds;
use crate::fault::{Fault, Mistake, Place, SourceFile};
use crate::secret;

/// A value with the place where the user wrote it, for mistakes that show only later.
#[derive(Debug, Clone)]
pub struct Written<T> {
    pub value: T,
    pub place: Option<Place>,
}

impl<T> Written<T> {
    /// A default, or a value from the command line.
    pub fn nowhere(value: T) -> Self {
        Self { value, place: None }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(message).at(self.place.clone())
    }
}

/// A configuration's text and folder, for pointing at its lines and resolving its relative paths.
#[derive(Debug, Clone)]
pub struct File {
    source: Arc<SourceFile>,
    folder: PathBuf,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let text = read_text(path)?;
        // Before it is parsed, since a mistake quotes it.
        secret::learn(&text);
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { source: Arc::new(SourceFile { path: path.to_owned(), text }), folder })
    }

    pub fn empty() -> Self {
        Self { source: Arc::new(SourceFile { path: PathBuf::new(), text: String::new() }), folder: PathBuf::new() }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        toml::from_str(&self.source.text).map_err(|error| {
            if let Some(mistake) = error.span().and_then(|span| self.lookalike(span.start)) {
                return mistake.into();
            }
            let message =
                error.message().replace("unknown field", "unknown key").replace("missing field", "missing key");
            let message = message.replace("unknown variant", "unknown value");
            let mut mistake = Mistake::new(&message).at(error.span().map(|span| self.place(span)));
            // serde quotes what it got and then all that it would have accepted.
            let mut quoted = message.split('`').skip(1).step_by(2);
            if let (true, Some(typed)) = (message.starts_with("unknown"), quoted.next()) {
                mistake = mistake.suggest(typed, quoted);
            } else if message.contains("escape") || message.contains("unicode value") {
                mistake = mistake.help("write paths with `/`: a `\\` starts an escape in TOML");
            }
            mistake.into()
        })
    }

    /// Web pages and word processors put in characters that look like TOML's own. Gives the first on the line
    /// of `error` that is in no string or comment.
    fn lookalike(&self, error: usize) -> Option<Mistake> {
        let text = &self.source.text;
        let start = text.get(..error)?.rfind('\n').map_or(0, |end| end + 1);
        let line = text[start..].lines().next()?;
        let mut quote = None;
        for (at, letter) in line.char_indices() {
            let (name, help) = match (quote, letter) {
                (Some(open), _) => {
                    quote = (letter != open).then_some(open);
                    continue;
                }
                (None, '#') => return None,
                (None, '"' | '\'') => {
                    quote = Some(letter);
                    continue;
                }
                (None, '\u{a0}' | '\u{2007}' | '\u{202f}') => ("a no-break space", "write a plain space"),
                (None, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}') => ("an invisible character", "delete it"),
                (None, '\u{2018}'..='\u{201f}') => ("a typographic quote", "write a plain `\"`"),
                (None, _) if letter.is_whitespace() && !letter.is_ascii() => ("a special space", "write a plain space"),
                (None, _) => continue,
            };
            let mistake = Mistake::new(format!("TOML does not allow {name} (U+{:04X}) here", u32::from(letter)));
            return Some(mistake.at(self.place(start + at..start + at + letter.len_utf8())).help(help));
        }
        None
    }

    pub fn place(&self, span: Range<usize>) -> Place {
        Place { file: Arc::clone(&self.source), span }
    }

    pub fn mistake<T>(&self, at: &Spanned<T>, message: impl Into<String>) -> Mistake {
        Mistake::new(message).at(self.place(at.span()))
    }

    pub fn written<T>(&self, value: Spanned<T>) -> Written<T> {
        Written { place: Some(self.place(value.span())), value: value.into_inner() }
    }

    /// Where a path that the user wrote leads, whether or not anything is there.
    pub fn locate(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), dirs::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.folder.join(path),
        }
    }

    /// The real path of a file or folder that must exist.
    pub fn existing(&self, path: &Spanned<String>) -> Result<PathBuf, Fault> {
        let located = self.locate(path.get_ref());
        located.canonicalize().map_err(|error| {
            let help = match path.get_ref().contains('\\') {
                true => "write paths with `/`",
                false => "a relative path starts at the configuration file's folder",
            };
            self.mistake(path, format!("cannot open {}: {error}", located.display())).help(help).into()
        })
    }

    pub fn existing_folder(&self, path: &Spanned<String>) -> Result<PathBuf, Fault> {
        let folder = self.existing(path)?;
        match folder.is_dir() {
            true => Ok(folder),
            false => Err(self.mistake(path, format!("{} is not a folder", folder.display())).into()),
        }
    }

    pub fn written_folder(&self, path: &Spanned<String>) -> Result<Written<PathBuf>, Fault> {
        Ok(Written { value: self.existing_folder(path)?, place: Some(self.place(path.span())) })
    }

    /// Names are shown in reports and tell rows apart, so they must be visible and distinct.
    pub fn check_names<'a>(&self, what: &str, names: impl Iterator<Item = &'a Spanned<String>>) -> Result<(), Fault> {
        let mut seen = HashSet::new();
        for name in names {
            let text = name.get_ref();
            if text.trim().is_empty() || text.chars().count() > 60 || text.contains(char::is_control) {
                return Err(self.mistake(name, format!("a {what}'s name is one line of 1 to 60 characters")).into());
            }
            if !seen.insert(text) {
                return Err(self.mistake(name, format!("there is already a {what} named `{text}`")).into());
            }
        }
        Ok(())
    }
}

pub fn read_text(path: &Path) -> Result<String, Mistake> {
    let bytes =
        bounds::TEXT.read(path).map_err(|error| Mistake::new(format!("cannot read {}: {error}", path.display())))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(Mistake::new(format!("{} is not in UTF-8", path.display())).help("save it as UTF-8")),
    }
}
