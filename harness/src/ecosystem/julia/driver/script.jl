# Runs a package's `runtests.jl` or `build.jl` as Pkg does: in `Main`, from the script's folder and
# with no arguments. It defines no name, so that the script finds `Main` empty.

let script::String = pop!(ARGS), report::String = ENV["PKGEVAL_REPORT"], journal::Module = Module(:PkgevalTests)
    is_tests = endswith(script, "/runtests.jl")
    is_tests && Base.include(journal, joinpath(@__DIR__, "tests.jl"))
    cd(dirname(script))
    before = Base.gc_num()
    try
        Base.include(Main, script)
    catch problem
        is_tests && Core.eval(journal, :(thrown($problem, $(dirname(script)))))
        rethrow()
    end
    used = Base.GC_Diff(Base.gc_num(), before)
    file = open(report, "w")
    write(file, "passed=true\nbytes=" * string(used.allocd) * "\nallocations=" * string(Base.gc_alloc_count(used)))
    write(file, "\ngc_nanoseconds=" * string(used.total_time) * "\npeak_memory=" * string(Sys.maxrss()) * "\n")
    close(file)
end
