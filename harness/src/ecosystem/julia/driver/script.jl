# Runs a package's `runtests.jl` or `build.jl` as Pkg does: in `Main`, from the script's folder and
# with no arguments. It defines no name, so that the script finds `Main` empty.

let script::String = pop!(ARGS), report::String = ENV["PKGEVAL_REPORT"]
    cd(dirname(script))
    Base.include(Main, script)
    write(report, "passed=true\n")
end
