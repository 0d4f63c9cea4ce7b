//! The commands around pull requests: `pr`, `post` and `trigger`.

use std::path::Path;

use super::args::{Pr, Trigger};
use super::output::{code, print, say};
use super::setup::{RemoteUse, use_remote, with_host, with_host_and_events};
use super::{diagnostic, run};
use crate::config::Config;
use crate::fault::{Fault, Mistake};
use crate::github::{self, Answer, Client, Event};
use crate::host::Host;
use crate::model::{DIRTY, Location, PullRequest, Run, without_credentials};
use crate::pull::{self, Dependents, Proposal, Request};
use crate::{report, run_folder, secret};

const USUAL_CONFIG: &str = "pkgeval.toml";

pub fn trigger(Trigger::Parse { text }: &Trigger) -> Result<u8, Fault> {
    print(&secret::mask(&report::json(&required_request(text)?))).map(|()| code::NO_REGRESSION)
}

fn required_request(text: &str) -> Result<Request, Mistake> {
    Request::find(text)?
        .ok_or_else(|| Mistake::new("this asks for nothing").help("a request is written as @pkgeval `runtests()`"))
}

pub fn pr(arguments: &Pr) -> Result<u8, Fault> {
    with_host_and_events(arguments.jobs, arguments.evaluation.events.as_deref(), |host| match &arguments.event {
        Some(file) => answer(host, arguments, &Event::read(file)?),
        None => {
            let request = arguments.request.as_deref().map(required_request).transpose()?.unwrap_or_default();
            let repository = Location::of_argument(&arguments.repository)?;
            let head =
                arguments.head.clone().or_else(|| matches!(repository, Location::Url(_)).then(|| "HEAD".to_owned()));
            let proposal = arguments.proposal(repository, [arguments.base.clone(), head], request);
            compare(host, arguments, &proposal, None)?.map_or_else(Ok, |run| run::conclude(host, &run))
        }
    })
}

fn answer(host: &Host, arguments: &Pr, event: &Event) -> Result<u8, Fault> {
    let request = event.comment().map_or_else(|| Ok(Some(Request::default())), Request::find).transpose();
    let request = match request {
        Some(request) if event.is_of_interest() => request,
        _ => {
            say("This event asks for no run.");
            return Ok(code::NO_REGRESSION);
        }
    };
    let client = Client::from_environment(host)?;
    let accepted = event.accept(&client)?;
    let (pull, answer) = (&accepted.pull_request, Answer::new(&client, &accepted.pull_request));
    let request =
        request.map_err(Fault::from).inspect_err(|fault| answer.failure(&diagnostic::text(fault, false), false))?;

    let sides = [Some(accepted.base_branch.clone()), Some(pull.head.clone())];
    let proposal = arguments.proposal(Location::Url(accepted.clone_url.clone()), sides, request);
    let run = answer.while_doing(|| compare(host, arguments, &proposal, Some(pull)));
    let run = match run.inspect_err(|fault| answer.failure(&diagnostic::text(fault, false), true))? {
        Ok(run) => run,
        Err(code) => {
            answer.failure("The earlier run has no regression to repeat.", true);
            return Ok(code);
        }
    };
    let code = run::conclude(host, &run);
    if let Err(refusal) = answer.verdict(&run) {
        say(&format!("warning: {refusal}\nTo post it again: pkgeval post {}", shlex::try_quote(&run.folder)?));
    }
    code
}

/// The inner error is the exit code for having nothing to evaluate.
fn compare(
    host: &Host,
    arguments: &Pr,
    proposal: &Proposal,
    pull: Option<&PullRequest>,
) -> Result<Result<Run, u8>, Fault> {
    let template = arguments.config.as_deref().or(Some(Path::new(USUAL_CONFIG)).filter(|path| path.exists()));
    let mut comparison = pull::compare(host, Config::load_template(template, &pull::SIDES)?, proposal)?;
    arguments.evaluation.budget.apply(&mut comparison.config);
    if let Some(code) = run::narrow(&mut comparison.config, &arguments.evaluation.narrowing)? {
        return Ok(Err(code));
    }
    use_remote(host, &comparison.config, RemoteUse::PullRequest)?;
    let command = arguments.repetition(proposal, &comparison.commits);
    run::evaluate(host, &comparison.config, &arguments.evaluation, None, |run| {
        (run.command, run.pull_request) = (command, pull.cloned())
    })
    .map(Ok)
}

impl Pr {
    fn proposal(&self, repository: Location, [base, head]: [Option<String>; 2], mut request: Request) -> Proposal {
        request.subdir = request.subdir.or_else(|| self.subdir.clone());
        Proposal {
            repository,
            head,
            base,
            server: github::server(),
            request,
            dependents: self.dependents,
            coverage: self.coverage,
        }
    }

    /// The arguments that compare the same two commits on anybody's machine.
    fn repetition(&self, proposal: &Proposal, [base, head]: &[String; 2]) -> Vec<String> {
        let repository = match &proposal.repository {
            Location::Url(url) => without_credentials(url),
            Location::Local(_) => self.repository.clone(),
        };
        let options = [
            ("config", self.config.as_ref().map(|path| path.display().to_string())),
            ("base", proposal.request.vs.is_none().then(|| base.clone())),
            ("head", (!head.ends_with(DIRTY)).then(|| head.clone())),
            ("request", proposal.request.text.as_deref().map(secret::mask)),
            ("subdir", self.subdir.clone()),
            (
                "dependents",
                (self.dependents != Dependents::Direct).then(|| format!("{:?}", self.dependents).to_lowercase()),
            ),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(report::option(name, &value?))).flatten();
        ["pr".to_owned(), repository]
            .into_iter()
            .chain(options)
            .chain(self.coverage.then(|| "--coverage".to_owned()))
            .collect()
    }
}

pub fn post(path: &Path) -> Result<u8, Fault> {
    let run = run_folder::load(path)?;
    let pull = run
        .pull_request
        .as_ref()
        .ok_or_else(|| Mistake::new(format!("{} is not the run of a GitHub event", path.display())))?;
    with_host(None, |host| {
        Answer::new(&Client::from_environment(host)?, pull).verdict(&run)?;
        Ok(code::NO_REGRESSION)
    })
}
