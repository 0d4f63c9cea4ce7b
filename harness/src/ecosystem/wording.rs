//! The form that every ecosystem gives to a failure's signature and evidence.

use crate::model::Reason;

const SIGNATURE_LENGTH: usize = 200;
const ABRIDGED_LENGTH: usize = 400;
const EVIDENCE_WIDTH: usize = 300;
pub const EVIDENCE_LINES: usize = 12;

/// `text` followed by `suffix`, with `text` shortened to fit. A digest stands for what is cut, so
/// that long messages which differ only near their ends stay different.
pub fn signature(text: &str, suffix: &str) -> String {
    let suffix = clip(suffix, SIGNATURE_LENGTH - text.chars().count().min(SIGNATURE_LENGTH / 2));
    let room = SIGNATURE_LENGTH - suffix.chars().count();
    if text.chars().count() <= room {
        return format!("{text}{suffix}");
    }
    let digest = crc32c::crc32c(text.as_bytes());
    format!("{}#{:04x}{suffix}", clip(text, room - 5), digest >> 16)
}

/// `text` in a length of which thousands can be kept. Texts that differ stay different.
pub fn abridged(text: &str) -> String {
    if text.chars().count() <= ABRIDGED_LENGTH {
        return text.to_owned();
    }
    format!("{}#{:08x}", clip(text, ABRIDGED_LENGTH - 9), crc32c::crc32c(text.as_bytes()))
}

pub fn evidence(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    lines.into_iter().take(EVIDENCE_LINES).map(|line| clip(line.as_ref(), EVIDENCE_WIDTH)).collect()
}

fn clip(text: &str, length: usize) -> String {
    if text.chars().count() <= length {
        return text.to_owned();
    }
    text.chars().take(length - 1).chain(['…']).collect()
}

/// What a step did that was killed for `reason`.
pub fn limit(reason: Reason) -> &'static str {
    match reason {
        Reason::Idle => "Went idle",
        Reason::MemoryLimit => "Ran out of memory",
        Reason::ProcessLimit => "Ran out of processes",
        Reason::DiskLimit => "Wrote too much",
        _ => "Ran out of time",
    }
}
