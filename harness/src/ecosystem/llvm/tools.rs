//! Shows a crash with the `opt` or `llc` of the compiler's own LLVM, and shrinks its module with `llvm-reduce`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Failure, IrCheck, IrCrash, Outcome, Reason};
use crate::plan::{Finding, Inputs, Job, LogReader, Step};
use crate::sandbox::{Container, Exit, Input, read_left};
use crate::toolchain::{Installation, PREFIX};

/// The name of the module, in a bug report and among the texts of the step that tries it.
const MODULE: &str = "crash.ll";
const COMMAND: &str = "command";
const FOLDER: &str = "/pkgeval/llvm";
const OUTPUT: &str = "llvm";
const SCRIPT: &str = include_str!("tools.sh");
const TIME_TO_REDUCE: Duration = Duration::from_mins(10);

/// One module that is to be tried with LLVM's tools.
pub struct Replay {
    installation: Installation,
    /// Their folder in a container.
    tools: Option<PathBuf>,
    module: String,
    pass: String,
    message: String,
    /// Whether it crashed while it made machine code.
    is_in_back_end: bool,
}

/// For the `module` that the compiler had before `pass`, when it ended in `failure`.
pub fn replay(installation: &Installation, failure: &Failure, module: &str, pass: &str) -> Arc<Replay> {
    // A source tree of Julia, its installation, and rustup's `llvm-tools`.
    let targets = std::fs::read_dir(installation.folder.join("lib/rustlib")).into_iter().flatten().flatten();
    let of_rust = targets.map(|target| Path::new("lib/rustlib").join(target.file_name()).join("bin"));
    let mut folders = ["usr/tools", "tools", "libexec/julia", "bin"].map(PathBuf::from).into_iter().chain(of_rust);
    let has_tools =
        |folder: &PathBuf| ["opt", "llc"].iter().any(|tool| installation.folder.join(folder).join(tool).is_file());
    let back_end = regex!("Cannot select|SelectionDAG|MachineFunction|lib/(?:CodeGen|Target)/");
    Arc::new(Replay {
        tools: folders.find(has_tools).map(|folder| Path::new(PREFIX).join(folder)),
        installation: installation.clone(),
        module: module.trim().to_owned() + "\n",
        pass: pass.to_owned(),
        message: message(failure),
        is_in_back_end: failure.evidence.iter().any(|line| back_end.is_match(line)),
    })
}

/// The words by which the same failure is known in a smaller module.
fn message(failure: &Failure) -> String {
    let error =
        failure.evidence.iter().find_map(|line| regex!("LLVM ERROR: [^:%@0-9]*|UNREACHABLE executed").find(line));
    match (&failure.assertion, failure.evidence.first()) {
        // The evidence of invalid IR begins with the rule that it breaks.
        (_, Some(rule)) if failure.reason == Reason::Codegen && !rule.contains("LLVM ERROR") => rule.clone(),
        (Some(assertion), _) => assertion.condition.clone(),
        (None, _) => error.map_or("", |error| error.as_str()).to_owned(),
    }
}

impl Replay {
    /// The likeliest comes first.
    fn commands(&self) -> Vec<String> {
        // The old pass manager gives a pass's option in parentheses.
        let option = regex!(r"\(([\w-]+)\)$").captures(&self.pass).map(|found| found[1].to_owned());
        let own =
            option.iter().flat_map(|name| [format!("opt -passes={name}"), format!("opt -enable-new-pm=0 -{name}")]);
        let general = ["llc -O2", "llc -O0", "opt -passes=verify", "opt -O2"].map(String::from);
        own.chain(general).collect()
    }

    /// It takes its limits from the step `like` which the crash came. There is none without the tools.
    pub fn step(self: &Arc<Self>, like: &Step) -> Option<Step> {
        self.tools.as_ref()?;
        let mut step = like.with_job(Arc::clone(self) as Arc<dyn Job>, &(&self.module, &self.pass, &self.message));
        (step.needs, step.limits.time) = (Vec::new(), 2 * TIME_TO_REDUCE);
        Some(step)
    }

    /// With the module that it is about. `finding` is that of its step.
    pub fn result(&self, finding: Option<&Finding>) -> (IrCrash, String) {
        let text = |name: &str| finding?.texts.get(name);
        let check = match (finding, text(COMMAND), text(MODULE)) {
            (None, ..) => IrCheck::NotTried,
            (_, None, _) => IrCheck::NotShown,
            (_, _, None) => IrCheck::Shown,
            _ => IrCheck::Reduced { from_lines: self.module.lines().count() },
        };
        let guess = if self.is_in_back_end { "llc -O2 -mcpu=native" } else { "opt -O2 -mcpu=native" };
        let command = format!("{} {MODULE} -o /dev/null", text(COMMAND).map_or(guess, String::as_str));
        let crash = IrCrash { file: MODULE.to_owned(), pass: self.pass.clone(), command, check };
        (crash, text(MODULE).unwrap_or(&self.module).clone())
    }
}

impl Job for Replay {
    fn container(&self, step: &Step, _: &Inputs) -> Container {
        let fixed =
            ["bash", "tools.sh", &self.message, &TIME_TO_REDUCE.as_secs().to_string(), &self.pass].map(String::from);
        let mut container =
            Container::new(&self.installation.image, step.limits, fixed.into_iter().chain(self.commands()));
        self.installation.mount(&mut container);
        container.tools = self.tools.as_ref().map(|folder| folder.display().to_string());
        container.inputs.push(Input::Folder { target: FOLDER.to_owned() });
        container.add_text(format!("{FOLDER}/tools.sh"), SCRIPT);
        container.add_text(format!("{FOLDER}/module.ll"), &self.module);
        container.outputs.push((FOLDER.to_owned(), OUTPUT.to_owned()));
        FOLDER.clone_into(&mut container.workdir);
        container
    }

    fn reader<'a>(&'a self, _: &'a Step, _: &'a Inputs) -> Box<dyn LogReader + 'a> {
        Box::new(Reader)
    }
}

struct Reader;

impl LogReader for Reader {
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        log(bytes);
    }

    fn conclude(self: Box<Self>, exit: &Exit, outputs: &Path) -> io::Result<Finding> {
        let texts = [
            (COMMAND, exit.facts.get(COMMAND).cloned()),
            (MODULE, read_left(&outputs.join(OUTPUT).join("reduced.ll"))),
        ];
        let texts = texts.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))).collect();
        Ok(Finding { texts, ..Outcome::Pass.into() })
    }
}
