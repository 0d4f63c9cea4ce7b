# Measures a probe. Its arguments are a mode, the probe's file, and a folder for what is no number.
#
#   time     only the time of a call
#   behave   what it returns, prints and allocates
#   survey   all of that, and its generated code
#   profile  where it allocates
#   ir       its LLVM IR, before and after it is optimised
module PkgevalProbe

include("report.jl")

const MEASURED_CALLS = 5
# A batch of calls must dwarf the clock's own cost.
const BATCH_NANOSECONDS = 100_000
const SAMPLING_NANOSECONDS = 100_000_000
const LEAST_BATCHES = 3

"""
The result goes into `sink`, or the compiler would delete the call. The sink has the result's own
type, so keeping it boxes nothing.
"""
@noinline function call(sink::Base.RefValue, probe::F, arguments::Tuple)::Nothing where {F}
    sink[] = probe(arguments...)
    return nothing
end

"The bytes and the count that one call allocates."
@noinline function allocation(sink::Base.RefValue, probe::F, arguments::Tuple)::Tuple{Int64,Int64} where {F}
    before = Base.gc_num()
    call(sink, probe, arguments)
    difference = Base.GC_Diff(Base.gc_num(), before)
    return (difference.allocd, Base.gc_alloc_count(difference))
end

@noinline function nanoseconds(sink::Base.RefValue, probe::F, arguments::Tuple, calls::Int)::UInt64 where {F}
    started = time_ns()
    for _ in 1:calls
        call(sink, probe, arguments)
    end
    return time_ns() - started
end

"The time of one call in the quickest batch. Whatever disturbs a batch only makes it slower."
function seconds(@nospecialize(sink::Base.RefValue), @nospecialize(arguments::Tuple))::Float64
    calls, batches, least = 1, 0, typemax(UInt64)
    started = time_ns()
    while batches < LEAST_BATCHES || time_ns() - started < SAMPLING_NANOSECONDS
        least = min(least, nanoseconds(sink, Main.probe, arguments, calls)::UInt64)
        batches += 1
        if least < BATCH_NANOSECONDS
            calls, batches, least = 2 * calls, 0, typemax(UInt64)
        end
    end
    return least / calls / 1e9
end

function call_setup()::Tuple
    arguments = isdefined(Main, :setup) ? Main.setup() : ()
    arguments isa Tuple || error("`setup()` must return the probe's arguments as a tuple, such as `(x,)`")
    return arguments
end

function main(mode::String, folder::String)::Nothing
    isdefined(Main, :probe) || error("a probe's file must define `probe`")
    arguments = call_setup()
    result = Base.promote_op((probe, arguments) -> probe(arguments...), typeof(Main.probe), typeof(arguments))
    sink = Base.RefValue{result === Union{} ? Any : result}()

    # Only the first call counts for its value and its output, since it may change its arguments.
    output = open(folder * "/output", "w")
    redirect_stdout(output)
    call(sink, Main.probe, arguments)
    Base.Libc.flush_cstdio()
    flush(output)
    redirect_stdout(open("/dev/null", "w"))
    if mode == "profile"
        record = Base.include(Main, joinpath(@__DIR__, "allocations.jl"))
        _, count = allocation(sink, Main.probe, arguments)
        Base.invokelatest(record, folder * "/sites", "", () -> allocation(sink, Main.probe, arguments), count, "allocation")
    elseif mode != "time"
        write(folder * "/value", Base.invokelatest(repr, sink[])::String)
        # The least is the call's own. A growing buffer or a finalizer adds to some calls only.
        least = allocation(sink, Main.probe, arguments)::Tuple{Int64,Int64}
        for _ in 1:MEASURED_CALLS
            least = min(least, allocation(sink, Main.probe, arguments)::Tuple{Int64,Int64})
        end
        report("bytes", string(least[1]))
        report("allocations", string(least[2]))
    end
    (mode == "time" || mode == "survey") && report("seconds", string(seconds(sink, arguments)))
    if mode == "survey" || mode == "ir"
        writer = Base.include(Main, joinpath(@__DIR__, "code.jl"))
        signature = Tuple{typeof(Main.probe),map(Core.Typeof, arguments)...}
        mode == "ir" && Base.invokelatest(writer, folder * "/before", signature, false)
        Base.invokelatest(writer, folder * (mode == "ir" ? "/after" : "/code"), signature, true)
    end
    return report("passed")
end

const MODE, FILE, FOLDER = splice!(ARGS, 1:3)
Base.include(Main, FILE)
main(MODE, FOLDER)

end
