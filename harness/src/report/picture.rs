//! The packages' ratios as an SVG: a row for each measure, with a dot for each package.

use svg::Document;
use svg::node::element::{Circle, Group, Line, Rectangle, Text};

use crate::model::{Run, Trend, printable};

const WIDTH: f64 = 900.0;
/// Where the plot begins and ends.
const LEFT: f64 = 250.0;
const RIGHT: f64 = 740.0;
const ROW: f64 = 28.0;
/// Ratios beyond this factor are drawn at the edge.
const WIDEST: f64 = 16.0;

/// `None` if the run has no trends.
pub fn picture(run: &Run) -> Option<String> {
    let ratios = run.trends.iter().flat_map(|trend| &trend.spread);
    let reach = ratios.map(|ratio| ratio.log2().abs().ceil()).reduce(f64::max)?.clamp(1.0, WIDEST.log2());
    let x =
        |ratio: f64| ((LEFT + RIGHT) / 2.0 + (ratio.log2() / reach).clamp(-1.0, 1.0) * (RIGHT - LEFT) / 2.0).round();

    let (mut rows, mut y) = (Group::new(), 0.0);
    for trends in run.trends.chunk_by(|a, b| a.variant == b.variant) {
        y += ROW;
        let title = printable(&format!("{} against {}", trends[0].variant, run.variants[0].name));
        rows = rows.add(text(&title, 10.0, y, "start").set("font-weight", "bold"));
        for trend in trends {
            y += ROW;
            rows = rows.add(row(trend, y, &x));
        }
    }
    let height = y + 2.5 * ROW;
    // A background of its own keeps it readable on a dark page.
    let mut document = Document::new()
        .set("viewBox", (0.0, 0.0, WIDTH, height))
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .add(Rectangle::new().set("width", WIDTH).set("height", height).set("fill", "white"));
    for ratio in (-reach as i32..=reach as i32).map(|power| 2_f64.powi(power)) {
        let colour = if ratio == 1.0 { "#555" } else { "#ddd" };
        document = document.add(line((x(ratio), 1.5 * ROW), (x(ratio), y + ROW / 2.0), colour));
        document = document.add(text(&format!("{ratio}×"), x(ratio), y + ROW, "middle"));
    }
    let legend = "Dots are packages; the bar is the geometric mean with its 95% interval. Further right costs more.";
    Some(document.add(rows).add(text(legend, WIDTH / 2.0, y + 1.9 * ROW, "middle")).to_string())
}

fn row(trend: &Trend, y: f64, x: &dyn Fn(f64) -> f64) -> Group {
    let mut row = Group::new().add(text(&trend.measure.to_string(), LEFT - 15.0, y, "end")).add(text(
        &trend.show_mean(),
        RIGHT + 15.0,
        y,
        "start",
    ));
    for (number, &ratio) in trend.spread.iter().enumerate() {
        let offset = (number * 3 % 7) as f64 * 2.0 - 6.0;
        row = row.add(
            Circle::new()
                .set("cx", x(ratio))
                .set("cy", y + offset)
                .set("r", 2.5)
                .set("fill", "#0969da")
                .set("opacity", 0.5),
        );
    }
    let (mean, colour) = (x(trend.mean.ratio), "#bc4c00");
    row.add(line((x(trend.mean.low), y), (x(trend.mean.high), y), colour).set("stroke-width", 2))
        .add(line((mean, y - 9.0), (mean, y + 9.0), colour).set("stroke-width", 3))
}

fn text(content: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(content).set("x", x).set("y", y + 4.0).set("text-anchor", anchor)
}

fn line(from: (f64, f64), to: (f64, f64), colour: &str) -> Line {
    Line::new().set("x1", from.0).set("y1", from.1).set("x2", to.0).set("y2", to.1).set("stroke", colour)
}
