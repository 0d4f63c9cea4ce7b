//! What a comment asks for, in Nanosoldier's words.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Serialize;

use super::settings::Settings;
use super::syntax::{self, Argument, Value};
use crate::config::Predicate;
use crate::fault::{Mistake, Place, SourceFile};
use crate::secret;

/// A parsed `runtests(…)` or `runbenchmarks(…)` call from a pull request's comment.
#[derive(Debug, Default, Serialize)]
pub struct Request {
    /// The call, without the talk around it.
    pub text: Option<String>,
    pub command: Command,
    /// Whether it says `ALL`. With neither that nor `packages`, the configuration selects.
    pub all: bool,
    pub packages: Vec<String>,
    /// The benchmarks' predicate, as it was written.
    pub tags: Option<String>,
    #[serde(skip)]
    pub predicate: Predicate,
    /// Absent for the merge base.
    pub vs: Option<Against>,
    pub subdir: Option<String>,
    pub configuration: Settings,
    pub vs_configuration: Settings,
    /// These three are for Nanosoldier's queue and its list of unreliable packages. They do nothing here.
    pub isdaily: bool,
    pub priority: Option<String>,
    pub use_blacklist: Option<bool>,
}

/// Whether a request asks for packages' tests or for benchmarks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    #[default]
    RunTests,
    RunBenchmarks,
}

/// The revision that a request's `vs` argument names as the baseline.
#[derive(Debug, Serialize)]
pub struct Against {
    /// As `owner/name`, if it is another than the pull request's.
    pub repository: Option<String>,
    pub kind: RefKind,
    pub name: String,
}

/// How a request's `vs` argument names its revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RefKind {
    Commit,
    Branch,
    Tag,
    /// A name with no mark, which may be any of those.
    Ref,
    #[serde(rename = "self")]
    Itself,
}

const COMMANDS: [&str; 2] = ["runtests", "runbenchmarks"];
const KEYWORDS: [&str; 9] = [
    "vs",
    "configuration",
    "vs_configuration",
    "buildflags",
    "vs_buildflags",
    "subdir",
    "isdaily",
    "priority",
    "use_blacklist",
];

/// A mention that is followed by a call, or by a word like one of ours. A line that quotes another
/// comment asks for nothing.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?m)^[ \t]*(?:[^>\s].*?)??\B@(?i:nanosoldier|pkgeval)[\s,:]+`*\s*(?:(\w+)\(|(run_?(?:tests?|benchmarks?))\b)";
    Regex::new(pattern).expect("the pattern is valid")
});
pub static REPOSITORY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\w[\w-]*/[\w.-]*\w$").expect("the pattern is valid"));

/// A comment's text, for mistakes that point into it.
pub struct Comment(Arc<SourceFile>);

impl Comment {
    pub fn mistake(&self, span: Range<usize>, message: impl Into<String>) -> Mistake {
        Mistake::new(message).at(Place { file: Arc::clone(&self.0), span })
    }

    fn wrong(&self, argument: &Argument, wanted: &str) -> Mistake {
        let name = argument.name.as_ref().map_or_else(|| "this".to_owned(), |(name, _)| format!("`{name}`"));
        self.mistake(argument.span.clone(), format!("{name} must be {wanted}"))
    }

    pub fn text(&self, argument: &Argument) -> Result<String, Mistake> {
        match &argument.value {
            Value::Text(text) | Value::Symbol(text) => Ok(text.clone()),
            _ => Err(self.wrong(argument, "a string")),
        }
    }

    pub fn texts(&self, argument: &Argument) -> Result<Vec<String>, Mistake> {
        match &argument.value {
            Value::List(items) | Value::Tuple(items) if items.iter().all(|item| item.name.is_none()) => {
                items.iter().map(|item| self.text(item)).collect()
            }
            Value::Text(text) => Ok(vec![text.clone()]),
            _ => Err(self.wrong(argument, "a list of strings")),
        }
    }

    pub fn flag(&self, argument: &Argument) -> Result<bool, Mistake> {
        if let Value::Flag(flag) = argument.value { Ok(flag) } else { Err(self.wrong(argument, "`true` or `false`")) }
    }

    pub fn number(&self, argument: &Argument, range: Range<u64>) -> Result<u64, Mistake> {
        match argument.value {
            Value::Number(number) if range.contains(&(number as u64)) => Ok(number as u64),
            _ => Err(self.wrong(argument, &format!("a number from {} to {}", range.start, range.end - 1))),
        }
    }

