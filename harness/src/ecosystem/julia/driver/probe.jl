# Measures what one call of a probe allocates. Its argument is the probe's file.
module PkgevalProbe

include("report.jl")

const WARM_UP_CALLS = 2
const MEASURED_CALLS = 5

"""
The bytes and the count that `probe(arguments...)` allocates. Its result goes into `sink`, or the
compiler would delete the call. The sink has the result's own type, so keeping it boxes nothing.
"""
@noinline function measure(sink::Base.RefValue, probe::F, arguments::Tuple)::Tuple{Int64,Int64} where {F}
    before = Base.gc_num()
    sink[] = probe(arguments...)
    difference = Base.GC_Diff(Base.gc_num(), before)
    return (difference.allocd, Base.gc_alloc_count(difference))
end

function call_setup()::Tuple
    arguments = isdefined(Main, :setup) ? Main.setup() : ()
    arguments isa Tuple || error("`setup()` must return the probe's arguments as a tuple, such as `(x,)`")
    return arguments
end

function main()::Nothing
    isdefined(Main, :probe) || error("a probe's file must define `probe`")
    arguments = call_setup()
    result = Base.promote_op((probe, arguments) -> probe(arguments...), typeof(Main.probe), typeof(arguments))
    sink = Base.RefValue{result === Union{} ? Any : result}()
    samples = [measure(sink, Main.probe, arguments) for _ in 1:(WARM_UP_CALLS + MEASURED_CALLS)]
    # The least is the call's own. A growing buffer or a finalizer adds to some calls only.
    bytes, allocations = minimum(samples[(WARM_UP_CALLS + 1):end])
    report("bytes", string(bytes))
    report("allocations", string(allocations))
    return report("passed")
end

Base.include(Main, pop!(ARGS))
main()

end
