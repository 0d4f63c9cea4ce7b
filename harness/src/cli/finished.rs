//! The commands that work on finished runs, without Docker: `report` and `compare`.

use std::path::Path;

use fs_err as fs;

use super::args::{Compare, Format, Rendering, Report};
use super::output::{exit_code, print};
use crate::fault::{Fault, Mistake};
use crate::model::Run;
use crate::{judge, model, report, run_folder};

pub fn report(arguments: &Report) -> Result<u8, Fault> {
    let folder = run_folder::folder_of(&arguments.run);
    // A run's report can be written again from its results.
    let is_own_report = |out: &Path| is_same_file(out, &folder.join("report.md"));
    if !(matches!(arguments.rendering.format, Format::Markdown)
        && arguments.rendering.out.as_deref().is_some_and(is_own_report))
    {
        check_out(arguments.rendering.out.as_deref(), &[&arguments.run])?;
    }
    show(&run_folder::load(&arguments.run)?, &|path| run_folder::read_file(&folder, path).ok(), &arguments.rendering)
}

pub fn compare(arguments: &Compare) -> Result<u8, Fault> {
    check_out(arguments.rendering.out.as_deref(), &[&arguments.earlier, &arguments.later])?;
    let (earlier, later) = (load_here(&arguments.earlier)?, load_here(&arguments.later)?);
    let candidate = variant(&later, &arguments.later, arguments.variant.as_deref())?;
    let namesake = earlier.variants.iter().any(|variant| variant.name == candidate).then_some(candidate);
    let baseline = variant(&earlier, &arguments.earlier, arguments.baseline.as_deref().or(namesake))?;
    let read = |path: &str| {
        let within = |run: &Run| {
            run_folder::read_file(run.folder.as_ref(), path.strip_prefix(&format!("{}/", run.folder))?).ok()
        };
        within(&earlier).or_else(|| within(&later))
    };
    show(&judge::across_runs((&earlier, baseline), (&later, candidate)), &read, &arguments.rendering)
}

/// Refuses to write over one of the `inputs`, or over a file of any run.
pub fn check_out(out: Option<&Path>, inputs: &[&Path]) -> Result<(), Mistake> {
    let Some(file) = out.and_then(|out| out.canonicalize().ok()).filter(|out| out.is_file()) else {
        return Ok(());
    };
    if inputs.iter().any(|input| is_same_file(input, &file)) || run_folder::is_part_of_a_run(&file) {
        return Err(Mistake::new(format!("{} is part of a run", file.display())).help("name another file with --out"));
    }
    Ok(())
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// With the folder where it is now, so that links and commands lead there.
fn load_here(path: &Path) -> Result<Run, Fault> {
    Ok(Run { folder: run_folder::folder_of(path).display().to_string(), ..run_folder::load(path)? })
}

/// The variant `wanted`, or else the run's last.
pub fn variant<'a>(run: &'a Run, path: &Path, wanted: Option<&str>) -> Result<&'a str, Fault> {
    let names = || run.variants.iter().map(|variant| variant.name.as_str());
    names().rfind(|name| wanted.is_none_or(|wanted| wanted == *name)).ok_or_else(|| {
        let wanted = wanted.unwrap_or_default();
        Mistake::new(format!("{} has no variant `{wanted}`", path.display())).suggest(wanted, names()).into()
    })
}

/// `read` gives a file that the run names.
fn show(run: &Run, read: &dyn Fn(&str) -> Option<Vec<u8>>, Rendering { format, out }: &Rendering) -> Result<u8, Fault> {
    let text = match format {
        Format::Terminal => report::terminal(run),
        Format::Markdown => report::markdown(run),
        Format::Json => report::json(run),
        Format::Comment => report::comment(run, report::COMMENT_BYTES),
        Format::RetryList => report::retry_list(run),
        Format::Junit => report::junit(run),
        Format::Html => report::html(run, read),
        Format::Badges => {
            for row in &run.results {
                let folder = out.clone().unwrap_or_default().join(model::file_name(&row.seen.variant));
                fs::create_dir_all(&folder)?;
                fs::write(folder.join(model::file_name(&row.package) + ".svg"), report::badge(&row.seen))?;
            }
            return Ok(exit_code(run));
        }
    };
    match out {
        Some(file) => fs::write(file, text)?,
        None => print(&text)?,
    }
    Ok(exit_code(run))
}