    /// The name of each of `arguments`, which must all have one, and none twice.
    pub fn named<'a>(&self, arguments: &'a [Argument]) -> Result<Vec<(&'a str, &'a Argument)>, Mistake> {
        let mut named: Vec<(&str, _)> = Vec::new();
        for argument in arguments {
            let (name, span) =
                argument.name.as_ref().ok_or_else(|| self.wrong(argument, "written as `name = value`"))?;
            if named.iter().any(|(earlier, _)| earlier == name) {
                return Err(self.mistake(span.clone(), format!("`{name}` is given twice")));
            }
            named.push((name, argument));
        }
        Ok(named)
    }

    /// For an `argument` whose name is no such `what` as the `valid` ones.
    pub fn unknown(&self, argument: &Argument, what: &str, valid: &[&str]) -> Mistake {
        let (name, span) = argument.name.clone().unwrap_or_default();
        let message = format!("pkgeval has no {what} `{name}`; it has `{}`", valid.join("`, `"));
        self.mistake(span, message).suggest(&name, valid.iter().copied())
    }
}

impl Request {
    /// `None` if `text` asks for nothing.
    pub fn find(text: &str) -> Result<Option<Self>, Mistake> {
        let Some(name) = CALL.captures(text).and_then(|call| call.get(1).or(call.get(2))) else { return Ok(None) };
        secret::learn(text);
        let comment = Comment(Arc::new(SourceFile { path: "the request".into(), text: text.to_owned() }));
        let command = match name.as_str() {
            "runtests" => Command::RunTests,
            "runbenchmarks" => Command::RunBenchmarks,
            other => {
                return Err(comment
                    .mistake(name.range(), format!("there is no command `{other}`"))
                    .suggest(other, COMMANDS));
            }
        };
        let (arguments, end) = syntax::arguments(text, name.end(), command == Command::RunBenchmarks)
            .map_err(|(at, wanted)| comment.mistake(at..at, format!("expected {wanted}")))?;
        let mut request =
            Self { command, text: Some(format!("@pkgeval {}", &text[name.start()..end])), ..Self::default() };
        let (selection, keywords) =
            arguments.split_at(usize::from(arguments.first().is_some_and(|first| first.name.is_none())));
        for argument in selection {
            match (&argument.value, command) {
                (Value::Tags(predicate), _) => {
                    request.all = text[argument.span.clone()].trim() == "ALL";
                    (request.tags, request.predicate) =
                        (Some(text[argument.span.clone()].trim().to_owned()), predicate.clone());
                }
                (_, Command::RunBenchmarks) => {
                    return Err(comment.wrong(argument, "tags, such as \"array\" && !\"simd\", or ALL"));
                }
                (Value::All, _) => request.all = true,
                _ => request.packages = comment.texts(argument)?,
            }
        }
        request.read_keywords(&comment, keywords)?;
        Ok(Some(request))
    }

    fn read_keywords(&mut self, comment: &Comment, keywords: &[Argument]) -> Result<(), Mistake> {
        let (mut other, mut flags, mut other_flags) = (None, None, None);
        for (name, argument) in comment.named(keywords)? {
            match name {
                "vs" => {
                    self.vs = Some(against(&comment.text(argument)?).ok_or_else(|| {
                        comment.wrong(
                            argument,
                            "\":branch\", \"#tag\" or \"@commit\", perhaps after owner/repository, or \"%self\"",
                        )
                    })?)
                }
                "configuration" => self.configuration = Settings::read(comment, argument)?,
                "vs_configuration" => other = Some((Settings::read(comment, argument)?, argument)),
                "buildflags" => flags = Some(Settings::assignments(comment, argument)?),
                "vs_buildflags" => other_flags = Some(Settings::assignments(comment, argument)?),
                "subdir" => self.subdir = Some(comment.text(argument)?),
                "isdaily" => self.isdaily = comment.flag(argument)?,
                "priority" => self.priority = Some(comment.text(argument)?),
                "use_blacklist" => self.use_blacklist = Some(comment.flag(argument)?),
                _ => return Err(comment.unknown(argument, "keyword", &KEYWORDS)),
            }
        }
        self.configuration.buildflags = flags.or(self.configuration.buildflags.take());
        self.vs_configuration = match other {
            Some((other, argument)) => match self.configuration.conflict(&other) {
                Some(field) => {
                    return Err(
                        comment.mistake(argument.span.clone(), format!("`{field}` must be the same on both sides"))
                    );
                }
                None => other,
            },
            None => self.configuration.clone(),
        };
        self.vs_configuration.buildflags = other_flags.or(self.vs_configuration.buildflags.take());
        Ok(())
    }
}

fn against(text: &str) -> Option<Against> {
    if text == "%self" {
        return Some(Against { repository: None, kind: RefKind::Itself, name: String::new() });
    }
    let marks = [('@', RefKind::Commit), (':', RefKind::Branch), ('#', RefKind::Tag)];
    let marked = marks.into_iter().find_map(|(mark, kind)| Some((text.split_once(mark)?, kind)));
    let ((repository, name), kind) = marked.unwrap_or((("", text), RefKind::Ref));
    let against =
        Against { repository: (!repository.is_empty()).then(|| repository.to_owned()), kind, name: name.to_owned() };
    (is_ref(name) && (repository.is_empty() || REPOSITORY.is_match(repository))).then_some(against)
}

/// Nothing that git could take for an option or a refspec.
pub fn is_ref(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|letter| letter.is_alphanumeric() || "._/+-".contains(letter))
}
