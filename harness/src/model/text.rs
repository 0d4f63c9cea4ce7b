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

/// A line as a terminal shows it, without the sequences that colour it or move the cursor.
pub fn without_escapes(line: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)?").expect("the pattern is valid")
    });
    if line.contains('\x1b') { ESCAPE.replace_all(line, "") } else { Cow::Borrowed(line) }
}

/// Text from a package's log, without what a terminal would obey or XML refuses.
pub fn printable(text: &str) -> String {
    let is_unfit = |letter: char| (letter.is_control() && letter != '\t') || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|letter| if is_unfit(letter) { '\u{fffd}' } else { letter }).collect()
}
