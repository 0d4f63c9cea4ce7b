//! Makes the IR of two Julias comparable line by line.

use std::collections::HashMap;

use regex::Captures;

/// Calls each function of the runtime by its public name, in whichever way the line refers to it.
pub fn with_names(line: &str, symbols: &HashMap<&str, &str>) -> String {
    let name =
        |call: &Captures<'_>| symbols.get(&call[1]).map_or_else(|| call[0].to_owned(), |name| format!("@{name}("));
    let line = regex!(r"inttoptr \(i64 (\d+) to (?:ptr|[^()]*\([^()]*\)\*)\)\(").replace_all(line, name);
    let line = regex!(r"@jlplt_(\w+?)_\d+_got\b").replace_all(&line, "@${1}_got");
    line.replace("@ijl_", "@jl_")
}

/// Without the numbers that a compilation hands out, addresses, attributes and pointers' types.
/// `None` if nothing is left of it then.
pub fn line(line: &str) -> Option<String> {
    let rules = [
        (regex!(r"\s+; preds = .*| #\d+|, align \d+|, !\S+ !\d+"), ""),
        (
            regex!(
                r" (nonnull|noundef|nocapture|noalias|readonly|signext|zeroext|swiftcc|swiftself|align \d+|dereferenceable(_or_null)?\(\d+\))"
            ),
            "",
        ),
        (regex!(r#"%("[^"]*"|[\w.]+)"#), "%_"),
        (regex!(r"^\s+"), "  "),
        (regex!(r"^[\w.]+:"), "_:"),
        (regex!(r#"@("?)(?:j|j1|julia|japi1)_(.+?)_\d+"#), "@$1$2"),
        (regex!(r"#\d+(\.jit)?"), ""),
        (regex!(r"\b\d{9,}\b"), "ADDRESS"),
        (regex!(r"(\{[^{}]*\}|\[[^\[\]]*\]|<[^<>]*>|%_|\bptr|\bi\d+|\bfloat|\bdouble)( addrspace\(\d+\))?\*+"), "ptr"),
    ];
    let mut line = line.to_owned();
    for (pattern, plain) in rules {
        line = pattern.replace_all(&line, plain).into_owned();
    }
    Some(line).filter(|line| !line.ends_with("bitcast ptr %_ to ptr"))
}
