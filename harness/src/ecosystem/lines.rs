//! Cuts a stream of bytes into lines of text, of bounded length and free of terminal escapes.

use std::borrow::Cow;
use std::io::{self, Read};

use crate::model::without_escapes;
use crate::secret::{self, MaskedStream};

/// How much is kept from each end of a long line. The end matters because an old-style stack
/// frame has its location after the argument types.
const KEPT: usize = 2048;

/// Gives `feed` all of a saved `log`, a piece at a time, with this process's secrets masked.
pub fn pour(log: &mut dyn Read, mut feed: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut buffer, mut masked) = (vec![0; 1 << 16], MaskedStream::new(secret::of_process()));
    while let length @ 1.. = log.read(&mut buffer)? {
        masked.feed(&buffer[..length], &mut feed);
    }
    masked.flush(&mut feed);
    Ok(())
}

/// Splits a step's output into lines as it arrives, and holds the unfinished one between chunks.
#[derive(Debug, Clone, Default)]
pub struct Lines {
    /// The unfinished line, without its middle if it is long.
    pending: Vec<u8>,
}

impl Lines {
    /// Calls `emit` with each line that `bytes` completes, except for blank ones. A carriage return
    /// ends a line too, so that a progress bar cannot hide the message that follows it.
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(&str)) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            self.append(&bytes[..end]);
            self.flush(&mut emit);
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    /// Ends the current line.
    pub fn flush(&mut self, mut emit: impl FnMut(&str)) {
        // The strict check is several times faster than the lossy one on valid text.
        let text = match str::from_utf8(&self.pending) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => String::from_utf8_lossy(&self.pending),
        };
        let text = without_escapes(&text);
        let line = text.trim_end();
        if !line.is_empty() {
            emit(line);
        }
        self.pending.clear();
    }

    fn append(&mut self, bytes: &[u8]) {
        let room = KEPT.saturating_sub(self.pending.len());
        let (head, rest) = bytes.split_at(room.min(bytes.len()));
        self.pending.extend_from_slice(head);
        self.pending.extend_from_slice(&rest[rest.len().saturating_sub(KEPT)..]);
        if self.pending.len() > 2 * KEPT {
            self.pending.drain(KEPT..self.pending.len() - KEPT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(chunks: &[&[u8]]) -> Vec<String> {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        for chunk in chunks {
            lines.feed(chunk, |line| seen.push(line.to_owned()));
        }
        lines.flush(|line| seen.push(line.to_owned()));
        seen
    }

    #[test]
    fn escapes_and_line_ends_are_removed_even_when_cut_in_two() {
        let seen = split(&[b"\x1b[9", b"1mERROR:\x1b[0m a\r", b"\n50%\rb\xff"]);
        assert_eq!(seen, ["ERROR: a", "50%", "b\u{fffd}"]);
    }

    #[test]
    fn a_long_line_keeps_only_its_ends() {
        let middle = vec![b'.'; 1 << 20];
        let seen = split(&[b"head", &middle, &middle, b"tail"]);
        assert_eq!(seen[0].len(), 2 * KEPT);
        assert!(seen[0].starts_with("head") && seen[0].ends_with("tail"));
    }
}
