//! Reads the margins with which Julia indents, boxes and relays lines.

pub fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// A signal's banner starts with a number in brackets too.
pub fn is_frame(text: &str) -> bool {
    text.starts_with('[') && !regex!(r"^\[[0-9]+\] signal [(0-9]").is_match(text)
}

/// A line without the margin that a log message's box or a worker's relay gives it.
pub fn unwrapped(line: &str) -> &str {
    if let Some(rest) = line.strip_prefix("│ ") {
        // Pkg's box for a precompiling child has a wider margin. In the narrow one, a frame has that space.
        return rest.strip_prefix(' ').filter(|rest| !is_frame(rest)).unwrap_or(rest);
    }
    line.strip_prefix("      From worker ").and_then(|rest| rest.split_once(":\t")).map_or(line, |(_, rest)| rest)
}
