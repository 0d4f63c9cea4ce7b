//! How native code fails, whichever compiler it is part of: its assertions, and the signals that end it.

use crate::model::{FailedAssertion, Reason};

/// The signals that no fault of a process raises, and the limit for which each is usually sent.
pub const FROM_OUTSIDE: [(i64, &str, Reason); 5] = [
    (1, "SIGHUP", Reason::TimeLimit),
    (9, "SIGKILL", Reason::MemoryLimit),
    (15, "SIGTERM", Reason::TimeLimit),
    (24, "SIGXCPU", Reason::TimeLimit),
    (25, "SIGXFSZ", Reason::DiskLimit),
];

/// Reads the forms of glibc, of macOS and the BSDs, and of musl.
pub fn failed_assertion(line: &str) -> Option<FailedAssertion> {
    let forms = [
        regex!(r"(?<file>[^ :]+):(?<line>[0-9]+): (?:(?<function>.+?): )?Assertion [`'‘](?<condition>.*)['’] failed\."),
        regex!(
            r"Assertion failed: \((?<condition>.*)\), (?:function (?<function>.+), )?file (?<file>.+), line (?<line>[0-9]+)"
        ),
        regex!(r"Assertion failed: (?<condition>.*) \((?<file>[^ ]+): (?<function>.+): (?<line>[0-9]+)\)$"),
    ];
    let found = forms.iter().find_map(|form| form.captures(line))?;
    Some(FailedAssertion {
        condition: found["condition"].to_owned(),
        function: found.name("function").map(|f| bare_function(f.as_str())).unwrap_or_default(),
        file: found["file"].to_owned(),
        line: found["line"].parse().ok()?,
    })
}

/// Reduces a C++ declaration to the function's qualified name.
fn bare_function(declaration: &str) -> String {
    let plain = regex!(r"(?:\(anonymous namespace\)|\{anonymous\})::").replace_all(declaration, "");
    let plain = without_templates(&plain);
    let before_parameters = plain.split('(').next().unwrap_or_default();
    let name = before_parameters.rsplit(' ').next().unwrap_or_default();
    name.trim_start_matches(['*', '&']).to_owned()
}

/// Drops what is between angle brackets, which C++ compilers each print in their own way.
pub fn without_templates(name: &str) -> String {
    let mut depth = 0_usize;
    let mut plain = String::new();
    for c in name.chars() {
        match c {
            '<' if !plain.trim_end_matches('<').ends_with("operator") => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_is_reduced_to_its_name() {
        for (declaration, name) in [
            ("jl_value_t *jl_f(int)", "jl_f"),
            ("typename llvm::ret<X, Y*>::type llvm::cast(Y*) [with X = A; Y = B]", "llvm::cast"),
            ("void {anonymous}::Pass<T>::run() const", "Pass::run"),
        ] {
            assert_eq!(bare_function(declaration), name);
        }
    }
}
