//! Recognises the failures that a change to Julia gives to many packages alike. Their signatures name
//! that part of Julia, and no package.

use super::builtin;
use super::normalize;
use super::report::Report;

/// The signature of an exception about a name, a field or a method of Julia's.
pub fn of_exception(report: &Report) -> Option<String> {
    let message = report.first_line();
    let is_shared = if let Some(name) = report.undefined_name() {
        is_shared_name(report, name)
    } else if let Some(found) = regex!(r"^(?:FieldError: )?type ([^ {]+).* has no field ").captures(message) {
        builtin::has_private_fields(&found[1]) || builtin::is_qualified(&found[1]) && is_known_by_its_name(&found[1])
    } else if let Some(call) = message.strip_prefix("MethodError: no method matching ") {
        return missing_method(report, call);
    } else if let Some(types) = regex!(MISUSED_TYPES).captures(message) {
        let names = || types.iter().skip(1).flatten().flat_map(|part| builtin::names(part.as_str()));
        names().all(builtin::is_type) && names().any(builtin::is_internal_type)
    } else {
        false
    };
    is_shared.then(|| normalize::message(message))
}

const MISUSED_TYPES: &str = concat!(
    r"^MethodError: (?:Cannot `convert` an object of type (.+) to an object of type (.+)",
    r"|objects of type (.+) are not callable)",
);

/// Everyday types are left out as they are before Julia 1.12, which prints no module with a field's type.
fn is_known_by_its_name(qualified: &str) -> bool {
    builtin::is_internal_type(qualified) || qualified.rsplit('.').next().is_some_and(builtin::has_private_fields)
}

fn is_shared_name(report: &Report, name: &str) -> bool {
    let scope = regex!(r"not defined in `([^`]+)`|^Suggestion: this global was defined as `([^`]+)\.[^.`]+`");
    let mut scopes = report.message.iter().filter_map(|line| scope.captures(line));
    let in_julia = scopes.any(|found| found.iter().skip(1).flatten().any(|part| builtin::is_module(part.as_str())));
    let written = builtin::names(report.expression.as_deref().unwrap_or_default())
        .any(|used| builtin::is_qualified(used) && used.rsplit('.').next() == Some(name));
    let clashes = report.after("two or more modules export different bindings").is_some();
    // Before Julia 1.11 the message has no module, so any missing `M.name` is signed by its name alone. So it
    // is on later versions too, because one error must have one signature on all of them.
    in_julia || written || clashes || report.name_is_foreign || report.thrown_by_getproperty
}

/// `call` is such as `f(::Int64; a::Bool)`.
fn missing_method(report: &Report, call: &str) -> Option<String> {
    let (function, arguments) = call.split_once('(')?;
    let name = function.split('{').next()?;
    let places: Vec<_> = candidates(report, name).collect();
    let in_compiler = places.iter().any(|place| regex!(r"(?:^|[ /])(?:compiler|Compiler/src)/").is_match(place));
    if builtin::is_qualified(name) && builtin::is_internal_type(name) || in_compiler {
        // The arguments are each caller's own.
        return Some(normalize::code(&format!("MethodError: no method matching {name}")));
    }
    let is_julias = builtin::is_common_function(name) || builtin::is_qualified(name) || !places.is_empty();
    let positional = arguments.split(';').next()?;
    let types = || builtin::names(positional).filter(|name| !["typeof", "where", "true", "false"].contains(name));
    // A `nothing` that reaches Base comes from the package's own code, whatever went wrong there.
    let is_absent = regex!(r"::(?:Nothing|Missing)[,)]").is_match(arguments);
    (is_julias && !is_absent && types().all(builtin::is_type)).then(|| normalize::message(report.first_line()))
}

/// The places of those of the closest candidates that are Julia's own methods of `function`.
fn candidates<'a>(report: &'a Report, function: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = report.message.iter().enumerate().skip(1);
    let methods = lines.filter(move |(_, line)| line.strip_prefix(function).is_some_and(|rest| rest.starts_with('(')));
    methods.filter_map(|(index, line)| match report.message.get(index + 1).and_then(|next| next.strip_prefix("@ ")) {
        Some(place) => builtin::is_module(place.split(' ').next()?).then_some(place),
        // Before Julia 1.9 the place is on the same line, and only Base's paths are relative.
        None => {
            let place = line.rsplit_once(" at ")?.1;
            (regex!(r"^[a-z][A-Za-z_/]*\.jl:|/stdlib/v").is_match(place)).then_some(place)
        }
    })
}

/// The signature of a false test that has met one of Julia's internal types, and did not ask for it.
pub fn of_false_test(test: &Report) -> Option<String> {
    let labelled = |label| test.message.iter().find_map(|line| line.strip_prefix(label));
    let expression = test.expression.as_deref().unwrap_or_default();
    let is_unasked = |name: &str| {
        let bare = name.rsplit('.').next();
        builtin::is_internal_type(name) && builtin::names(expression).all(|used| used.rsplit('.').next() != bare)
    };
    if let (Some(expected), Some(thrown)) = (labelled("Expected: "), labelled("Thrown: ")) {
        let (expected, thrown) = (leading_type(expected)?, leading_type(thrown)?);
        return (expected != thrown && is_unasked(thrown)).then(|| format!("Test failed: {thrown} is thrown instead"));
    }
    let operands = operands(labelled("Evaluated: ")?);
    let mut types = operands.iter().filter_map(|operand| leading_type(operand));
    let name = types.find(|name| is_unasked(name) && operands.iter().any(|other| !other.contains(name)))?;
    Some(normalize::code(&format!("Test failed: a value is a {name}")))
}

/// The type of a value that is printed as `T(…)` or `T{…}`, in a string too, or that is the type `T`.
fn leading_type(value: &str) -> Option<&str> {
    Some(regex!(r#"^"?([A-Za-z_][A-Za-z0-9_.]*)(?:[({]|"?$)"#).captures(value)?.get(1)?.as_str())
}

/// The values in `a == b` or in `f(a, b)`.
fn operands(evaluated: &str) -> Vec<&str> {
    let compared = split_outside_values(evaluated, &[" == ", " != ", " === ", " !== ", " isa ", " in ", " <: ", " ≈ "]);
    match regex!(r"^!?\(?[a-z][A-Za-z_]*\((.*)\)$").captures(evaluated).and_then(|call| call.get(1)) {
        Some(arguments) if compared.len() == 1 => split_outside_values(arguments.as_str(), &[", "]),
        _ => compared,
    }
}

/// Splits `text` at those `separators` that are outside strings and brackets.
fn split_outside_values<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (index, letter) in text.char_indices() {
        match letter {
            _ if escaped => escaped = false,
            '\\' if in_string => escaped = true,
            '"' => in_string = !in_string,
            _ if in_string || index < start => {}
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            _ => {
                if let Some(separator) = separators.iter().find(|separator| text[index..].starts_with(**separator)) {
                    parts.push(&text[start..index]);
                    start = index + separator.len();
                }
            }
        }
    }
    parts.push(&text[start..]);
    parts
}
