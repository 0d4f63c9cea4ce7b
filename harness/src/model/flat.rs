//! An [`Outcome`] as the flat fields of a row in `results.json`.

use serde::de::{Error, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FailedAssertion, Failure, Outcome, Phase, Reason, SkipReason, Status};

#[derive(Serialize, Deserialize)]
struct Flat {
    status: Status,
    reason: Option<String>,
    blame: Option<String>,
    signature: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    phase: Option<Phase>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    assertion: Option<FailedAssertion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    frames: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
}

pub fn serialize<S: Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    let failure = outcome.failure();
    Flat {
        status: outcome.status(),
        reason: outcome.reason(),
        blame: outcome.blame().map(String::from),
        signature: failure.map(|failure| failure.signature.clone()),
        detail: match outcome {
            Outcome::Error(message) => Some(message.clone()),
            _ => failure.and_then(|failure| failure.detail.clone()),
        },
        phase: failure.and_then(|failure| failure.phase),
        assertion: failure.and_then(|failure| failure.assertion.clone()),
        frames: failure.map(|failure| failure.frames.clone()).unwrap_or_default(),
        evidence: failure.map(|failure| failure.evidence.clone()).unwrap_or_default(),
    }
    .serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Outcome, D::Error> {
    let flat = Flat::deserialize(deserializer)?;
    let reason = flat.reason.unwrap_or_default().into_deserializer();
    match flat.status {
        Status::Pass => return Ok(Outcome::Pass),
        Status::Error => return Ok(Outcome::Error(flat.detail.unwrap_or_default())),
        Status::Skip => return SkipReason::deserialize(reason).map(Outcome::Skip),
        Status::Crash | Status::Fail | Status::Killed | Status::Blocked => {}
    }
    let mut failure = Box::new(Failure {
        reason: Reason::deserialize(reason)?,
        signature: flat.signature.unwrap_or_default(),
        evidence: flat.evidence,
        phase: flat.phase,
        thrown_in: None,
        detail: flat.detail,
        assertion: flat.assertion,
        frames: flat.frames,
    });
    if flat.status == Status::Blocked {
        let by = flat.blame.ok_or_else(|| D::Error::missing_field("blame"))?;
        return Ok(Outcome::Blocked { by, failure });
    }
    failure.thrown_in = flat.blame;
    Ok(Outcome::Failed(failure))
}
