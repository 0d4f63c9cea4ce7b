//! One change to Julia has one signature, in every package and in every version's wording.

use super::*;

fn thrown(message: &str) -> String {
    let log = format!("ERROR: LoadError: {message}\nin expression starting at /d/packages/Dep/Ab1cD/src/Dep.jl:1\n");
    failure(&log, &exit(1)).signature
}

fn false_test(expression: &str, rest: &str) -> String {
    failure(&format!("Test Failed at /a/t.jl:1\n  Expression: {expression}\n   {rest}\n"), &exit(1)).signature
}

#[test]
fn a_name_of_julias_is_signed_without_a_package() {
    for message in [
        "UndefVarError: `gone` not defined in `Base`\nSuggestion: check for spelling errors or missing imports.",
        "UndefVarError: `gone` not defined in `Core.Compiler`",
        "UndefVarError: `gone` not defined in `Compiler`",
        "UndefVarError: `gone` not defined in `Dep`\nSuggestion: this global was defined as `Base.gone` but not assigned",
        "UndefVarError: `gone` not defined in `Dep`\nHint: It looks like two or more modules export different bindings",
        "UndefVarError: gone not defined\nStacktrace:\n [1] getproperty(x::Module, f::Symbol)\n   @ Base ./Base.jl:26",
    ] {
        assert_eq!(thrown(message), "UndefVarError: gone not defined", "{message}");
    }
    for warning in ["could not import Base.gone into Dep", "both Dep and Base export \"gone\"; uses of it"] {
        let log = format!("WARNING: {warning}\nERROR: UndefVarError: `gone` not defined\n");
        assert_eq!(failure(&log, &exit(1)).signature, "UndefVarError: gone not defined");
    }
}

#[test]
fn a_field_of_julias_is_signed_without_a_package_or_the_other_fields() {
    for message in [
        "type CodeInfo has no field codelocs",
        "FieldError: type CodeInfo has no field codelocs",
        "FieldError: type Core.CodeInfo has no field `codelocs`, available fields: `code`, `debuginfo`",
    ] {
        assert_eq!(thrown(message), "FieldError: type CodeInfo has no field codelocs");
    }
}

#[test]
fn a_method_of_julias_is_signed_without_a_package() {
    let (old, new) = ("  sub(::Any, ::Int64) at compiler/a.jl:6", "  sub(::Any, ::Int64)\n   @ Core compiler/a.jl:6");
    let in_base = "Closest candidates are:\n  show_sym(::IO)\n   @ Base show.jl:1";
    for (call, rest, signed) in [
        ("Core.Compiler.IRCode(::Vector{Any}, ::Dep.Graph)", "", "Compiler.IRCode"),
        ("Compiler.IRCode(::Vector{Any})", "The type `Compiler.IRCode` exists, but", "Compiler.IRCode"),
        ("sub(::Type{Dep.A})", old, "sub"),
        ("sub(::Type{Int64})", new, "sub"),
        ("show_sym(::String)", in_base, "show_sym(::String)"),
        ("length(::Core.Compiler.CFG)", "", "length(::Compiler.CFG)"),
    ] {
        let signature = thrown(&format!("MethodError: no method matching {call}\n{rest}"));
        assert_eq!(signature, format!("MethodError: no method matching {signed}"));
    }
    let conversion = "MethodError: Cannot `convert` an object of type Core.SSAValue to an object of type Int64";
    assert_eq!(thrown(conversion), conversion);
}

#[test]
fn a_packages_own_errors_keep_their_package() {
    for message in [
        "UndefVarError: `x` not defined in `Dep`",
        "UndefVarError: `x` not defined in `BaseDirs`",
        "UndefVarError: x not defined\nStacktrace:\n [1] f()\n [2] getproperty(x::Config, f::Symbol)",
        "type Nothing has no field name",
        "FieldError: type NamedTuple has no field `a`, available fields: `b`",
        "FieldError: type Dep.Method has no field `a`, available fields: `b`",
        "MethodError: no method matching length(::Nothing)",
        "MethodError: no method matching length(::Table)",
        "MethodError: no method matching solve(::Int64)\n  solve(::String)\n   @ Dep ~/Dep/src/compiler/a.jl:1",
        "MethodError: no method matching solve(::Core.CodeInfo)\n  solve(::String) at /d/Dep/src/compiler/a.jl:1",
        "MethodError: Cannot `convert` an object of type String to an object of type Int64",
    ] {
        assert!(thrown(message).ends_with(" (in Dep)"), "{message}");
    }
}

