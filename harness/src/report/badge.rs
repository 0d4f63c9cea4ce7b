//! A package's status on one variant, as a small SVG for its README.

use svg::Document;
use svg::node::element::{Rectangle, Text, Title};

use crate::model::{Observation, Status, printable};

const HEIGHT: usize = 20;
/// Of the font below, at a generous guess.
const LETTER: usize = 7;

pub fn badge(seen: &Observation) -> String {
    let (label, status) = (printable(&seen.variant), seen.outcome.status());
    let colour = match status {
        Status::Pass => "#1a7f37",
        Status::Crash | Status::Fail => "#cf222e",
        Status::Killed | Status::Blocked => "#9a6700",
        Status::Skip | Status::Error => "#6e7781",
    };
    let mut badge = Document::new().add(Title::new(format!("{label}: {}", seen.state())));
    let mut left = 0;
    for (words, colour) in [(label, "#444"), (status.to_string(), colour)] {
        let width = words.chars().count() * LETTER + 12;
        badge = badge
            .add(Rectangle::new().set("x", left).set("width", width).set("height", HEIGHT).set("fill", colour))
            .add(
                Text::new(words)
                    .set("x", left + width / 2)
                    .set("y", 14)
                    .set("fill", "white")
                    .set("text-anchor", "middle"),
            );
        left += width;
    }
    badge
        .set("width", left)
        .set("height", HEIGHT)
        .set("font-family", "Verdana, sans-serif")
        .set("font-size", 11)
        .to_string()
}
