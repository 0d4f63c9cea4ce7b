//! The commands that work on finished runs, without Docker: `report` and `compare`.

use std::path::Path;

use super::args::{Compare, Format, Report};
use super::{exit_code, print};
use crate::fault::{Fault, Mistake};
use crate::model::Run;
use crate::{evaluate, judge, report};

pub fn report(arguments: &Report) -> Result<u8, Fault> {
    show(&evaluate::load(&arguments.run)?, arguments.format)
}

pub fn compare(arguments: &Compare) -> Result<u8, Fault> {
    let (earlier, later) = (load_here(&arguments.earlier)?, load_here(&arguments.later)?);
    let candidate = variant(&later, &arguments.later, arguments.variant.as_deref())?;
    let namesake = earlier.variants.iter().any(|variant| variant.name == candidate).then_some(candidate);
    let baseline = variant(&earlier, &arguments.earlier, arguments.baseline.as_deref().or(namesake))?;
    show(&judge::across_runs((&earlier, baseline), (&later, candidate)), arguments.format)
}

/// With the folder where it is now, so that links and commands lead there.
fn load_here(path: &Path) -> Result<Run, Fault> {
    let folder = if path.is_file() { path.with_file_name(".") } else { path.to_owned() };
    Ok(Run { folder: folder.display().to_string(), ..evaluate::load(path)? })
}

/// The variant `wanted`, or else the run's last.
pub fn variant<'a>(run: &'a Run, path: &Path, wanted: Option<&str>) -> Result<&'a str, Fault> {
    let names = || run.variants.iter().map(|variant| variant.name.as_str());
    names().rfind(|name| wanted.is_none_or(|wanted| wanted == *name)).ok_or_else(|| {
        let wanted = wanted.unwrap_or_default();
        Mistake::new(format!("{} has no variant `{wanted}`", path.display())).suggest(wanted, names()).into()
    })
}

fn show(run: &Run, format: Format) -> Result<u8, Fault> {
    print(&match format {
        Format::Terminal => report::terminal(run),
        Format::Markdown => report::markdown(run),
        Format::Json => report::json(run),
    })?;
    Ok(exit_code(run))
}
