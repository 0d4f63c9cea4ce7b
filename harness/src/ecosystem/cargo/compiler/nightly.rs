//! Rust's nightlies, by their dates and by their commits.

use std::time::{Duration, SystemTime};

use rayon::prelude::*;

use super::release::server;
use crate::fault::{Fault, Mistake};
use crate::host::{FetchError, Host};

/// The commit that a day's nightly was made of is asked for once for each day, so a search spans at most so many.
const MOST_DAYS: u32 = 20 * 366;
pub const DAY: Duration = Duration::from_hours(24);

/// As in the name of a nightly.
pub fn date(time: SystemTime) -> String {
    humantime::format_rfc3339(time).to_string()[..10].to_owned()
}

/// The folder on rustup's server of the release `name`, if that is a nightly.
pub fn folder(name: &str) -> Option<String> {
    let found = regex!(r"^nightly(?:-([0-9]{4}-[0-9]{2}-[0-9]{2}))?$").captures(name)?;
    Some(found.get(1).map_or_else(|| "dist".to_owned(), |date| format!("dist/{}", date.as_str())))
}

/// The nightlies from one of the `ends` to the other, if both have a date. Either may be the older.
pub fn between(host: &Host, ends: [&str; 2], mirror: Option<&str>) -> Result<Option<Vec<String>>, Fault> {
    let day = |name: &str| humantime::parse_rfc3339(&format!("{}T00:00:00Z", name.strip_prefix("nightly-")?)).ok();
    let [Some(from), Some(to)] = ends.map(day) else { return Ok(None) };
    let days =
        Vec::from_iter((1..=MOST_DAYS).map(|days| from.min(to) + DAY * days).take_while(|day| *day < from.max(to)));
    if days.len() == MOST_DAYS as usize {
        return Err(Mistake::new(format!("{} and {} lie over {MOST_DAYS} days apart", ends[0], ends[1])).into());
    }
    let if_any = |day: SystemTime| {
        Ok(commit(host, &format!("dist/{}", date(day)), mirror)?.map(|_| format!("nightly-{}", date(day))))
    };
    let mut names = days.into_par_iter().map(if_any).collect::<Result<Vec<_>, FetchError>>()?;
    if to < from {
        names.reverse();
    }
    Ok(Some([ends[0].to_owned()].into_iter().chain(names.into_iter().flatten()).chain([ends[1].to_owned()]).collect()))
}

/// The commit of the nightly in `folder`. Some days have none.
pub fn commit(host: &Host, folder: &str, mirror: Option<&str>) -> Result<Option<String>, FetchError> {
    match host.download_text(&format!("{}/{folder}/channel-rust-nightly-git-commit-hash.txt", server(mirror))) {
        Err(error) if error.is_missing() => Ok(None),
        text => Ok(Some(text?.trim().to_owned())),
    }
}
