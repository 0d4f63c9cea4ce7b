//! Tells from a source path which package a line of code belongs to.

/// The package that holds the last path in `text`. Julia's own code and its standard libraries
/// belong to none, since an error thrown there is nearly always the caller's doing.
pub fn package(text: &str) -> Option<&str> {
    if !text.contains('/') || text.contains("/stdlib/") || text.contains("/share/julia/") {
        return None;
    }
    let installed = regex!(r"/packages/([A-Za-z_][A-Za-z0-9_]*)/[A-Za-z0-9]{4,5}/");
    let checked_out = regex!(r"/([A-Z][A-Za-z0-9_]*)(?:\.jl)?/(?:src|test|deps|ext)/[^ ]*\.jl");
    if let Some(found) = installed.find_iter(text).last() {
        return found.as_str().split('/').nth(2);
    }
    let name = checked_out.captures(text)?.get(1)?.as_str();
    (!["Compiler", "JuliaSyntax", "PkgEval"].contains(&name)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installed_and_checked_out_packages_are_known() {
        for path in [
            "@ B /pkgeval/depot/packages/Alpha/Ab1cD/src/a.jl:1",
            "~/.julia/packages/Alpha/Ab1cD/deps/liba.so",
            "/home/u/Alpha.jl/test/runtests.jl:3",
            "~/.julia/dev/Alpha/src/sub/a.jl:3",
        ] {
            assert_eq!(package(path), Some("Alpha"), "{path}");
        }
    }

    #[test]
    fn julia_and_the_drivers_are_no_package() {
        for path in [
            "./error.jl:35",
            "/opt/toolchain/share/julia/stdlib/v1.10/Test/src/Test.jl:1",
            "./../usr/share/julia/Compiler/src/typeinfer.jl:1",
            "/pkgeval/driver/test.jl:4",
        ] {
            assert_eq!(package(path), None, "{path}");
        }
    }
}
