//! The arguments with which a person runs a reduced program, so that Julia prints what has changed.

use crate::ecosystem::julia::syntax::includes;
use crate::model::ChangeKind;

/// As in the probe's driver, the result is kept and the first call is not measured.
const ALLOCATION: &str = "bytes(result, arguments) = @allocated(result[] = probe(arguments...)); \
    bytes(result, arguments); println(bytes(result, arguments), \" bytes\")";
const TIME: &str = "seconds(result, arguments, calls) = @elapsed(for _ in 1:calls; result[] = probe(arguments...) end); \
    calls = 1; seconds(result, arguments, calls); \
    while seconds(result, arguments, calls) < 0.1 && calls < 2^40; calls *= 2 end; \
    println(seconds(result, arguments, calls) / calls, \" seconds\")";

pub fn for_probe(main: &str, has_setup: bool, change: ChangeKind) -> Vec<String> {
    let (arguments, call) = if has_setup { ("setup()", "probe(setup()...)") } else { ("()", "probe()") };
    let measured = |code: &str| format!("let arguments = {arguments}, result = Ref(probe(arguments...)); {code} end");
    let code = match change {
        ChangeKind::Allocation => measured(ALLOCATION),
        ChangeKind::Time => measured(TIME),
        _ => format!("@show {call}"),
    };
    vec!["-e".to_owned(), format!("include({}); {code}", includes::literal(main))]
}

pub fn for_script(main: &str, change: ChangeKind) -> Vec<String> {
    match change {
        ChangeKind::Allocation | ChangeKind::Time => {
            vec!["-e".to_owned(), format!("@time include({})", includes::literal(main))]
        }
        _ => vec![main.to_owned()],
    }
}
