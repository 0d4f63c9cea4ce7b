//! The tables that say what an exception's message means.

use std::sync::LazyLock;

use regex::RegexSet;

use crate::model::{Reason, Status};

/// A reason, a pattern for one line of a message, and a sample line.
#[rustfmt::skip]
const REASONS: &[(Reason, &str, &str)] = {
    use Reason::*;
    &[
        (Unresolvable, r"Unsatisfiable requirements detected", "Unsatisfiable requirements detected for package A [12345678]:"),
        (Unresolvable, r"^expected package .+ to be registered|^The following package names could not be resolved|^empty intersection between", "expected package `A [12345678]` to be registered"),
        (Syntax, r"^(?:syntax: |(?:Base\.)?(?:Meta\.|JuliaSyntax\.)?ParseError[:(])", "syntax: invalid assignment location \"1\""),
        (MethodOverwriting, r"^Method overwriting is not permitted", "Method overwriting is not permitted during Module precompilation."),
        (MissingDependency, r"Package [^ ]+ does not have [^ ]+ in its dependencies", "ArgumentError: Package A does not have B in its dependencies:"),
        (MissingPackage, r"Package [^ ]+ not found in current path", "ArgumentError: Package A not found in current path."),
        (MissingPackage, r"Package .+ is required but does not seem to be installed", "ArgumentError: Package A [1] is required but does not seem to be installed:"),
        (BinaryDependency, r"could not load (?:library|symbol) |cannot open shared object file", "could not load library \"libz\""),
        (BinaryDependency, r"could not spawn .*\(ENOENT\)", "IOError: could not spawn `cmake`: no such file or directory (ENOENT)"),
        (BinaryDependency, r#"Artifact "[^"]+" was not (?:found|installed)|^Cannot locate artifact"#, "Artifact \"A\" was not found by looking in the path"),
        (BinaryDependency, r"(?i-u:run|call) .{0,30}(?:Pkg\.build|\] ?build)|deps/deps\.jl|(?:not|n't) (?:been )?(?:properly|correctly) (?:installed|built)", "A is not installed. Please run Pkg.build(\"A\")"),
        (BinaryDependency, r"The Python package [^ ]+ could not be (?:imported|found)|No module named |there is no package called", "ModuleNotFoundError(\"No module named 'scipy'\")"),
        (InvalidIr, r"InvalidIRError", "InvalidIRError: compiling kernel f() resulted in invalid LLVM IR"),
        (Network, r"DNSError|Could not resolve (?:host|proxy)|Temporary failure in name resolution|failed to resolve address", "DNSError: example.org, temporary failure (EAI_AGAIN)"),
        (Network, r"\((?:ECONNREFUSED|ECONNRESET|ETIMEDOUT|ENETUNREACH|EHOSTUNREACH|EADDRINUSE|EADDRNOTAVAIL)\)", "IOError: connect: network is unreachable (ENETUNREACH)"),
        (Network, r"RequestError|ConnectError|HTTP\.[A-Za-z.]*(?:Status|Timeout)Error| while requesting (?:http|ftp)", "RequestError: HTTP/2 404 while requesting https://example.org"),
        (Network, r"(?i-u:failed to (?:clone|fetch) from|(?:could not|unable to|failed to) (?:automatically )?download)", "failed to clone from https://example.org/A.jl.git"),
        (Network, r"^failed process: Process\((?:setenv\()?`(?:[^ ]*/)?(?:curl|wget|git clone) ", "failed process: Process(`curl -O https://example.org`, ProcessExited(6)) [6]"),
        (MemoryLimit, r"^OutOfMemoryError\(\)|Cannot allocate memory|\(ENOMEM\)|std::bad_alloc|^could not allocate pools", "OutOfMemoryError()"),
        (ProcessLimit, r"could not spawn .*\(EAGAIN\)", "IOError: could not spawn `cc`: resource temporarily unavailable (EAGAIN)"),
        (DiskLimit, r"No space left on device|\((?:ENOSPC|EDQUOT)\)|Disk quota exceeded", "SystemError: close: No space left on device"),
    ]
};

/// A message that only passes on a failure which is told elsewhere in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relay {
    /// From the process that ran the tests.
    Testing,
    /// From a test set, with the counts.
    TestSet,
    /// From a test outside any test set.
    LoneTest,
    Precompile,
    Build,
}

#[rustfmt::skip]
const RELAYS: &[(Relay, &str, &str)] = &[
    (Relay::Testing, r"^Packages? .*errored during testing", "Package A errored during testing (received signal: 11)"),
    (Relay::TestSet, r"^Some tests did not pass: ", "Some tests did not pass: 1 passed, 1 failed, 0 errored, 0 broken."),
    (Relay::TestSet, r"^Test run finished with errors", "Test run finished with errors"),
    (Relay::LoneTest, r"^There was an error during testing", "There was an error during testing"),
    (Relay::Precompile, r"^Failed to precompile ", "Failed to precompile A [1] to \"/a/jl_1\"."),
    (Relay::Precompile, r"^(?:[A-Za-z.]*PkgPrecompileError: )?The following .*failed to precompile", "The following 1 direct dependency failed to precompile:"),
    (Relay::Build, r"^Error building `", "Error building `A`:"),
];

/// The most specific reason that a line of a message gives.
pub fn reason(line: &str) -> Option<Reason> {
    static SET: LazyLock<RegexSet> = LazyLock::new(|| compile(REASONS));
    SET.matches(line).iter().map(|index| REASONS[index].0).min_by_key(|&reason| precedence(reason))
}

/// Whether the machine has refused something. That is no fault of a package or of the compiler.
pub fn is_machines(reason: Reason) -> bool {
    reason.status() == Status::Killed
}

/// The least comes first. The machine's refusal makes anything else fail, and then the most specific reason wins.
pub fn precedence(reason: Reason) -> (bool, Reason) {
    (!is_machines(reason), reason)
}

pub fn relay(line: &str) -> Option<Relay> {
    static SET: LazyLock<RegexSet> = LazyLock::new(|| compile(RELAYS));
    SET.matches(line).iter().next().map(|index| RELAYS[index].0)
}

fn compile<T>(table: &[(T, &str, &str)]) -> RegexSet {
    RegexSet::new(table.iter().map(|rule| rule.1)).expect("valid patterns")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Copy + PartialEq>(table: &[(T, &str, &str)], look_up: fn(&str) -> Option<T>) {
        let set = compile(table);
        for (index, (meaning, _, sample)) in table.iter().enumerate() {
            assert!(set.matches(sample).matched(index), "{sample}");
            assert!(look_up(sample) == Some(*meaning), "{sample}");
        }
    }

    #[test]
    fn each_sample_gets_the_meaning_of_its_own_rule() {
        check(REASONS, reason);
        check(RELAYS, relay);
    }
}
