//! Takes LLVM's account of its passes out of a log. The forms are those of `OptBisect.cpp`, `LegacyPassManager.cpp`
//! and `StandardInstrumentations.cpp`.

use std::collections::BTreeMap;

use crate::model::{PassRun, PassTrace};

/// The names, among a finding's texts, of the last module that was printed and of the pass that came after it.
pub const DUMP: &str = "module";
pub const DUMPED_PASS: &str = "pass";

/// A larger module is not kept, and a longer line is passed on in pieces.
const MOST_BYTES: usize = 32 << 20;
const MOST_PROCESSES: usize = 8;

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Within {
    #[default]
    Log,
    Module,
    Function,
    MachineCode,
}

/// Reads one log as it arrives.
#[derive(Default)]
pub struct Transcript {
    line: Vec<u8>,
    within: Within,
    trace: PassTrace,
    /// A loop's pass does not always name its function.
    function: Option<String>,
    dump: Option<(String, String)>,
}

impl Transcript {
    /// Gives `rest` the lines that are not LLVM's.
    pub fn feed(&mut self, bytes: &[u8], rest: &mut dyn FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() > MOST_BYTES {
                let line = std::mem::take(&mut self.line);
                if !self.read(&String::from_utf8_lossy(&line)) {
                    rest(&line);
                }
            }
        }
    }

    /// Says whether the line is LLVM's.
    fn read(&mut self, line: &str) -> bool {
        if let Some((before, told)) = line.split_once("BISECT: ") {
            self.note_pass(told.trim_end());
            self.within = Within::Log;
            return before.is_empty();
        }
        if let Some(found) = line
            .contains("*** IR Dump")
            .then(|| regex!(r"^(# |; )?\*\*\* IR Dump Before (.*?)(?: on .*)? \*\*\*").captures(line))
            .flatten()
        {
            self.within = if line.starts_with('#') { Within::MachineCode } else { Within::Module };
            // Machine code is made from the last module, which so stands before its passes too.
            self.dump = match self.within {
                Within::MachineCode => self.dump.take().map(|(_, module)| (found[2].to_owned(), module)),
                _ => Some((found[2].to_owned(), String::new())),
            };
            return true;
        }
        let of_modules = [
            "\n",
            ";",
            "@",
            "%",
            "$",
            "!",
            "source_filename",
            "target ",
            "module asm",
            "declare ",
            "define ",
            "attributes ",
        ];
        match self.within {
            Within::Log => return false,
            Within::MachineCode => {
                self.within = if line.starts_with("# End machine code") { Within::Log } else { Within::MachineCode };
                return true;
            }
            Within::Module if !of_modules.iter().any(|start| line.starts_with(start)) => {
                self.within = Within::Log;
                return false;
            }
            Within::Module if line.starts_with("define ") => self.within = Within::Function,
            Within::Function if line.starts_with('}') => self.within = Within::Module,
            Within::Module | Within::Function => {}
        }
        self.dump.take_if(|(_, module)| module.len() > MOST_BYTES);
        self.dump.iter_mut().for_each(|(_, module)| module.push_str(line));
        true
    }

    fn note_pass(&mut self, told: &str) {
        let Some((number, rest)) = told.strip_prefix("running pass (").and_then(|rest| rest.split_once(") ")) else {
            return;
        };
        let (Ok(number), Some((pass, target))) = (number.parse::<u32>(), rest.split_once(" on ")) else { return };
        let named = regex!(
            r"^function \((.*)\)$| in function \(?(.*?)\)?$|^\(?((?:julia_|japi[13]_|jfptr_|jlcapi_|_ZN|_R)[^,)]*)"
        );
        if let Some(name) = named.captures(target).and_then(|found| found.iter().skip(1).flatten().next()) {
            self.function = Some(name.as_str().to_owned());
        }
        let is_of_module = target.starts_with("module") || target == "[module]";
        let run = PassRun { pass: pass.to_owned(), function: if is_of_module { None } else { self.function.clone() } };
        if number > self.trace.count {
            (self.trace.count, self.trace.highest) = (number, Vec::new());
        }
        if number == self.trace.count && self.trace.highest.len() < MOST_PROCESSES && !self.trace.highest.contains(&run)
        {
            self.trace.highest.push(run.clone());
        }
        self.trace.last = Some(run);
    }

    pub fn finish(&mut self) -> (PassTrace, BTreeMap<String, String>) {
        let texts = self
            .dump
            .take()
            .into_iter()
            .flat_map(|(pass, module)| [(DUMPED_PASS.to_owned(), pass), (DUMP.to_owned(), module)]);
        (std::mem::take(&mut self.trace), texts.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(log: &str) -> (PassTrace, BTreeMap<String, String>, String) {
        let (mut transcript, mut rest) = (Transcript::default(), Vec::new());
        log.as_bytes().chunks(7).for_each(|chunk| transcript.feed(chunk, &mut |bytes| rest.extend_from_slice(bytes)));
        let (trace, texts) = transcript.finish();
        (trace, texts, String::from_utf8(rest).unwrap())
    }

    #[test]
    fn both_pass_managers_name_the_last_pass_that_ran_and_its_function() {
        for (lines, pass, function) in [
            (["SROA on function (julia_f_1)", "Unroll loops on loop"], "Unroll loops", Some("julia_f_1")),
            (["SROAPass on julia_f_1", "LICMPass on L12"], "LICMPass", Some("julia_f_1")),
            (["SROAPass on _ZN1a1bE", "LICMPass on loop %bb3 in function main"], "LICMPass", Some("main")),
            (["SROAPass on julia_f_1", "GlobalDCEPass on [module]"], "GlobalDCEPass", None),
        ] {
            let [first, second] = lines;
            let (trace, _, rest) = read(&format!(
                "BISECT: running pass (1) {first}\nown\nBISECT: running pass (2) {second}\nBISECT: NOT running pass (3) GVN on g\n"
            ));
            let expected = PassRun { pass: pass.to_owned(), function: function.map(String::from) };
            assert_eq!((trace.count, trace.highest, rest.as_str()), (2, vec![expected], "own\n"));
        }
    }

    #[test]
    fn the_last_module_is_kept_without_machine_code_and_without_the_crash_after_it() {
        let module = "; ModuleID = 'f'\ndefine void @f() {\ntop:\n  ret void\n}\n\n!0 = !{}\n";
        let log = format!(
            "*** IR Dump Before SROAPass on f ***\n; old\n*** IR Dump Before Module Verifier (verify) *** (function: f)\n{module}\
            # *** IR Dump Before X86 DAG->DAG Instruction Selection (x86-isel) ***:\nbb.0:\n# End machine code for function f.\nLLVM ERROR: x\n"
        );
        let (_, texts, rest) = read(&log);
        assert_eq!(
            [&texts[DUMPED_PASS], &texts[DUMP], &rest],
            ["X86 DAG->DAG Instruction Selection (x86-isel)", module, "LLVM ERROR: x\n"]
        );
    }
}
