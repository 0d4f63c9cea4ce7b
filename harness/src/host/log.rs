//! A log that keeps its head and its tail within a size.

use std::collections::VecDeque;

/// A log buffer of limited size, which keeps the start and the end and drops the middle.
pub struct CappedLog {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl CappedLog {
    pub fn new(limit: u64) -> Self {
        Self { half: (limit / 2) as usize, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    /// The text, which ends with a newline unless it is empty.
    pub fn finish(self) -> Vec<u8> {
        let mut text = self.head;
        if self.dropped > 0 {
            text.extend(format!("\n[pkgeval left out {} bytes here]\n", self.dropped).bytes());
        }
        text.extend(self.tail);
        if text.last().is_some_and(|&last| last != b'\n') {
            text.push(b'\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capped(limit: u64, chunks: &[&str]) -> String {
        let mut log = CappedLog::new(limit);
        chunks.iter().for_each(|chunk| log.push(chunk.as_bytes()));
        String::from_utf8(log.finish()).unwrap()
    }

    #[test]
    fn a_log_within_the_limit_is_kept_whole() {
        assert_eq!(capped(8, &["abc", "defg\n"]), "abcdefg\n");
    }

    #[test]
    fn a_long_log_loses_only_its_middle() {
        assert_eq!(capped(8, &["ab", "cdefghij", "klm"]), "abcd\n[pkgeval left out 5 bytes here]\njklm\n");
    }
}
