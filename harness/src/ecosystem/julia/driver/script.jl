# Runs a package's `runtests.jl` or `build.jl` as Pkg does: in `Main`, from the script's folder and
# with no arguments. It defines no name, so that the script finds `Main` empty.
#
# The script is the last argument. Those before it name, in threes, what Pkg would precompile first: a package's
# UUID, its name, and the name of an extension of it or nothing.

let script::String = pop!(ARGS), report::String = ENV["PKGEVAL_REPORT"], journal::Module = Module(:PkgevalTests)
    if !isempty(ARGS)
        write(report, "precompiling=true\n")
        while !isempty(ARGS)
            uuid, name, extension = Base.UUID(popfirst!(ARGS)), popfirst!(ARGS), popfirst!(ARGS)
            package = isempty(extension) ? Base.PkgId(uuid, name) : Base.PkgId(Base.uuid5(uuid, extension), extension)
            Base.JLOptions().use_compiled_modules != 1 || Base.isprecompiled(package) || Base.compilecache(package)
        end
        write(report, "precompiling=false\n")
    end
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
