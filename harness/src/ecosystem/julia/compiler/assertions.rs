//! Tells whether a Julia has assertions, from the very libraries that it loaded when it ran.

use crate::model::{AssertionFinding, AssertionKind, Presence};
use crate::sandbox::Facts;
use crate::toolchain::Installation;
use crate::toolchain::elf::Library;

/// LLVM exports this only when its data structures carry the fields that assertions check.
const ABI_CHECKS: &str = "_ZN4llvm23EnableABIBreakingChecksE";
/// This text is in the runtime only as the message of its many assertions about types.
const TYPE_ASSERTION: &str = "jl_is_datatype(";

type Verdict = Result<(bool, String), String>;

pub fn find(installation: &Installation, facts: &Facts) -> Vec<AssertionFinding> {
    let loaded = Loaded { installation, paths: facts.get("libraries").map_or("", String::as_str) };
    let finding = |kind, verdict: Verdict| match verdict {
        Ok((on, evidence)) => AssertionFinding { kind, found: if on { Presence::On } else { Presence::Off }, evidence },
        Err(evidence) => AssertionFinding { kind, found: Presence::Unknown, evidence },
    };
    vec![finding(AssertionKind::Llvm, llvm(&loaded)), finding(AssertionKind::Runtime, runtime(&loaded, facts))]
}

fn llvm(loaded: &Loaded<'_>) -> Verdict {
    let (name, library) = loaded.open("libLLVM")?;
    match (library.asserts(), library.exports(ABI_CHECKS)) {
        (true, true) => Ok((true, format!("{name} imports __assert_fail and exports EnableABIBreakingChecks"))),
        (false, _) => Ok((false, format!("{name} does not import __assert_fail"))),
        (true, false) => Err(format!("{name} imports __assert_fail, but does not export EnableABIBreakingChecks")),
    }
}

fn runtime(loaded: &Loaded<'_>, facts: &Facts) -> Verdict {
    if let Some(answer) = facts.get("asserts_build").filter(|answer| !answer.is_empty()) {
        return Ok((answer != "0", format!("jl_is_assertsbuild gives {answer}")));
    }
    // libjulia-internal imports __assert_fail in every build, so only its messages can tell.
    let (internal, library) = loaded.open("libjulia-internal")?;
    let has_messages = library.contains(TYPE_ASSERTION);
    let messages =
        format!("{internal} {} the runtime's assertion messages", if has_messages { "holds" } else { "lacks" });
    // Before 1.8 the code generator is part of that library.
    if loaded.path("libjulia-codegen").is_none() {
        return Ok((has_messages, messages));
    }
    let (codegen, library) = loaded.open("libjulia-codegen")?;
    let evidence = format!(
        "{codegen} {} __assert_fail, and {messages}",
        if library.asserts() { "imports" } else { "does not import" }
    );
    if library.asserts() == has_messages { Ok((has_messages, evidence)) } else { Err(evidence) }
}

struct Loaded<'a> {
    installation: &'a Installation,
    /// As the container saw them, with tabs between.
    paths: &'a str,
}

impl Loaded<'_> {
    fn path(&self, prefix: &str) -> Option<&str> {
        self.paths.split('\t').find(|path| file_name(path).starts_with(prefix))
    }

    fn open(&self, prefix: &str) -> Result<(&str, Library), String> {
        let path = self.path(prefix).ok_or_else(|| format!("it loads no {prefix}"))?;
        let file = self.installation.on_host(path).ok_or_else(|| format!("it loads {path}, which is no part of it"))?;
        Ok((file_name(path), Library::open(&file).map_err(|error| format!("{path} cannot be read: {}", error.kind()))?))
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
