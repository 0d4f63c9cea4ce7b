//! Removes from a message what differs between two occurrences of one failure.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::ecosystem::wording;
pub use crate::ecosystem::wording::signature;

/// A pattern, its replacement, and a sample before and after all of the rewriting.
#[rustfmt::skip]
const REWRITES: &[(&str, &str, &str, &str)] = &[
    (r" ?\[(?:[0-9a-f]{8}(?:-[0-9a-f-]{27})?|top-level)\]", "", "Package A [0123abcd] is", "Package A is"),
    (r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uuid>", "id 0123abcd-0000-0000-0000-0123456789ab", "id <uuid>"),
    (r#"(?:https?|ftp)://([^/:\s"'`)]+)[^\s"'`),]*"#, "$1", "get https://example.org:80/a?b=1", "get example.org"),
    (r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?", "<time>", "[2021-01-02T03:04:05.6] no", "[<time>] no"),
    (r"0x[0-9a-fA-F]{6,}", "<address>", "Ptr @0x00007f00aa", "Ptr @<address>"),
    (r"[0-9a-f]{32,}", "<hash>", "tree 0123456789abcdef0123456789abcdef01234567", "tree <hash>"),
    (r"#= [^ ]+:[0-9]+ =# ?", "", "f(#= /a/b.jl:3 =# @m(x))", "f(@m(x))"),
    (r" (?:around|at) [^ ]+\.jl:[0-9]+(?::[0-9]+)?", "", "bad \"1\" around /a/b.jl:3", "bad \"1\""),
    (r"(\.(?:jl|c|cc|cpp|h)|<inline asm>):[0-9]+(?::[0-9]+)?", "$1", "see b.jl:3", "see b.jl"),
    (r"#[0-9]+", "#", "var\"#f#12\"{var\"#3#4\"}", "var\"#f#\"{var\"##\"}"),
    (r"((?:julia|japi[13]|jfptr|j)_[^ ()]+)_[0-9]+", "$1", "in julia_f_123", "in julia_f"),
    // Julia's own functions share the prefix, but have no capitals or digits.
    (r"(?-u:\b)jl_(?:[a-z]*[A-Z0-9][A-Za-z0-9]*)(?-u:\b)", "<temporary>", "no jl_aB3xYz.so", "no <temporary>.so"),
    (r"^(UndefVarError: )`?([^` ]+)`? not defined.*", "$1$2 not defined", "UndefVarError: `x` not defined in `Main`", "UndefVarError: x not defined"),
    (r"^(?:FieldError: )?type (?:typeof\((?:[^ ()]+\.)?([^ ().]+)\)|(?:[^ {]+\.)?#?([^ .{]+)[^ ]*) has no field `?([^`,; ]+).*", "FieldError: type $1$2 has no field $3", "FieldError: type Core.CodeInfo has no field `a`, available fields: `b`", "FieldError: type CodeInfo has no field a"),
    (r"^(MethodError: .* is ambiguous)\..*", "$1", "MethodError: f(::Int64) is ambiguous. Candidates:", "MethodError: f(::Int64) is ambiguous"),
    (r"(?-u:\b)(?:Core|Base)\.Compiler\.", "Compiler.", "no Core.Compiler.IRCode", "no Compiler.IRCode"),
    (r"( not found in current path).*", "$1", "Package A not found in current path, maybe", "Package A not found in current path"),
    (r", ProcessExited\(([0-9]+)\)\) \[[0-9]+\]", ") exited with $1", "Process(`a`, ProcessExited(2)) [2]", "Process(`a`) exited with 2"),
    (r"\s+", " ", "a \t b", "a b"),
];

/// A piece of code or of an assertion: its numbers are part of what it says.
pub fn code(text: &str) -> String {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |rule: &(&str, _, _, _)| Regex::new(rule.0).expect("a valid pattern");
        REWRITES.iter().map(compile).collect()
    });
    let mut text = without_environment(text);
    for (regex, (_, replacement, ..)) in COMPILED.iter().zip(REWRITES) {
        if regex.is_match(&text) {
            text = regex.replace_all(&text, *replacement).into_owned();
        }
    }
    let text = without_paths(&text);
    text.trim().trim_end_matches([':', '.']).to_owned()
}

/// A message, in which measurements, sizes, ports and process ids vary from run to run.
pub fn message(text: &str) -> String {
    let text = code(text);
    let about_data = regex!(r"^(?:Bounds|Inexact|Domain|StringIndex)Error|^DimensionMismatch").is_match(&text);
    let number = regex!(r"((?:[Ll]ine|[Ww]orker|pid|port) )?-?(?-u:\b)([0-9]+(?:\.[0-9]+)*(?:[ef]-?[0-9]+)?)(?-u:\b)");
    let replace = |found: &Captures| {
        let label = found.get(1).map_or("", |label| label.as_str());
        let varies = match found[2].matches('.').count() {
            0 => about_data || !label.is_empty() || found[2].len() > 3,
            1 => true,
            // A version or a host's address.
            _ => false,
        };
        if varies { format!("{label}N") } else { found[0].to_owned() }
    };
    number.replace_all(&text, replace).into_owned()
}

/// Keeps of each path only a file name that means something: `libz.so`, or a program's.
fn without_paths(text: &str) -> String {
    let path = regex!(r#"(^|[\s"'`(\[=,:]|-[IL])(?:~|\.{1,2})?(/[A-Za-z_.<][^\s"'`()\[\],:;]*)"#);
    let shorten = |found: &Captures| {
        let (folder, name) = found[2].rsplit_once('/').unwrap_or_default();
        let temporary = name.starts_with("jl_") || name.starts_with("tmp") || name.starts_with('<');
        let telling = !temporary && (name.contains('.') || folder.ends_with("/bin"));
        format!("{}{}", &found[1], if telling { name } else { "<path>" })
    };
    path.replace_all(text, shorten).into_owned()
}

/// A failed command is printed with its whole environment, which is long and may hold secrets.
fn without_environment(text: &str) -> String {
    regex!(r#"setenv\((`[^`]*`), ?\[".*?(?:"\](?:; dir="[^"]*")?\)|$)"#).replace_all(text, "$1").into_owned()
}

/// The first few of `lines`, fit to be quoted in a report.
pub fn evidence<'a>(lines: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    wording::evidence(lines.into_iter().map(|line| without_environment(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rewrite_does_what_its_sample_shows() {
        for (pattern, _, before, after) in REWRITES {
            assert!(Regex::new(pattern).unwrap().is_match(before), "{before}");
            assert_eq!(code(before), *after);
        }
    }

    #[test]
    fn a_path_keeps_only_a_telling_name_and_a_division_is_no_path() {
        let text = r#"open "/a/b/libz.so", /tmp/jl_abcdef or ~/c/d: x / y/z"#;
        assert_eq!(code(text), r#"open "libz.so", <path> or <path>: x / y/z"#);
    }

    #[test]
    fn sizes_go_and_type_names_stay() {
        assert_eq!(
            message("BoundsError: attempt to access 3-element Vector{Int64} at index [-4]"),
            "BoundsError: attempt to access N-element Vector{Int64} at index [N]"
        );
        assert_eq!(message("code 2 after 1.25 s"), "code 2 after N s");
    }

    #[test]
    fn a_commands_environment_is_never_quoted() {
        let line = r#"Process(setenv(`cc a.c`,["TOKEN=secret", "B=[1]"]; dir="/a"), ProcessExited(1))"#;
        assert_eq!(evidence([&line.to_owned()]), ["Process(`cc a.c`, ProcessExited(1))"]);
    }

    #[test]
    fn long_messages_that_differ_late_have_different_signatures() {
        let long = |end| signature(&format!("{}{end}", "é".repeat(500)), " (in A)");
        assert_ne!(long('a'), long('b'));
        assert_eq!(long('a').chars().count(), 200);
        assert!(long('a').ends_with(" (in A)"));
    }
}
