//! The shrinker, with a condition on the text in the place of the compilers.

use std::collections::HashSet;

use super::shrink::Shrinker;
use crate::config::Written;
use crate::model::Program;
use crate::syntax::Source;

/// The smallest program found that has all of `wanted`, and the number of tries, with `jobs` programs at a time.
fn shrunk(text: &str, wanted: &[&str], jobs: usize) -> (String, usize) {
    let language = crate::ecosystem::named(&Written::nowhere("julia".to_owned())).unwrap().info().language;
    let rewriter = |_, _: &Source| Ok(Vec::new());
    let mut shrinker = Shrinker::new(Source::new(language, Program::of_file("a.jl", text)), &rewriter);
    let (mut best, mut tried) = (text.to_owned(), HashSet::new());
    loop {
        let offers = Vec::from_iter(std::iter::from_fn(|| shrinker.next().unwrap()).take(jobs));
        if offers.is_empty() {
            return (best, tried.len());
        }
        for offer in offers {
            let text = offer.source.program.files["a.jl"].to_string();
            assert!(tried.insert(text.clone()), "tried twice: {text}");
            if wanted.iter().all(|part| text.contains(part)) {
                shrinker.accept(offer.number, offer.source);
                best = text;
                break;
            }
        }
    }
}

const NESTED: &str = "# é\nfunction probe(x)\n    y = 1\n    for k in 1:3\n        if x\n            z = 2 + crash(y, [1, 2], é)\n        end\n    end\n    y\nend\n";

#[test]
fn blocks_arguments_and_operands_go_and_what_is_left_is_laid_out() {
    assert_eq!(shrunk(NESTED, &["probe(", "crash(", "é)"], 1).0, "probe() = crash(é)\n");
}

#[test]
fn unrelated_statements_go_by_the_group() {
    let padding = |numbers: std::ops::Range<u32>| {
        String::from_iter(numbers.map(|n| format!("for x in 1:{n}\n    f(x)\nend\n\n")))
    };
    let (best, tries) = shrunk(&(padding(0..70) + "first\n" + &padding(70..200) + "second\n"), &["first", "second"], 1);
    assert_eq!(best, "first\nsecond\n");
    assert!(tries < 50, "{tries}");
}

#[test]
fn the_number_of_jobs_changes_neither_the_result_nor_the_way_to_it() {
    let mut random = fastrand::Rng::with_seed(21);
    for _ in 0..12 {
        let lines = Vec::from_iter((0..30).map(|n| format!("if a{n}\n    f{n}(b{n}, c{n})\nend\n")));
        let wanted = Vec::from_iter(
            (0..4).map(|_| format!("{}{}", random.choice(['a', 'b', 'f']).unwrap(), random.usize(10..30))),
        );
        let wanted = Vec::from_iter(wanted.iter().map(String::as_str));
        let alone = shrunk(&lines.concat(), &wanted, 1);
        assert!(alone.0.lines().count() <= 3 * wanted.len(), "{}", alone.0);
        assert_eq!(shrunk(&lines.concat(), &wanted, random.usize(2..9)), alone);
    }
}
