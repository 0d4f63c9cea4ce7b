//! The table of lines that start something worth recording.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Phase, Reason};

/// What a line is. Where its rule has a group, that is the text which the variant describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// An exception that nothing caught: its message.
    Uncaught,
    /// Pkg's warning that a build script failed: its message.
    BuildWarning,
    /// A `@test` that was false: its location.
    TestFailure,
    /// A test or test set that threw: its location.
    TestError,
    TestSummary,
    /// The banner of a signal handler: the signal's name.
    Signal,
    /// A C assertion's message.
    Assertion,
    /// Last words, which the signal follows at once.
    FatalMessage(Reason),
    /// Last words, which a dump of any length follows.
    Dump(Reason),
    /// Last words, after which LLVM may exit with no signal.
    LlvmError(Reason),
    /// Julia has found its IR invalid, and dumps the module.
    InvalidModule,
    /// A rule of Julia's own verifier, which aborts after it.
    BrokenRule,
    /// A warning that a name cannot be imported from Julia's own modules, or that two export it: the name.
    ForeignName,
    /// An exception in the compiler, which Julia survives.
    InternalError,
    /// A warning that a method was defined twice: the method and its module.
    Overwritten,
    /// An error from a tool that a package ran: the symbol, library or message.
    Tool(Reason),
    /// A symbol quoted after a source line, which only a later [`Mark::LinkerFailed`] proves to be
    /// a linker's error.
    QuotedSymbol,
    LinkerFailed,
    /// The name of the package under evaluation.
    Subject,
    /// A line that only PkgEval.jl prints first.
    PkgEvalStart,
    /// A heading of a PkgEval.jl log.
    Section(Phase),
    /// PkgEval.jl's verdict: the rest of the line.
    PkgEvalEnd,
    /// Pkg hands over to the package's tests.
    TestsBegin,
    /// Pkg's word that tests passed: the package.
    TestsPassed,
}

