# Measures a BenchmarkTools suite. Its arguments are a mode as for `probe.jl`, a folder for the
# results, the package's name and folder, a tag predicate, and the groups of BaseBenchmarks to load.
#
# The file `benchmarks` in the first folder may name the benchmarks to measure, each with its number of
# evaluations. The file `members` gets a line for each: its name and `error` with a message, or its
# bytes, allocations, seconds and evaluations. Tabs separate the fields of both.
module PkgevalSuite

import BenchmarkTools

include("report.jl")

const SAMPLING_SECONDS = 0.1
const SAMPLE_NANOSECONDS = 10_000
const MOST_EVALUATIONS = 1000

function load_suite(name::String, folder::String, groups::Vector{String})::Any
    if name == "BaseBenchmarks"
        package = Base.require(Main, :BaseBenchmarks)
        isempty(groups) && Base.invokelatest(package.loadall!)
        foreach(group -> Base.invokelatest(package.load!, group), groups)
        return package.SUITE
    end
    script = joinpath(folder, "benchmark", "benchmarks.jl")
    isfile(script) || error(name * " has no benchmark/benchmarks.jl")
    cd(dirname(script))
    Base.include(Main, script)
    return Core.eval(Main, :SUITE)
end

function quickest(benchmark::Any, evals::Int, samples::Int)::Any
    return minimum(run(benchmark; evals, samples, seconds = SAMPLING_SECONDS, gctrial = false, gcsample = false))
end

"The suite's own choice if it made one, since a benchmark that changes its input allows only one."
function evaluations(benchmark::Any, nanoseconds::Float64)::Int
    own = benchmark.params
    (own.evals > 1 || (hasproperty(own, :evals_set) && own.evals_set)) && return own.evals
    return ceil(Int, clamp(SAMPLE_NANOSECONDS / nanoseconds, 1, MOST_EVALUATIONS))
end

function measure(benchmark::Any, mode::String, given::Int)::Vector{Any}
    quickest(benchmark, 1, 1)
    once = quickest(benchmark, 1, mode == "time" ? 1 : 5)
    evals = given > 0 ? given : evaluations(benchmark, once.time)
    timed = mode == "behave" ? once : quickest(benchmark, evals, 10_000)
    return Any[once.memory, once.allocs, timed.time / 1e9, evals]
end

"BenchmarkTools puts a benchmark's own code, without its setup, into a function with `core` in its name."
function profile(benchmark::Any, name::String, file::String)::Vector{Any}
    once = quickest(benchmark, 1, 2)
    sample() = run(benchmark; evals = 1, samples = 1, gctrial = false, gcsample = false)
    RECORD(file, name, sample, once.allocs, "##core#")
    return Any[]
end

function main(suite::Any, mode::String, folder::String)::Nothing
    named = Dict(String(name) => parse(Int, evals) for (name, evals) in split.(readlines(folder * "/benchmarks"), '\t'))
    benchmarks = [escape_string(join(path, "/"), "") => one for (path, one) in BenchmarkTools.leaves(suite)]
    isempty(benchmarks) && error("the suite has no benchmark with these tags")
    open(folder * "/members", "w") do members
        for (name, benchmark) in sort!(benchmarks; by = first)
            isempty(named) || haskey(named, name) || continue
            println(name)
            fields = try
                mode == "profile" ? profile(benchmark, name, folder * "/sites") : measure(benchmark, mode, get(named, name, 0))
            catch problem
                showerror(stdout, problem, catch_backtrace())
                println()
                Any["error", escape_string(first(split(sprint(showerror, problem), '\n')), "")]
            end
            println(members, name, "\t", join(fields, "\t"))
        end
    end
    return report("passed")
end

const MODE, FOLDER, NAME, PACKAGE, TAGS = splice!(ARGS, 1:5)
const RECORD = MODE == "profile" ? Base.include(Main, joinpath(@__DIR__, "allocations.jl")) : nothing
const SUITE = load_suite(NAME, PACKAGE, splice!(ARGS, 1:length(ARGS)))
main(@eval(SUITE[BenchmarkTools.@tagged $(Meta.parse(TAGS))]), MODE, FOLDER)

end
