//! Reads the native backtraces that Julia prints on a signal, and picks the frames that matter.

use cpp_demangle::{DemangleOptions, Symbol};

use super::{normalize, origin};
use crate::ecosystem::native::without_templates;

/// Enough to get from the abort machinery, through the compiler, to a package.
const KEPT: usize = 48;
const SHOWN: usize = 8;
const NAMED: usize = 3;

/// A line such as `name at file:12 [inlined]`.
#[derive(Debug, Clone)]
pub struct Frame {
    pub line: String,
    /// Where ` at ` starts.
    split: usize,
}

impl Frame {
    fn symbol(&self) -> &str {
        &self.line[..self.split]
    }

    pub fn place(&self) -> &str {
        &self.line[self.split + " at ".len()..]
    }

    fn is_julia(&self) -> bool {
        regex!(r"\.jl(?::-?[0-9]| \(unknown line)").is_match(self.place()) || self.is_in_no_file()
    }

    fn is_in_no_file(&self) -> bool {
        regex!(r"^(?:\./)?(?:none|REPL\[[0-9]+\]|string|stdin)[: ]").is_match(self.place())
    }

    /// Julia code that is not Julia's own. Base's paths are relative.
    fn is_in_script(&self) -> bool {
        let place = self.place();
        let is_own = !place.starts_with('/') || place.contains("/stdlib/") || place.contains("/share/julia/");
        self.is_in_no_file() || self.is_julia() && !is_own
    }

    pub fn is_in_c_library(&self) -> bool {
        regex!(r"/lib(?:c|m|pthread|system_[a-z]+)[.-]|/ld-(?:musl|linux)").is_match(self.place())
    }

    /// Whether the frame is on every stack, or on every one that ends in a signal.
    fn is_noise(&self) -> bool {
        let symbol = regex!(concat!(
            r"^(?:_*(?:GI_)?_*(?:gsignal|raise|abort|pthread_kill.*|assert_(?:fail.*|rtn)|libc_.*)",
            r"|_*(?:verbose_)?terminate(?:_handler)?|__cxa_.*|__throw_.*|_ZSt9terminatev",
            r"|_ZN4llvm[0-9]+(?:report_fatal_error|llvm_unreachable_internal).*",
            r"|_?i?jl_(?:apply(?:_generic)?|invoke|lookup_generic_?|f__(?:apply|call)_.*|f_invokelatest|fptr_.*)",
            r"|i?jl_(?:toplevel_eval.*|interpret_toplevel_thunk|repl_entrypoint|eval_module_expr)",
            r"|do_(?:call|apply)|eval(?:_body|_value|_stmt_value)?|start_task|repl_entrypoint|true_main|main|_start",
            r"|_?include(?:_string)?|exec_options|jfptr_.*|#?invokelatest.*|macro expansion|operator\(\)|.*\(lambda at .*)$",
        ));
        symbol.is_match(self.symbol()) || self.place().starts_with("/pkgeval/driver/")
    }

    /// The function, in a form that is the same in every build and process.
    pub fn name(&self) -> String {
        let symbol =
            regex!(r"(?:\.(?:constprop|isra|part|cold|llvm|lto_priv)(?:\.[0-9]+)?)+$").replace(self.symbol(), "");
        if let Some(name) = demangle(&symbol) {
            return without_templates(&name.replace("(anonymous namespace)::", ""));
        }
        if self.is_julia() {
            // Julia 1.12 names a closure after the function around it, and earlier versions only number it.
            let symbol = regex!(r"^#.*##[0-9]+$").replace(&symbol, "#");
            return normalize::code(&symbol);
        }
        let name = regex!(r"^(?:julia|japi[13])_(.+)_[0-9]+$").replace(&symbol, "$1");
        // Julia 1.8 gave its exported functions a second name.
        let name = regex!("^ijl_").replace(&name, "jl_");
        without_templates(&name)
    }
}

/// The top of a stack, innermost frame first.
#[derive(Debug, Clone, Default)]
pub struct Backtrace {
    frames: Vec<Frame>,
    /// Whether any line of a stack was seen, even a useless one.
    pub printed: bool,
}

impl Backtrace {
    /// Takes `line` if it is part of a backtrace.
    pub fn read(&mut self, line: &str) -> bool {
        let is_frame = || {
            let end = line.trim_end_matches(" [inlined]");
            let numbered = end.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
            !line.starts_with(' ') && (numbered.ends_with(':') && numbered != end || end.ends_with("(unknown line)"))
        };
        if !line.starts_with("unknown function (ip") && !line.starts_with("in expression starting") {
            let Some(split) = line.rfind(" at ") else { return false };
            if !is_frame() {
                return false;
            }
            if self.frames.len() < KEPT {
                let line = line.to_owned();
                self.frames.push(Frame { line, split });
            }
        }
        self.printed = true;
        true
    }

