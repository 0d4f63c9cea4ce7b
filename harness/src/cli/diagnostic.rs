//! Shows a fault, with the line of the user's file if there is one.

use std::io::IsTerminal;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report};

use super::output::{code, say};
use crate::fault::{Fault, Mistake};
use crate::secret;

/// Gives the exit code.
pub fn show(fault: &Fault) -> u8 {
    say(&text(fault, std::io::stderr().is_terminal()));
    match fault {
        Fault::Mistake(_) => code::USAGE,
        Fault::Harness(_) => code::HARNESS,
    }
}

pub fn text(fault: &Fault, in_colour: bool) -> String {
    match fault {
        Fault::Mistake(mistake) => secret::mask(render(mistake, in_colour).trim_end()),
        Fault::Harness(_) => format!("error: {}", fault.describe()),
    }
}

fn render(mistake: &Mistake, in_colour: bool) -> String {
    let Some(place) = &mistake.place else {
        let help = mistake.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        return format!("error: {}{help}", mistake.message);
    };
    let mut diagnostic = MietteDiagnostic::new(&mistake.message)
        .with_label(LabeledSpan::new_primary_with_span(None, place.span.clone()));
    diagnostic.help.clone_from(&mistake.help);
    let report = Report::new(diagnostic)
        .with_source_code(NamedSource::new(place.file.path.display().to_string(), secret::blank(&place.file.text)));
    let theme = if in_colour { GraphicalTheme::default() } else { GraphicalTheme::unicode_nocolor() };
    let mut text = String::new();
    match GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut text, report.as_ref()) {
        Ok(()) => text,
        Err(_) => format!("error: {}: {}", place.file.path.display(), mistake.message),
    }
}
