//! Plays PkgEval's daily runs through the real scheduler, history and confirmation, on a virtual clock.

mod days;
mod play;
mod score;

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

use days::Day;
use play::Knowledge;
use score::Score;

/// Learns from all folders but the last, plays the last, and counts the causes that are found.
#[derive(Parser)]
#[command(bin_name = "just bench-replay")]
struct Arguments {
    /// The share of each run's seconds on one side that it may spend, baselines and reruns included
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    budget: f64,
    #[arg(long, value_enum)]
    mode: Mode,
    /// Write `run,package` for each package that finished on the variant to this CSV file
    #[arg(long, value_name = "FILE")]
    picks: Option<PathBuf>,
    /// Learn also from the last folder's days before this one
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = date)]
    from: Option<String>,
    /// Leave out this day and all later ones
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = date)]
    until: Option<String>,
    /// The cores among which the budget is divided
    #[arg(long, default_value = "1")]
    jobs: NonZeroUsize,
    /// Folders with runs.csv, results.csv.gz and versions.csv.gz
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mode {
    /// Each run knows the whole of the runs before it
    Single,
    /// Each run knows only what the played runs before it have run themselves
    Series,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.01..=1000.0).contains(number)).ok_or("it takes a number from 0.01 to 1000")
}

fn date(text: &str) -> Result<String, humantime::TimestampError> {
    humantime::parse_rfc3339(&format!("{text}T00:00:00Z")).map(|_| text.to_owned())
}

fn replay(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let (days, jobs) = (days::read(&arguments.folders)?, arguments.jobs.get());
    let is_played = |day: &Day| day.is_last_folder && arguments.from.as_ref().is_none_or(|from| day.date >= *from);
    let end = days.partition_point(|day| arguments.until.as_ref().is_none_or(|until| day.date < *until));
    if !days[..end].iter().any(is_played) {
        return Err("there is no run to play".into());
    }
    let mut picks = arguments.picks.as_ref().map(fs_err::File::create).transpose()?.map(csv::Writer::from_writer);
    picks.iter_mut().try_for_each(|picks| picks.write_record(["run", "package"]))?;
    let (mut knowledge, mut score) = (Knowledge::new(), Score::default());
    for (place, day) in days[..end].iter().enumerate() {
        if is_played(day) {
            let milliseconds = (10.0 * arguments.budget * day.seconds() / jobs as f64).floor();
            let settings = format!("budget = \"{milliseconds}ms\"");
            let (played, learnt) = knowledge.play(day, days.get(place + 1), &settings, jobs);
            if let Some(picks) = &mut picks {
                played.picks.iter().try_for_each(|package| picks.serialize((day.run, package)))?;
            }
            score.add(day, &played);
            if arguments.mode == Mode::Series {
                score.learn(day, |name| played.picks.contains(name));
                knowledge = learnt;
                continue;
            }
        }
        knowledge.import(day);
        score.learn(day, |_| true);
    }
    picks.iter_mut().try_for_each(csv::Writer::flush)?;
    score.print(if arguments.mode == Mode::Series { &[0, 1, 5] } else { &[0] });
    Ok(())
}

fn main() -> ExitCode {
    replay(&Arguments::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
