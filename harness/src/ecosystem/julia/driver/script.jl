# Runs a package's `runtests.jl` or `build.jl` as Pkg does: in `Main`, from the script's folder and
# with no arguments. It defines no name, so that the script finds `Main` empty.

let script::String = pop!(ARGS), report::String = ENV["PKGEVAL_REPORT"]
    cd(dirname(script))
    before = Base.gc_num()
    Base.include(Main, script)
    used = Base.GC_Diff(Base.gc_num(), before)
    file = open(report, "w")
    write(file, "passed=true\nbytes=" * string(used.allocd) * "\nallocations=" * string(Base.gc_alloc_count(used)))
    write(file, "\ngc_nanoseconds=" * string(used.total_time) * "\npeak_memory=" * string(Sys.maxrss()) * "\n")
    close(file)
end
