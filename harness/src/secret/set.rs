//! Some secrets, in all the spellings in which programs print them.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::MASK;

/// Masking `1` or `true` would make a log unreadable, and protect nothing.
const SHORTEST: usize = 6;

/// A set of values to mask. None of them spans lines.
#[derive(Default)]
pub struct Secrets {
    spellings: BTreeSet<String>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// These and `values`.
    pub fn with(&self, values: impl IntoIterator<Item = String>) -> Self {
        let mut all = self.spellings.clone();
        for value in values {
            let lines = value.lines().map(str::trim).filter(|line| is_maskable(line));
            all.extend(lines.flat_map(spellings).filter(|spelling| is_maskable(spelling)));
        }
        let finder = (!all.is_empty()).then(|| {
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&all);
            finder.expect("inputs are far smaller than the finder's limits")
        });
        Self { spellings: all, finder }
    }

    pub fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    /// In bytes.
    pub(super) fn longest(&self) -> usize {
        self.spellings.iter().map(String::len).max().unwrap_or(0)
    }

    pub fn appear_in(&self, bytes: &[u8]) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.is_match(bytes))
    }

    /// In order and apart.
    pub(super) fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        self.finder.iter().flat_map(|finder| finder.find_iter(bytes)).map(|found| found.range()).collect()
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        for span in self.spans(text.as_bytes()).into_iter().rev() {
            masked.replace_range(span, MASK);
        }
        masked
    }
}

fn is_maskable(text: &str) -> bool {
    text.len() >= SHORTEST && !text.contains('\n') && text.contains(char::is_alphanumeric)
}

/// As it is, in a string literal, in a URL, and in base64 from any offset.
fn spellings(value: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let mut spellings = vec![
        value.to_owned(),
        escaped.to_owned(),
        escaped.replace('$', "\\$"),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned(),
    ];
    for bytes in (0..3).map(|offset| &value.as_bytes()[offset..]).filter(|bytes| bytes.len() >= SHORTEST) {
        spellings.push(STANDARD.encode(&bytes[..bytes.len() / 3 * 3]));
    }
    spellings
}
