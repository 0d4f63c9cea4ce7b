use std::collections::BTreeMap;

use super::*;

fn source(text: &str, stack: &[u32]) -> Source {
    Source::of(&JULIA, &[("a.jl", text)], stack)
}

fn edited(text: &str, pass: fn(&Source) -> Vec<Edit>) -> String {
    let source = source(text, &[]);
    source.after(&pass(&source))
}

#[test]
fn only_the_tests_around_the_failure_and_those_that_include_files_stay() {
    let text = "x = 1\n@testset \"a\" begin\n    @test f(1)\n    @test f(2)\nend\n@testset \"b\" begin\n    @test g()\nend\n@testset \"c\" begin\n    include(\"c.jl\")\nend\n";
    let source = source(text, &[4]);
    let kept = "x = 1\n@testset \"a\" begin\n    @test f(2)\nend\n@testset \"c\" begin\n    include(\"c.jl\")\nend\n";
    assert_eq!(source.after(&other_tests(&source)), kept);
}

#[test]
fn all_that_follows_the_failure_goes_in_one_edit() {
    let source = source("a()\nlet\n    fails()\n    b()\nend\nc()\n", &[3]);
    assert_eq!(source.after(&statements::after_failure(&source)[..1]), "a()\nlet\n    fails()\nend\n");
}

#[test]
fn a_definition_goes_if_nothing_reaches_it_and_a_method_of_another_module_stays_with_its_type() {
    let text = "module M\nimport Base: length, first\nexport A, B, f, g\nstruct A end\nstruct B end\n\"Docs.\"\ng() = B()\nf() = A()\nBase.show(io, ::A) = h()\nBase.show(io, ::B) = 1\nlength(::A) = 1\n@inline h() = 1\nmacro m() end\nend\nM.f()\n";
    let kept = "module M\nimport Base: length, first\nexport A, f\nstruct A end\nf() = A()\nBase.show(io, ::A) = h()\nlength(::A) = 1\n@inline h() = 1\nend\nM.f()\n";
    assert_eq!(edited(text, |source| names::unused(source, &[])), kept);
}

#[test]
fn any_last_part_of_the_unused_definitions_can_go_without_the_rest() {
    let source = source("a() = b()\nb() = c()\nc() = 1\n", &[]);
    let edits = names::unused(&source, &[]);
    assert_eq!([source.after(&edits[2..]), source.after(&edits[1..])], ["b() = c()\nc() = 1\n", "c() = 1\n"]);
}

#[test]
fn coverage_finds_the_functions_and_the_branches_that_never_ran() {
    let mut source = source("function f(x)\n    if x\n        g()\n    end\n    1\nend\ng() = 2\nf(false)\n", &[]);
    let counts = [("a.jl".to_owned(), BTreeMap::from([(1, 1), (2, 1), (3, 0), (5, 1)]))].into();
    source.guide =
        crate::syntax::Guide { never_run: statements::uncovered(&source, &counts), ..Default::default() }.into();
    assert_eq!(
        source.after(&statements::never_run(&source)),
        "function f(x)\n    if x\n    end\n    1\nend\nf(false)\n"
    );
}

#[test]
fn files_are_joined_from_the_innermost_and_a_loop_over_names_becomes_plain_includes() {
    let main = "include(joinpath(@__DIR__, \"lib\", \"b.jl\"))\nfor name in names\n    include(\"$name.jl\")\nend\n";
    let files = [
        ("a.jl", main),
        ("lib/b.jl", "include(\"../c.jl\")\n"),
        ("c.jl", "c = 1\n"),
        ("d.jl", "d = 1\n"),
        ("e.jl", ""),
    ];
    let mut source = Source::of(&JULIA, &files, &[]);
    for pass in [includes::made_literal, includes::inlined, includes::inlined] {
        source = source.with_program(Edit::apply(&pass(&source), &source.program));
    }
    assert_eq!(source.after(&[]), "c = 1\nd = 1\n");
    assert!(source.program.is_one_file());
}

#[test]
fn a_package_becomes_a_module_and_then_plain_definitions() {
    let text = "using Test, P\nimport P.Inner: x\nusing PP\n";
    assert_eq!(
        edited(text, |source| modules::imported_from(source, "P", "Main")),
        "using Test, Main.P\nimport Main.P.Inner: x\nusing PP\n"
    );
    assert_eq!(
        Vec::from_iter(modules::imported(&source("using A: b\nimport C.D as E, .F\n", &[]).files[0])),
        ["A", "C"]
    );
    let text = "module P\nexport f\nf() = 1\nend\nusing Test, Main.P\nP.f()\n";
    assert_eq!(edited(text, modules::dissolved).split_whitespace().collect::<String>(), "f()=1usingTestf()");
}

#[test]
fn a_function_changes_together_with_its_calls() {
    assert_eq!(edited("f(a, b) = b\nf(1, 2)\n", functions::unused_parameters), "f(b) = b\nf(2)\n");
    assert_eq!(
        edited("function f(a)\n    return a.a * 2\nend\ng(f(x + 1))\n", functions::inlined),
        "g((x + 1).a * 2)\n"
    );
}

#[test]
fn a_variable_that_is_used_once_gives_way_to_its_value() {
    assert_eq!(edited("a = x + 1\nb = 2\nf(a * b, b)\n", simpler::inlined_variables), "b = 2\nf((x + 1) * b, b)\n");
}

#[test]
fn indentation_follows_the_nesting_and_leaves_strings_alone() {
    let text = "  if a\n\nb = \"\"\"\n   x\n\n\"\"\"\n        else\n c\n end\n";
    assert_eq!(edited(text, layout::indentation), "if a\n    b = \"\"\"\n   x\n\n\"\"\"\nelse\n    c\nend\n");
}

#[test]
fn a_log_names_the_lines_of_an_installed_package_too() {
    let source = Source::of(&JULIA, &[("a.jl", ""), ("P/test/a.jl", ""), ("P/src/P.jl", "")], &[]);
    let places =
        source.places_in("@ /depot/packages/P/Ab1cD/test/a.jl:3 [inlined]\n@ /depot/packages/Q/Ab1cD/src/P.jl:4");
    assert_eq!(Vec::from_iter(places), [("P/test/a.jl".to_owned(), 3)]);
}
