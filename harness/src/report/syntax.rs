//! Markdown, written so that a user's or a package's text stays text on GitHub.

use crate::model::printable;

/// How many items a list or a table shows. `results.json` has them all.
pub const MOST: usize = 100;

fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// A code span, in which markup, HTML and mentions do nothing.
pub fn code(text: &str) -> String {
    let text = printable(&text.replace('\n', " "));
    let (fence, pad) = (fence(&text, 1), if text.contains('`') || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

pub fn block(language: &str, lines: &[String]) -> String {
    let text = Vec::from_iter(lines.iter().map(|line| printable(line))).join("\n");
    let fence = fence(&text, 3);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// `label` is markdown already.
pub fn link(label: &str, target: &str) -> String {
    let escape = |letter: char| match letter.is_ascii_control() || " <>()|\\`\"".contains(letter) {
        true => format!("%{:02X}", letter as u32),
        false => letter.to_string(),
    };
    format!("[{label}]({})", target.chars().map(escape).collect::<String>())
}

/// The cells are markdown already.
pub fn whole_table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| {
        format!("| {} |", Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|"))).join(" | "))
    };
    let head = [line(header.iter().map(ToString::to_string).collect()), format!("|{}", "---|".repeat(header.len()))];
    Vec::from_iter(head.into_iter().chain(rows.map(line))).join("\n")
}

/// As [`whole_table`], with only the first rows.
pub fn table(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let more = (rows.len() > MOST).then(|| format!("\n\nAnd {} more, in `results.json`.", rows.len() - MOST));
    whole_table(header, rows.into_iter().take(MOST)) + &more.unwrap_or_default()
}

/// The first `most` of `items`, and the number of the rest.
pub fn some_of(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = Vec::from_iter(items.by_ref().take(most)).join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// `summary` is our own text.
pub fn folded(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>")
}

/// A command that a shell takes word for word.
pub fn command(words: &[&str]) -> String {
    shlex::try_join(words.iter().copied()).unwrap_or_default()
}