/// A mark, its pattern, and a sample line. The first rule that matches wins.
#[rustfmt::skip]
const RULES: &[(Mark, &str, &str)] = {
    use {Mark::*, Reason::*};
    &[
        (Signal, r"^ *(?:\[[0-9]+\] )?signal (?:\([0-9.-]+\)|[0-9]+ \(-?[0-9]+\)): (.+)", "[8] signal 11 (1): Segmentation fault"),
        (FatalMessage(MemoryLimit), r"Assertion .*Cannot allocate [A-Za-z]+ memory.*", "julia: src/cgmemmgr.cpp:65: f: Assertion `m && \"Cannot allocate RW memory\"' failed."),
        (Assertion, r":[0-9]+: (?:.+: )?Assertion [`'‘].*['’] failed\.", "julia: src/gf.c:10: jl_f: Assertion `n > 0' failed."),
        (Assertion, r"Assertion failed: .*(?:, line [0-9]+\.?|: [0-9]+\))$", "Assertion failed: (n > 0), function jl_f, file gf.c, line 10."),
        (FatalMessage(LlvmAssertion), r"^UNREACHABLE executed at .+", "UNREACHABLE executed at llvm/lib/IR/Type.cpp:40!"),
        (LlvmError(MemoryLimit), r"^LLVM ERROR: out of memory", "LLVM ERROR: out of memory"),
        (LlvmError(MemoryLimit), r"^(?:LLVM ERROR: .*Cannot allocate memory|could not allocate GC synchronization page|OpenBLAS(?: error)? ?: .*(?:Memory allocation|allocate too many memory)).*", "LLVM ERROR: Unable to allocate section memory: Cannot allocate memory"),
        (LlvmError(DiskLimit), r"^LLVM ERROR: .*(?:No space left on device|Disk quota exceeded)", "LLVM ERROR: IO failure on output stream: No space left on device"),
        (LlvmError(ProcessLimit), r"^LLVM ERROR: pthread_create failed.*", "LLVM ERROR: pthread_create failed: Resource temporarily unavailable"),
        (LlvmError(Abort), r"^LLVM ERROR: inconsistency in registered .+", "LLVM ERROR: inconsistency in registered CommandLine options"),
        (LlvmError(Codegen), r"LLVM ERROR: .+", "LLVM ERROR: Broken function found, compilation aborted!"),
        (LlvmError(Codegen), r"^error: (?:<inline asm>|<unknown>:0|couldn't allocate (?:in|out)put reg).+", "error: <inline asm>:1:2: invalid instruction mnemonic 'x'"),
        (InvalidModule, r"(Failed to verify (?:function|module|loop)) '", "Failed to verify function 'julia_f_1', dumping entire module!"),
        (BrokenRule, r"^(?:Illegal (?:address space cast |(?:store|load) (?:of|to) |inttoptr$|ptrtoint$)|(?:Only gc|GC) tracked values may |Invalid derived pointer in jlcall).*", "Illegal inttoptr"),
        (Dump(GcCorruption), r"GC error \(probable corruption\)", "GC error (probable corruption) :"),
        (FatalMessage(IllegalInstruction), r"(Unreachable reached) at 0x", "Unreachable reached at 0x7f00aa"),
        (FatalMessage(IllegalInstruction), r"^(Invalid instruction) at 0x", "Invalid instruction at 0x7f00aa: 0x62, 0xf1"),
        (FatalMessage(MemoryLimit), r"^(?:terminate called|libc\+\+abi: terminating) .*(?:std|St9):*bad_alloc.*", "terminate called after throwing an instance of 'std::bad_alloc'"),
        (FatalMessage(ProcessLimit), r"^ +what\(\): +Resource temporarily unavailable", "  what():  Resource temporarily unavailable"),
        (FatalMessage(Abort), r"^terminate called .+", "terminate called after throwing an instance of 'std::bad_cast'"),
        (FatalMessage(Abort), r"^(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate|mremap_chunk)\(\): |double free or corruption|corrupted (?:double-linked|size vs)|\*\*\* .+ \*\*\*: terminated).*", "free(): invalid pointer"),
        (InternalError, r"Internal error: (?:encountered unexpected error|during type inference of|stack overflow in type inference).*", "Internal error: during type inference of"),
        (TestFailure, r"Test Failed at (.+:[0-9]+)$", "sums: Test Failed at /a/test/runtests.jl:3"),
        (TestError, r"Error During Test at (.+:[0-9]+)$", "Error During Test at /a/test/runtests.jl:3"),
        (TestSummary, r"^Test Summary: ", "Test Summary: | Pass  Total"),
        (BuildWarning, r"^┌ Error: (Error building `.+)", "┌ Error: Error building `A`:"),
        (Uncaught, r"^(?:ERROR|PkgEval failed):(?: |$)(.*)", "ERROR: DivideError: integer division error"),
        // Two processes that share a log can put this after an unfinished line.
        (Uncaught, r#"^[^ ][^"]*?ERROR: (LoadError: .*)"#, "...ERROR: LoadError: no"),
        (Uncaught, r"(?:^(?:Username|Password) for .*ERROR|PkgEval failed): (.*)", "Username for 'https://example.org': ERROR: failed to clone"),
        (Uncaught, r"^fatal: (error thrown and no exception handler available)", "fatal: error thrown and no exception handler available."),
        (Overwritten, r"^WARNING: Method definition (.+ in module [^ ]+) at .+ overwritten", "WARNING: Method definition f() in module A at a.jl:2 overwritten at a.jl:3."),
        (ForeignName, r"^WARNING: (?:could not import|Imported binding) (?:Base|Core|Compiler)\.([^ ]+) ", "WARNING: could not import Base.f into A"),
        (ForeignName, r#"^WARNING: both [^ ]+ and [^ ]+ export "([^"]+)""#, "WARNING: both A and Base export \"f\"; uses of it must be qualified"),
        (Tool(DiskLimit), r"^[^ ].*: (No space left on device|Disk quota exceeded)", "/usr/bin/ld: final link failed: No space left on device"),
        (Tool(MemoryLimit), r"^[^ ]+: (?:.*: )?(?:Cannot allocate memory|[Mm]emory exhausted|out of memory allocating|Killed signal terminated program|ld terminated with signal 9)|^virtual memory exhausted", "cc: fatal error: Killed signal terminated program cc1"),
        // GNU ld translates its words, but neither the section offset nor the quoted symbol.
        (Tool(Link), r#"\(\.[A-Za-z_][^ ()]*\+0x[0-9a-f]+\)[^`'‘„“”"«»「]*[`'‘„“”"«»「]\s*([A-Za-z_][^`'‘’“”"«»」]*)"#, "a.o:(.text+0x1f) : référence indéfinie vers « jl_f »"),
        (Tool(Link), r"undefined reference to [`'‘]([^'’]+)", "/a/a.c:3: undefined reference to `jl_f'"),
        (Tool(Link), r"(?:lld|mold): error: undefined symbol: (.+)", "ld.lld: error: undefined symbol: jl_f"),
        (Tool(Link), r#"^ +"_?([^"]+)", referenced from:"#, r#"  "_jl_f", referenced from:"#),
        (Tool(Link), r"(?:^|/)(?:[a-z0-9_]+-)*(?:ld|ld\.[a-z]+|lld)\s?: (?:.*[ :])?(-l[A-Za-z0-9_+.-]+)", "/usr/bin/ld : ne peut pas trouver -lz"),
        (Tool(Link), r"JIT session error: Symbols not found: \[ ([^ ,]+)", "JIT session error: Symbols not found: [ jl_f ]"),
        (Tool(BinaryDependency), r": (?:symbol lookup error|error while loading shared libraries): (.+)", "tool: error while loading shared libraries: libz.so.1: cannot open shared object file"),
        (Tool(Network), r"^(?:curl: \((?:6|7|28|35|56)\) |wget: |fatal: unable to access '[^']*': )(.+)", "curl: (6) Could not resolve host: example.org"),
        (Tool(Compile), r"\.(?:c|cc|cpp|cxx|h|hpp):[0-9]+:[0-9]+: (?:fatal )?error: (.+)", "a.c:1:10: fatal error: z.h: No such file or directory"),
        (QuotedSymbol, r#"\.(?:c|cc|cpp|cxx|jl|f|f90):[0-9]+\s?[:：][^0-9`'‘„“”"«»「]*[`'‘„“”"«»「]\s*([A-Za-z_][A-Za-z0-9_]*)\s*['‘’“”"«»」]"#, "/a/a.c:3: Warnung: undefinierter Verweis auf »jl_f«"),
        (LinkerFailed, r"^collect2\s?[:：]|: error: linker command failed", "collect2: Fehler: ld gab 1 als Ende-Status zurück"),
        (TestsBegin, r"^ +Testing Running tests\.\.\.", "     Testing Running tests..."),
        (TestsPassed, r"^ +Testing ([A-Za-z0-9_]+) tests passed$", "     Testing A tests passed"),
        (Subject, r"^ {3,5}Testing ([A-Za-z0-9_]+)$", "     Testing A"),
        (Subject, r"^Package evaluation (?:of|to [a-z]+) ([^ ]+) on Julia", "Package evaluation to test A on Julia 1.12.0"),
        (PkgEvalStart, r"^Julia Version [0-9]|^# PkgEval set-up", "# PkgEval set-up: 2021-01-01"),
        (Section(Phase::Resolve), r"^# Installation(?:$|: [0-9])", "# Installation"),
        (Section(Phase::Precompile), r"^# Precompilation$", "# Precompilation"),
        (Section(Phase::Load), r"^# Loading$", "# Loading"),
        (Section(Phase::Test), r"^# Testing(?:$|: [0-9])", "# Testing"),
        (PkgEvalEnd, r"^PkgEval ((?:succeeded|failed|crashed|terminated|skipped)(?:$| after .*))", "PkgEval failed after 3.1s: why"),
    ]
};

/// The mark of a line, with the text of its rule's group or else of the whole match.
pub fn recognise(line: &str) -> Option<(Mark, &str)> {
    static EACH: [std::sync::OnceLock<Regex>; RULES.len()] = [const { std::sync::OnceLock::new() }; RULES.len()];
    static ALL: LazyLock<regex::RegexSet> =
        LazyLock::new(|| regex::RegexSet::new(RULES.iter().map(|rule| rule.1)).expect("valid patterns"));

    // Nearly all lines stop here, after one pass with no allocation.
    if !ALL.is_match(line) {
        return None;
    }
    let index = ALL.matches(line).into_iter().next()?;
    let (mark, pattern, _) = RULES[index];
    let regex = EACH[index].get_or_init(|| Regex::new(pattern).expect("a valid pattern"));
    let found = regex.captures(line)?;
    Some((mark, found.get(1).or(found.get(0))?.as_str().trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sample_gets_the_mark_of_its_own_rule() {
        for (mark, pattern, sample) in RULES {
            assert!(Regex::new(pattern).unwrap().is_match(sample), "{sample}");
            assert_eq!(recognise(sample).unwrap().0, *mark, "{sample}");
        }
    }

    #[test]
    fn the_banners_of_all_versions_are_known() {
        for banner in ["signal (6)", "[130] signal (6.-6)", "[8] signal 6 (-6)"] {
            let line = format!("{banner}: Aborted");
            assert_eq!(recognise(&line), Some((Mark::Signal, "Aborted")));
        }
    }

    #[test]
    fn an_undefined_symbol_is_found_in_any_language() {
        for words in [
            ": undefined reference to `ijl_throw'",
            "\u{a0}: référence indéfinie vers «\u{a0}ijl_throw\u{a0}»",
            ": Warnung: undefinierter Verweis auf »ijl_throw«",
            ": riferimento non definito a \"ijl_throw\"",
            ": неопределённая ссылка на «ijl_throw»",
            ": `ijl_throw' に対する定義されていない参照です",
            "：对‘ijl_throw’未定义的引用",
        ] {
            let line = format!("text:(.text+0x170){words}");
            let expected = Some((Mark::Tool(Reason::Link), "ijl_throw"));
            assert_eq!(recognise(&line), expected, "{line}");
        }
    }
}