    pub fn meaningful(&self) -> impl Iterator<Item = &Frame> {
        self.frames.iter().filter(|frame| !frame.is_noise())
    }

    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.meaningful().take(SHOWN).map(|frame| &frame.line)
    }

    pub fn names(&self) -> Vec<String> {
        distinct(self.meaningful(), SHOWN)
    }

    /// The package that was running, unless the runtime or the compiler was.
    pub fn package(&self) -> Option<&str> {
        self.meaningful()
            .take_while(|frame| frame.is_julia() || !is_toolchain(frame))
            .find_map(|frame| origin::package(frame.place()))
    }

    /// Names the place of a crash. Native frames stand alone, so that one bug in the compiler or
    /// in a library reads the same whoever called it. Julia functions, and the C library's, have
    /// names that unrelated code shares, so they come with their package or else with `subject`.
    pub fn describe(&self, subject: &str) -> String {
        let native =
            || self.meaningful().take_while(|frame| !frame.is_julia()).filter(|frame| !frame.is_in_c_library());
        // Inlined frames appear only where a build has debug information.
        let mut names = distinct(native().filter(|f| !f.line.ends_with("[inlined]")), NAMED);
        if names.is_empty() {
            names = distinct(native(), NAMED);
        }
        if !names.is_empty() {
            return format!(" in {}", names.join(" < "));
        }
        let in_package = |frame: &Frame| origin::package(frame.place()).is_some();
        // The frames that call a script differ between versions.
        let depth = self.meaningful().position(in_package).or_else(|| self.meaningful().position(Frame::is_in_script));
        let depth = depth.unwrap_or(NAMED);
        let names = distinct(self.meaningful().take(depth + 1), NAMED);
        let owner = self.package().unwrap_or(subject);
        match (names.is_empty(), owner.is_empty()) {
            (true, true) => String::new(),
            (true, false) => format!(" (in {owner})"),
            (false, true) => format!(" in {}", names.join(" < ")),
            (false, false) => format!(" in {} (in {owner})", names.join(" < ")),
        }
    }
}

fn is_toolchain(frame: &Frame) -> bool {
    let place = frame.place();
    let foreign = place.contains("/artifacts/") || place.contains("/packages/");
    !foreign && !frame.is_in_c_library()
}

fn distinct<'a>(frames: impl Iterator<Item = &'a Frame>, count: usize) -> Vec<String> {
    let mut names = Vec::new();
    for name in frames.map(Frame::name) {
        if !names.contains(&name) {
            names.push(name);
        }
        if names.len() == count {
            break;
        }
    }
    names
}

fn demangle(symbol: &str) -> Option<String> {
    // The demangler also reads a bare type, and would turn a function `f` into `float`.
    if !symbol.starts_with("_Z") {
        return None;
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backtrace(lines: &[&str]) -> Backtrace {
        let mut trace = Backtrace::default();
        assert!(lines.iter().all(|line| trace.read(line)));
        trace
    }

    #[test]
    fn names_are_demangled_and_free_of_build_details() {
        let trace = backtrace(&[
            "abort at /lib/libc.so.6 (unknown line)",
            "_ZN4llvm5Value18replaceAllUsesWithEPS0_ at /a/libLLVM.so (unknown line)",
            "ijl_subtype.constprop.0 at /a/src/subtype.c:1",
            "julia_solve_1234 at /a/sys.so (unknown line)",
            "f at ./a.jl:1 [inlined]",
            "run at /pkgeval/driver/test.jl:9",
        ]);
        let expected = ["llvm::Value::replaceAllUsesWith", "jl_subtype", "solve", "f"];
        assert_eq!(trace.names(), expected);
    }

    #[test]
    fn a_crash_in_a_closure_reads_the_same_in_every_version() {
        for frames in [
            ["#6 at /a/t.jl:3", "#invokelatest#2 at ./essentials.jl:892 [inlined]", "work at /a/stdlib/D.jl:7"],
            ["#8 at ./none (unknown line) [inlined]", "#8 at /a/t.jl:0", "#handle##0 at /a/stdlib/D.jl:9"],
            ["#f##0 at ./none:1", "foreach at ./abstractarray.jl:3188", "f at ./none:1"],
        ] {
            assert_eq!(backtrace(&frames).describe("App"), " in # (in App)");
        }
    }

    #[test]
    fn a_crash_in_the_c_library_is_named_after_its_caller() {
        let trace = backtrace(&[
            "strlen at /lib/libc.so.6 (unknown line)",
            "peek at /d/packages/Dep/Ab1cD/src/Dep.jl:4",
            "top at /d/packages/App/Ab1cD/src/App.jl:4",
        ]);
        assert_eq!(trace.describe("App"), " in strlen < peek (in Dep)");
    }
}
