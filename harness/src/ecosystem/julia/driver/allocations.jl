# Records where a call allocates, with the allocation profiler of Julia 1.8 and later.
#
# It appends a line for each type and function: the benchmark's name, the type without its parameters, the innermost
# Julia function, its file's name, the allocations and the bytes that were recorded, and the share that is recorded.
# Tabs separate the fields. A line with empty names says that the call was profiled at all.
module PkgevalAllocations

import Profile

# Each record has a whole backtrace.
const MOST_RECORDS = 20_000

function type_name(@nospecialize(type))::String
    inner = Base.unwrap_unionall(type)
    return inner isa DataType ? replace(string(inner.name.name), r"#\d+" => "#") : string(type)
end

"`call` is known to make `expected` allocations. Only those count that happen below a function whose name has `within`."
function record(file::String, name::String, @nospecialize(call), expected::Int, within::String)::Nothing
    isdefined(Profile, :Allocs) || return nothing
    rate = min(1.0, MOST_RECORDS / max(expected, 1))
    Profile.Allocs.clear()
    Profile.Allocs.start(; sample_rate = rate)
    try
        call()
    finally
        Profile.Allocs.stop()
    end
    sites = Dict{String,Tuple{Int,Int}}("\t\t" => (0, 0))
    for allocation in Profile.Allocs.fetch().allocs
        frames = filter(frame -> !frame.from_c, allocation.stacktrace)
        any(frame -> occursin(within, string(frame.func)), frames) || continue
        func = replace(string(frames[1].func), r"#\d+" => "#")
        site = join((type_name(allocation.type), func, basename(string(frames[1].file))), '\t')
        sites[site] = get(sites, site, (0, 0)) .+ (1, allocation.size)
    end
    open(file, "a") do io
        for (site, (count, bytes)) in sites
            println(io, join((name, site, count, bytes, rate), '\t'))
        end
    end
    return nothing
end

end

PkgevalAllocations.record
