use super::*;
use crate::syntax::{Edit, Source};

/// Without white space.
fn edited(text: &str, stack: &[u32], pass: impl Fn(&Source) -> Vec<Edit>) -> String {
    let source = Source::of(&RUST, &[("src/lib.rs", text)], stack);
    source.after(&pass(&source)).split_whitespace().collect()
}

#[track_caller]
fn assert_becomes(text: &str, stack: &[u32], pass: impl Fn(&Source) -> Vec<Edit>, expected: &str) {
    assert_eq!(edited(text, stack, pass), String::from_iter(expected.split_whitespace()));
}

#[test]
fn a_comment_goes_without_the_comma_before_it() {
    let text =
        "#![deny(missing_docs)]\nstruct A {\n    a: u8, // why\n    /// Docs.\n    #[allow(unused)]\n    b: u8,\n}\n";
    assert_becomes(text, &[], attributes::comments_and_lints, "struct A { a: u8, b: u8, }");
}

#[test]
fn a_cfg_is_decided_only_where_the_features_decide_it() {
    let text = "#[cfg(all(feature = \"on\", not(test)))]\nfn a() {}\n#[inline]\n#[cfg(any(feature = \"off\", test))]\nfn b() {}\n#[cfg(unix)]\nfn c() {}\nfn d() {\n    match 1 {\n        #[cfg(test)]\n        1 => 2,\n        _ => 3,\n    }\n}\n";
    let decided = |source: &Source| attributes::with_features(source, &["on".to_owned()]);
    assert_becomes(text, &[], decided, "fn a() {} #[cfg(unix)] fn c() {} fn d() { match 1 { _ => 3, } }");
}

#[test]
fn the_files_of_modules_are_joined() {
    let files = [
        ("src/lib.rs", "pub mod a;\n"),
        ("src/a.rs", "mod b;\n"),
        ("src/a/b/mod.rs", "fn f() {}\n"),
        ("src/c.rs", "fn g() {}"),
    ];
    let source = Source::of(&RUST, &files, &[]);
    let program = Edit::apply(&[modules::inlined(&source), modules::unused_files(&source)].concat(), &source.program);
    assert_eq!(
        (&*program.files["src/lib.rs"], program.is_one_file()),
        ("pub mod a {\nmod b {\nfn f() {}\n}\n}\n", true)
    );
}

#[test]
fn bodies_become_stubs_but_for_the_one_that_fails() {
    let text = "fn a() -> u8 { 1 }\nfn b() -> u8 { 2 }\nconst fn c() -> u8 { 3 }\nfn d() -> impl Iterator<Item = u8> { 0..1 }\n";
    let kept = "fn a() -> u8 { 1 } fn b() -> u8 { unimplemented!() } const fn c() -> u8 { 3 } fn d() -> impl Iterator<Item = u8> { 0..1 }";
    assert_becomes(text, &[1], |source| simpler::stubs(source, false), kept);
    assert!(edited(text, &[1], |source| simpler::stubs(source, true)).ends_with("{core::iter::empty()}"));
}

#[test]
fn an_item_stays_if_the_failing_function_reaches_it() {
    let text = "fn fails(a: A) { a.used() }\nstruct A;\n#[derive(Clone)]\nstruct B;\nuse self::B;\nimpl A {\n    fn used(self) {}\n    fn other(self) {}\n}\nimpl From<B> for A {}\nimpl Drop for A {\n    fn drop(&mut self) {}\n}\nmore!(B);\n";
    let kept =
        "fn fails(a: A) { a.used() } struct A; impl A { fn used(self) {} } impl Drop for A { fn drop(&mut self) {} }";
    assert_becomes(text, &[1], |source| names::unused(source, &[]), kept);
}

#[test]
fn a_type_goes_with_its_variants_and_with_the_whole_of_a_traits_impl_that_uses_it() {
    let text = "struct B;\nenum A {\n    One(B),\n    Two,\n}\nimpl Deref for A {\n    type Target = B;\n}\nfn fails(a: A) {}\n";
    assert_becomes(text, &[9], names::with_uses, "enum A { Two, } fn fails(a: A) {}");
}

#[test]
fn modules_give_way_to_their_items() {
    let text = "use a::{b::{self, T}, f};\nmod a {\n    use core::fmt;\n    pub mod b {\n        use core::fmt;\n        pub struct T;\n    }\n    pub fn f(_: crate::a::b::T, _: fmt::Error) {}\n}\n";
    let source = Source::of(&RUST, &[("src/lib.rs", text)], &[]);
    let separate = source.after(&modules::separate_imports(&source));
    assert!(separate.starts_with("use a::b;\nuse a::b::T;\nuse a::f;\n"), "{separate}");
    assert_becomes(&separate, &[], modules::dissolved, "use core::fmt; struct T; fn f(_: T, _: fmt::Error) {}");
}

#[test]
fn a_type_loses_its_parameters_everywhere_at_once() {
    assert_becomes(
        "struct A<'a>(&'a u8);\nfn f(_: A<'_>) {}\n",
        &[],
        simpler::without_generics,
        "struct A(&'static u8); fn f(_: A) {}",
    );
}

#[test]
fn a_parameter_goes_only_from_the_calls_of_its_own_function() {
    let text = "mod a { fn f(x: u8) {} }\nmod b { fn f(y: u8) { y; } }\nfn g() { a::f(1); b::f(2); }\n";
    assert_becomes(
        text,
        &[],
        functions::unused_parameters,
        "mod a { fn f() {} } mod b { fn f(y: u8) { y; } } fn g() { a::f(); b::f(2); }",
    );
}
