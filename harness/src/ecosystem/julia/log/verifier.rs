//! Finds the rule that LLVM's verifier has found broken.

/// The last rule in `earlier`, the lines before the verifier gave up, latest first. Each rule is a sentence
/// of any form, and is followed by the instructions, values and metadata that break it.
pub fn broken_rule<'a>(mut earlier: impl Iterator<Item = &'a str>) -> Option<String> {
    // A type is printed with no line end, so the next rule continues its line.
    let after_type = regex!(r"^ (?:i[0-9]+|ptr(?: addrspace\([0-9]+\))?|void|half|float|double)([A-Z].*)");
    let operand = regex!(concat!(
        r"^(?:[\s%@;\[{<]|![0-9{D]|in function |(?:declare|define) |label %",
        r"|(?:ptr|void|half|bfloat|float|double|token|metadata|i[0-9]+)(?:$|[ *]))",
    ));
    earlier.find_map(|line| match after_type.captures(line) {
        Some(found) => Some(found[1].to_owned()),
        None => (!operand.is_match(line)).then(|| line.to_owned()),
    })
}
