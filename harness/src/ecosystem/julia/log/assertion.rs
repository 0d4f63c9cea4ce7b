//! Tells whose assertion has failed.

use super::frames::Backtrace;
use crate::model::{FailedAssertion, Reason};

/// An assertion in any other library is a plain abort: no build flag of Julia's turns it on.
pub fn reason(assertion: &FailedAssertion, trace: &Backtrace) -> Reason {
    let top = trace.meaningful().find(|frame| !frame.is_in_c_library());
    let place = top.map_or("", |frame| frame.place());
    let llvm_file = regex!(r"(?:^|/)(?:llvm(?:-[^/]*)?/(?:lib|include)|include/llvm|llvm-project[^/]*)/");
    let julia_file = regex!(concat!(
        r"(?:^|(?:^|/)src/(?:\./)?)(?:(?:support|flisp)/[a-z_0-9-]+|(?:llvm|gc|signals?|processor|julia|jl)(?:[-_][^/]*)?",
        r"|abi_[a-z0-9_]+|aotcompile|array|ast|builtins|ccall|cgmemmgr|cgutils|codegen|datatype|debuginfo|dump",
        r"|engine|genericmemory|gf|iddict|init|interpreter|intrinsics|ircode|jitlayers|jlapi|jltypes|method|module",
        r"|opaque_closure|partr|pipeline|precompile(?:_utils)?|rtutils|runtime_[a-z]+|safepoint|scheduler|simplevector",
        r"|smallintset|stackwalk|staticdata(?:_utils)?|subtype|symbol|task|threading|toplevel|typemap)\.(?:c|cpp|h)$",
    ));
    let in_julia_tree = regex!(r"/julia[^/]*/src/[^/]+$").is_match(&assertion.file);

    // macOS prints no folder and no namespace. Of Julia and LLVM, only LLVM has capitals in file names.
    let named_like_llvm = top.is_none() && regex!(r"^[A-Z][A-Za-z0-9]*\.(?:cpp|h)$").is_match(&assertion.file);

    if named_like_llvm
        || llvm_file.is_match(&assertion.file)
        || assertion.function.starts_with("llvm::")
        || place.contains("libLLVM")
    {
        Reason::LlvmAssertion
    } else if place.contains("/artifacts/") || assertion.file.contains("/packages/") {
        Reason::Abort
    } else if julia_file.is_match(&assertion.file) || in_julia_tree || place.contains("libjulia") {
        Reason::RuntimeAssertion
    } else {
        Reason::Abort
    }
}

/// The function is unqualified because only glibc prints more than that.
pub fn describe(assertion: &FailedAssertion, trace: &Backtrace) -> (String, String) {
    let function = assertion.function.rsplit("::").next().unwrap_or_default();
    let function = regex!("^ijl_").replace(function, "jl_");
    let file = assertion.file.rsplit('/').next().unwrap_or_default();
    let mut place = format!(" failed in {}", if function.is_empty() { file } else { &function });
    // An assertion in a header, such as that of LLVM's `cast`, guards thousands of callers.
    if file.ends_with(".h") {
        let caller = trace
            .meaningful()
            .filter(|frame| !frame.place().contains(".h:") && !frame.is_in_c_library())
            .map(|frame| frame.name())
            .find(|name| name.rsplit("::").next() != Some(&function));
        place.extend(caller.map(|caller| format!(" < {caller}")));
    }
    (format!("Assertion `{}`", assertion.condition), place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::native::failed_assertion as parse;

    #[test]
    fn every_c_library_gives_the_same_description() {
        for line in [
            "julia: /b/llvm/lib/IR/Value.cpp:5: void llvm::Value::doRAUW(llvm::Value *): Assertion `a() == b' failed.",
            "Assertion failed: (a() == b), function doRAUW, file /w/llvm-11.src/lib/IR/Value.cpp, line 7.",
            "Assertion failed: (a() == b), function doRAUW, file Value.cpp, line 7.",
            "Assertion failed: a() == b (llvm/lib/IR/Value.cpp: doRAUW: 9)",
        ] {
            let (assertion, trace) = (parse(line).unwrap(), Backtrace::default());
            let (what, place) = describe(&assertion, &trace);
            assert_eq!(what + &place, "Assertion `a() == b` failed in doRAUW");
            assert_eq!(reason(&assertion, &trace), Reason::LlvmAssertion);
        }
    }

    #[test]
    fn only_julias_own_files_give_a_runtime_assertion() {
        for (file, expected) in [
            ("/w/src/llvm-alloc-opt.cpp", Reason::RuntimeAssertion),
            ("/w/julia-master/src/new.c", Reason::RuntimeAssertion),
            ("gf.c", Reason::RuntimeAssertion),
            ("/w/mesher/src/mesh.c", Reason::Abort),
        ] {
            let assertion = parse(&format!("julia: {file}:1: f: Assertion `0' failed.")).unwrap();
            assert_eq!(reason(&assertion, &Backtrace::default()), expected, "{file}");
        }
    }
}
