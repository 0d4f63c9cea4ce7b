//! Hands a sharded evaluation to Slurm: the builds, then an array of shards, then the merge.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use fs_err as fs;

use super::Frozen;
use crate::config::Config;
use crate::fault::Fault;
use crate::host::Host;

#[derive(Debug, thiserror::Error)]
enum SlurmError {
    #[error("cannot run `{0}`; is this a machine from which Slurm takes jobs?")]
    Absent(&'static str, #[source] std::io::Error),
    #[error("{0} failed: {1}")]
    Refused(&'static str, String),
}

/// The Slurm jobs that were queued for a sharded evaluation, and where their result will be.
pub struct Submission {
    /// Each job's purpose and id, in order.
    pub jobs: Vec<(String, String)>,
    /// Where the merged run will be.
    pub report: PathBuf,
}

struct Submitter<'a> {
    host: &'a Host,
    folder: PathBuf,
    options: &'a [String],
    jobs: Vec<(String, String)>,
}

/// `out`, the configuration and this program must have the same paths on every node. `options` go to
/// every `sbatch`.
pub fn submit(host: &Host, config: &Config, count: usize, out: &Path, options: &[String]) -> Result<Submission, Fault> {
    slurm(host, "sbatch", &["--version".to_owned()])?;
    let folder = std::path::absolute(out)?;
    let plan = Frozen::save(host, config, count, &folder.join("plan"))?;
    fs::create_dir_all(folder.join("slurm"))?;
    let mut submitter = Submitter { host, folder, options, jobs: Vec::new() };
    let submitted = submitter.submit_all(config, &plan, count);
    if submitted.is_err() && !submitter.jobs.is_empty() {
        slurm(host, "scancel", &Vec::from_iter(submitter.jobs.iter().map(|(_, id)| id.clone())))?;
    }
    submitted.map(|()| Submission { jobs: submitter.jobs, report: out.join("report") })
}

impl Submitter<'_> {
    fn submit_all(&mut self, config: &Config, plan: &Frozen, count: usize) -> Result<(), Fault> {
        let quote = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
        let program = quote(&std::env::current_exe()?)?;
        let file = quote(&std::path::absolute(&config.path)?)?;
        // Containers run outside the job's cgroup, so pkgeval itself must keep to its cores.
        let setup = format!("--config {file} --plan plan --jobs \"$SLURM_CPUS_ON_NODE\"");
        for (_, variant) in config.variants.iter().enumerate().filter(|(place, _)| plan.carries(config, *place)) {
            self.add(
                "build",
                &[],
                &format!("exec {program} build {setup} --variant={}", shlex::try_quote(&variant.name)?),
            )?;
        }
        let mut array = vec![format!("--array=1-{count}")];
        let builds = Vec::from_iter(self.jobs.iter().map(|(_, id)| id.as_str())).join(":");
        array.extend((!builds.is_empty()).then(|| format!("--dependency=afterok:{builds}")));
        let budget =
            config.run.budget.map(|budget| format!(" --budget {}ms", budget.0.as_millis())).unwrap_or_default();
        // Finding a regression is no failure of the task.
        let run = format!(
            "{program} run {setup}{budget} --shard \"$SLURM_ARRAY_TASK_ID/{count}\" --out \"shards/$SLURM_ARRAY_TASK_ID\" || [ $? = 1 ]"
        );
        let shards = self.add("shards", &array, &run)?;
        self.add(
            "merge",
            &[format!("--dependency=afterany:{shards}")],
            &format!("exec {program} merge shards/* --config {file} --out report"),
        )
        .map(drop)
    }

    fn add(&mut self, purpose: &str, own: &[String], script: &str) -> Result<String, Fault> {
        let log = if purpose == "shards" { "shard-%a" } else { "%x-%j" };
        let common = [
            "--parsable".to_owned(),
            "--requeue".to_owned(),
            "--kill-on-invalid-dep=yes".to_owned(),
            "--open-mode=append".to_owned(),
            format!("--job-name=pkgeval-{purpose}"),
            format!("--chdir={}", self.folder.display()),
            format!("--output=slurm/{log}.log"),
        ];
        let answer =
            slurm(self.host, "sbatch", &[&common[..], self.options, own, &[format!("--wrap={script}")]].concat())?;
        // A federation adds `;cluster`.
        let id = answer.split(';').next().unwrap_or_default().trim().to_owned();
        self.jobs.push((purpose.to_owned(), id.clone()));
        Ok(id)
    }
}

fn slurm(host: &Host, program: &'static str, arguments: &[String]) -> Result<String, SlurmError> {
    let output = host
        .finish(async { tokio::process::Command::new(program).args(arguments).stdin(Stdio::null()).output().await });
    let output = output.map_err(|error| SlurmError::Absent(program, error))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(SlurmError::Refused(program, String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}
