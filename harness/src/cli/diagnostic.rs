//! Shows a fault, with the line of the user's file if there is one.

use std::io::IsTerminal;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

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
    let (path, text) = (place.file.path.display().to_string(), secret::blank(&place.file.text));
    let span = text.floor_char_boundary(place.span.start)..text.ceil_char_boundary(place.span.end);
    let snippet = Snippet::source(&text).path(path).annotation(AnnotationKind::Primary.span(span));
    let help = mistake.help.iter().map(|help| Level::HELP.message(help));
    let report = Level::ERROR.primary_title(&mistake.message).element(snippet).elements(help);
    if in_colour { Renderer::styled() } else { Renderer::plain() }.render(&[report])
}
