//! Small values in the words that reports, logs and messages all use.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

/// A URL that is safe to show: CI puts tokens into the user part and into the query.
pub fn without_credentials(url: &str) -> String {
    let Ok(mut parsed) = url::Url::parse(url) else { return url.to_owned() };
    // These fail only for a URL that cannot hold credentials.
    let _ = parsed.set_password(None);
    let _ = parsed.set_username("");
    parsed.set_query(None);
    parsed.into()
}

/// A user's name as one part of a path, which also needs no quoting in a link.
pub fn file_name(name: &str) -> String {
    let safe = |(at, letter): (usize, char)| {
        if letter.is_alphanumeric() || letter == '_' || (at > 0 && letter == '.') { letter } else { '-' }
    };
    name.char_indices().take_while(|(at, _)| *at < 200).map(safe).collect()
}

pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// A duration to about two figures: `4.2 s`, `3 min 05 s`, `2 h 10 min`.
pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1} s"),
        whole @ 10..60 => format!("{whole} s"),
        whole @ 60..3600 => format!("{} min {:02} s", whole / 60, whole % 60),
        whole => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

/// The time of one call, to three figures: `12.3 ns`, `1.23 ms`.
pub fn brief_duration(seconds: f64) -> String {
    let (unit, size) =
        [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)].into_iter().find(|(_, size)| seconds >= *size).unwrap_or(("ns", 1e-9));
    let number = seconds / size;
    format!("{number:.*} {unit}", [100.0, 10.0].iter().filter(|&&bound| number < bound).count())
}

/// `1 package`, `2 packages`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A line as a terminal shows it, without the sequences that colour it or move the cursor, and
/// without the notes that Jenkins and Buildkite hide in it.
pub fn without_escapes(line: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(?:\[8mha:[^\x1b]*|\[[0-?]*[ -/]*[@-~]|[\]_][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)?")
            .expect("the pattern is valid")
    });
    if line.contains('\x1b') { ESCAPE.replace_all(line, "") } else { Cow::Borrowed(line) }
}

/// Text from a package's log, without what a terminal or a CI service would obey, or XML refuses.
pub fn printable(text: &str) -> String {
    // A runner obeys `##[…]` anywhere in a line. The other form must not be confused with `std::error::Error`.
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        let names = "error|warning|notice|debug|(?:end)?group|echo|stop-commands|(?:add|set|save|remove)-[a-z]+";
        Regex::new(&format!(r"(?i)(##)((?:vso)?\[)|((?:^|[^\w>]):)(:(?:{names})(?:::|\s|$))")).expect("a valid pattern")
    });
    let is_unfit = |letter: char| {
        let sets_direction =
            matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let is_refused = matches!(letter, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
        (letter.is_control() && letter != '\t') || sets_direction || is_refused
    };
    let text: String = text.chars().map(|letter| if is_unfit(letter) { '\u{fffd}' } else { letter }).collect();
    if text.contains("##") || text.contains("::") { COMMAND.replace_all(&text, "$1$3 $2$4").into_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_for_a_ci_service_is_printable() {
        for (text, shown) in [
            ("a ##[error]b ##vso[task.complete]", "a ## [error]b ## vso[task.complete]"),
            ("::error::a", ": :error::a"),
            ("  | ::Warning file=a::b", "  | : :Warning file=a::b"),
            ("::stop-commands::a", ": :stop-commands::a"),
            ("a\u{202e}b\u{2066}", "a\u{fffd}b\u{fffd}"),
        ] {
            assert_eq!(printable(text), shown);
            assert_eq!(printable(shown), shown);
        }
    }

    #[test]
    fn code_is_printable_as_it_is() {
        let code = "std::error::Error f(::Int64, ::ErrorException) var\"##f#1\" <T>::debug x";
        assert_eq!(printable(code), code);
    }
}
