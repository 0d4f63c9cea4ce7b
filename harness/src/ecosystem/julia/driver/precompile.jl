# Compiles and loads packages. Its arguments are a mode, and then a name and a UUID for each.
#
#   compile-and-load  both must succeed
#   compile           loading is only tried, which compiles the extensions that it triggers
#   load              the packages are compiled already
module PkgevalPrecompile

# This runs once, so compiling it would take longer than interpreting it.
Base.Experimental.@compiler_options compile = min optimize = 0 infer = false

include("report.jl")

"Whether `package` was compiled. It may decline, which is no failure as long as it loads."
function compile(package::Base.PkgId)::Bool
    Base.JLOptions().use_compiled_modules == 1 || return false
    return !(Base.compilecache(package) isa Exception)
end

"Of this process alone, in microseconds."
cpu_time()::Int = ccall(:clock, Clong, ())

function evaluate(mode::String, package::Base.PkgId)::Nothing
    compiled = mode != "load" && compile(package)
    report("loading")
    started = cpu_time()
    if compiled && mode == "compile"
        try
            Base.require(package)
        catch
            # The package's dependents will meet this error themselves if it matters to them.
        end
    else
        Base.require(package)
    end
    return report("load_microseconds", string(cpu_time() - started))
end

function main(arguments::Vector{String})::Nothing
    mode = popfirst!(arguments)
    while !isempty(arguments)
        name = popfirst!(arguments)
        evaluate(mode, Base.PkgId(Base.UUID(popfirst!(arguments)), name))
    end
    return report("passed")
end

main(splice!(ARGS, 1:length(ARGS)))

end
