//! What both compilers have from LLVM: a record of its passes, and its own tools.

mod tools;
mod trace;
mod transcript;

pub use tools::replay;
pub use trace::{Trace, traced};
pub use transcript::{DUMP, DUMPED_PASS};

/// Whether the `log` of a crash has it inside a pass, and not before or after the passes, as when modules are merged.
pub fn is_crash_in_pass(log: &str) -> bool {
    regex!(r"PassManager|runOn(?:Machine)?Function|LLVM ERROR|lib/(?:Transforms|CodeGen|Analysis|Target)/|verifyLLVMIR")
        .is_match(log)
}