#[test]
fn a_packages_own_error_is_the_same_in_every_wording() {
    for (old, new) in [
        ("type Config has no field a", "FieldError: type Dep.Config has no field `a`, available fields: `b`"),
        ("type Nothing has no field a", "FieldError: type Nothing has no field `a`; Nothing has no fields at all."),
        ("type RefValue has no field a", "FieldError: type Base.RefValue has no field `a`, available fields: `x`"),
        (
            "type #sin has no field a",
            "FieldError: type typeof(sin) has no field `a`; typeof(sin) has no fields at all.",
        ),
        ("MethodError: f(::Int64) is ambiguous. Candidates:", "MethodError: f(::Int64) is ambiguous."),
    ] {
        assert_eq!(thrown(old), thrown(new));
    }
}

#[test]
fn false_tests_that_meet_one_internal_type_are_one_cause() {
    for (expression, evaluated) in [
        ("plain(@doc(T)) == \"a\"", r#""Base.Docs.DocStr(svec(\"a == b\"), nothing)" == "a""#),
        ("occursin(\"a, b\", string(@doc(f)))", r#"occursin("a, b", "Base.Docs.DocStr(svec(\"c\"), nothing)")"#),
        ("@doc(f) isa MD", r#"Base.Docs.DocStr(svec("c"), nothing) isa Markdown.MD"#),
    ] {
        let signature = false_test(expression, &format!("Evaluated: {evaluated}"));
        assert_eq!(signature, "Test failed: a value is a Base.Docs.DocStr");
    }
    let signature = false_test("a.b", " Expected: ErrorException\n      Thrown: FieldError");
    assert_eq!(signature, "Test failed: FieldError is thrown instead");
}

#[test]
fn other_false_tests_stay_apart() {
    for (expression, rest) in [
        ("axes(a, 1) == 1:4", "Evaluated: Base.OneTo(3) == 1:4"),
        ("f() == g()", "Evaluated: Core.Const(1) == Core.Const(2)"),
        ("f() isa Core.Const", "Evaluated: 1 isa Core.Const"),
        ("f() == g()", "Evaluated: [Core.Box(1)] == []"),
        ("isempty(f())", "Evaluated: isempty(Core.MethodInstance[a])"),
        ("f()", " Expected: ArgumentError\n      Thrown: MethodError"),
    ] {
        assert_eq!(false_test(expression, rest), format!("Test failed: {expression} (in App)"));
    }
}

#[test]
fn invalid_ir_is_signed_by_its_rule_and_is_still_an_assertion() {
    let dump = "define i64 @julia_f_1() {\n  %1 = add i64 1, 2\n}\n".repeat(500);
    let assertion = "julia: /b/src/llvm-alloc-opt.cpp:9: bool run(): Assertion `!verifyLLVMIR(F)' failed.";
    let banner = "[7] signal 6 (-6): Aborted\nin expression starting at none:1\n";
    let function = "Failed to verify function 'julia_f_1', dumping entire module!";
    let in_loop = "Failed to verify loop 'Loop at depth 1 containing: %L1<header>\n', dumping entire module!";
    for (rule, values, end) in [
        ("Instruction does not dominate all uses!", "  %2 = add i64 1, 1\n  %1 = add i64 %2, 1\n", function),
        ("Function return type does not match operand type of return inst!", "  ret i32 0\n i64", function),
        ("immarg operand has non-immediate parameter", "i32 %3\n  call void @f(i32 %3)\n", in_loop),
        (
            "!dbg attachment points at wrong subprogram for function",
            &"!5 = !DILocation()\nptr @f\n".repeat(4),
            function,
        ),
    ] {
        let log = format!("Hello!\n{rule}\n{values}{end}\n\n{dump}{assertion}\n{banner}");
        let crash = failure(&log, &exit(134));
        assert_eq!((crash.reason, crash.signature), (Reason::Codegen, format!("Invalid LLVM IR: {rule}")));
        assert_eq!(crash.assertion.unwrap().condition, "!verifyLLVMIR(F)");
    }
    let own_rule = format!("Illegal inttoptr\n\t  %1 = inttoptr i64 %0 to ptr addrspace(10)\n{banner}");
    assert_eq!(failure(&own_rule, &exit(134)).signature, "Invalid LLVM IR: Illegal inttoptr");
}
