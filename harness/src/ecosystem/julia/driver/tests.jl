# Counts the runs and the failures of each test, and notes where the tests stop early.
#
# It replaces no method of Test's. It adds more specific ones that count and then call the original, so
# a Test that it does not understand runs as ever, and the harness is left with the log.
#
# Each line of the journal has these fields, separated by tabs. Of two counts of one thing, the later holds.
#
#   test    count  location
#   set     count  name
#   failed  count  location  set
#   stop    count  last test  where the set is  set   an exception outside a test
#   thrown  count  last test  location                the exception that ended the script
#   end     count  last test                                  the counts that follow are final

# Optimising this would take longer than most tests spend in it.
Base.Experimental.@optlevel 0

const TEST = Base.PkgId(Base.UUID("8dfed614-e22c-5e08-85e1-65c5234f0b40"), "Test")
const MOST_NAMES = 20_000
const JOURNAL = open("/pkgeval/results/journal", "w")
const LOCK = ReentrantLock()
const RUNS, SETS, FAILURES = IdDict{Any,Any}(), IdDict{Any,Any}(), IdDict{Any,Any}()
const LAST = Any[nothing]
const IS_WATCHING = Ref(false)

text(@nospecialize(value))::String = value isa String ? replace(replace(value, '\t' => ' '), '\n' => ' ') : ""
text(source::LineNumberNode)::String = string(text(String(something(source.file, :none))), ":", string(source.line))
text(failure::Pair{Any,Any})::String = string(text(failure.first), "\t", text(failure.second))

function note(kind::String, count::Int, rest::String)::Nothing
    write(JOURNAL, string(kind, "\t", string(count), "\t", rest, "\n"))
    flush(JOURNAL)
    return nothing
end

"A process that is killed leaves at least half of each count, for a few writes."
function count!(counts::IdDict{Any,Any}, kind::String, @nospecialize(name))::Nothing
    count = get(counts, name, 0)::Int + 1
    count == 1 && length(counts) >= MOST_NAMES && return nothing
    counts[name] = count
    ispow2(count) && note(kind, count, text(name))
    return nothing
end

"Notes an event with the test that ran last before it."
note_after(kind::String, rest::String)::Nothing = note(kind, get(RUNS, LAST[1], 0)::Int, string(text(LAST[1]), rest))

function description(@nospecialize(set))::String
    for wrapped in (:parent_ts, :wrapped)
        isdefined(set, wrapped) && return description(getfield(set, wrapped))
    end
    name = isdefined(set, :description) ? getfield(set, :description) : ""
    return name isa String ? name : ""
end

function ran(@nospecialize(source), @nospecialize(set))::Nothing
    Base.@lock LOCK begin
        LAST[1] = source
        count!(RUNS, "test", source)
        count!(SETS, "set", description(set))
    end
end

function failed(@nospecialize(result), @nospecialize(set))::Nothing
    source, name = getfield(result, :source), description(set)
    source isa LineNumberNode || return nothing
    if getfield(result, :test_type) === :nontest_error
        Base.@lock LOCK note_after("stop", string("\t", text(source), "\t", text(name)))
    else
        Base.@lock LOCK count!(FAILURES, "failed", Pair{Any,Any}(source, name))
    end
end

"`include` wraps an exception once for each file. The innermost among the tests is the place."
function thrown(@nospecialize(problem), folder::String)::Nothing
    place = nothing
    while problem isa LoadError
        startswith(problem.file, folder) && (place = LineNumberNode(problem.line, Symbol(problem.file)))
        problem = problem.error
    end
    Base.@lock LOCK note_after("thrown", string("\t", text(place)))
end

function note_all(kind::String, counts::IdDict{Any,Any})::Nothing
    for entry in counts
        note(kind, entry.second::Int, text(entry.first))
    end
end

function finish()::Nothing
    Base.@lock LOCK begin
        note_after("end", "")
        note_all("test", RUNS)
        note_all("set", SETS)
        note_all("failed", FAILURES)
    end
end

"Methods with fewer arguments only supply defaults to the longest."
function watch_runs(test::Module, name::Symbol)::Nothing
    original = getfield(test, name)
    types = Any[]
    for method in methods(original)
        own = Any[Base.unwrap_unionall(method.sig).parameters...][2:end]
        method.module === test && length(own) > length(types) && (types = own)
    end
    types[1] === test.ExecutionResult || return nothing
    rest = Any[Symbol("argument", string(index)) for index in 2:length(types)]
    typed = Any[:(@nospecialize($(rest[index - 1])::$(types[index]))) for index in 2:length(types)]
    @eval function $test.$name(@nospecialize(result::Union{$test.Returned,$test.Threw}), $(typed...))
        ran(getfield(result, :source), $test.get_testset())
        return invoke($original, $(Tuple{types...}), result, $(rest...))
    end
    return nothing
end

function watch(@nospecialize(_loaded))::Nothing
    (IS_WATCHING[] || !Base.root_module_exists(TEST)) && return nothing
    IS_WATCHING[] = true
    test = Base.root_module(TEST)
    try
        for kind in Any[test.Returned, test.Threw, test.Fail, test.Error]
            hasfield(kind, :source) || return nothing
        end
        watch_runs(test, :do_test)
        watch_runs(test, :do_test_throws)
        both = Tuple{test.DefaultTestSet,Union{test.Fail,test.Error}}
        for kind in Any[test.Fail, test.Error]
            which(test.record, Tuple{test.DefaultTestSet,kind}) === which(test.record, both) || continue
            @eval function $test.record(set::$test.DefaultTestSet, result::$kind)
                failed(result, set)
                return invoke($test.record, $both, set, result)
            end
        end
    catch
        # This Test is built in another way.
    end
    return nothing
end

atexit(finish)
push!(Base.package_callbacks, watch)
watch(nothing)
