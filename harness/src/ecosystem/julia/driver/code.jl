# Writes the LLVM IR of a function, and of the callees that were not inlined into it.
# Lines that start with `;;` are for the harness, with tabs between their fields:
#
#   function    NAME, and `throws` if it never returns; its IR follows
#   symbol      ADDRESS, NAME: what a call to a bare address is
#   global      NAME, FUNCTION, FILE, LINE: a use of a global that is not constant
#   unfollowed  NAME
module PkgevalCode

Base.Experimental.@compiler_options compile = min optimize = 0 infer = false

import InteractiveUtils

const MOST_FUNCTIONS = 100

note(io::IO, fields::Vector{Any})::Nothing = (write(io, ";;" * join(fields, "\t") * "\n"); nothing)

"`code_llvm` wants a function, of which it only takes the type."
function some_instance(@nospecialize(type::Type))::Any
    type <: Type && return type.parameters[1]
    return isdefined(type, :instance) ? type.instance : ccall(:jl_new_struct_uninit, Any, (Any,), type)
end

function llvm(@nospecialize(signature::Type), optimize::Bool)::String
    types = Base.unwrap_unionall(signature).parameters
    arguments = Base.rewrap_unionall(Tuple{types[2:end]...}, signature)
    buffer = IOBuffer()
    InteractiveUtils.code_llvm(buffer, some_instance(types[1]), arguments; debuginfo = :source, optimize)
    return String(take!(buffer))
end

function note_symbols(io::IO, ir::String)::Nothing
    for found in eachmatch(r"call .*?inttoptr \(i64 (\d+) to", ir)
        address, info = parse(UInt, found[1]), zeros(UInt, 4)
        # `Dl_info` ends in the nearest symbol's name and address.
        if ccall(:dladdr, Cint, (UInt, Ptr{UInt}), address, info) != 0 && info[4] == address
            note(io, Any["symbol", found[1], unsafe_string(Ptr{UInt8}(info[3]))])
        end
    end
    return nothing
end

"The innermost source line of a statement, or `nothing`."
function source_line(code::Core.CodeInfo, index::Int)::Any
    if hasfield(Core.CodeInfo, :codelocs)
        return code.codelocs[index] == 0 ? nothing : code.linetable[code.codelocs[index]]
    end
    lines = Base.IRShow.buildLineInfoNode(code.debuginfo, nothing, index)
    return isempty(lines) ? nothing : last(lines)
end

function note_globals(io::IO, code::Core.CodeInfo, name::String)::Nothing
    for index in 1:length(code.code)
        statement = code.code[index]
        for part in (statement isa Expr ? statement.args : Any[statement])
            (part isa GlobalRef && !(isdefined(part.mod, part.name) && isconst(part.mod, part.name))) || continue
            line = source_line(code, index)
            line === nothing && continue
            method = line.method isa Core.MethodInstance ? line.method.def : line.method
            within = method isa Method ? method.name : method isa Symbol && method !== Symbol("macro expansion") ? method : name
            note(io, Any["global", part.name, within, line.file, line.line])
        end
    end
    return nothing
end

"The callees that are still called once LLVM has removed dead code."
function callees(code::Core.CodeInfo, ir::String)::Vector{Core.MethodInstance}
    found = Core.MethodInstance[]
    for statement in code.code
        Meta.isexpr(statement, :invoke) || continue
        callee = statement.args[1] isa Core.MethodInstance ? statement.args[1] : statement.args[1].def
        name = string(callee.def.name)
        # LLVM escapes other letters than ASCII's.
        (!isascii(name) || occursin("_" * name * "_", ir)) && push!(found, callee)
    end
    return found
end

function write_code(file::String, @nospecialize(signature::Type), optimize::Bool)::Nothing
    io = open(file, "w")
    # Each function with whether its caller never returns.
    pending, seen = Any[(signature, "probe", false)], Base.IdSet{Any}()
    while !isempty(pending)
        signature, name, is_for_throw = popfirst!(pending)
        signature in seen && continue
        push!(seen, signature)
        try
            length(seen) <= MOST_FUNCTIONS || error("too many functions")
            code, result = only(Base.code_typed_by_type(signature; debuginfo = :source))
            throws = result === Union{}
            # How an error's message is put together is of no interest.
            is_for_throw && !throws && continue
            ir = llvm(signature, optimize)
            note(io, Any["function", name, throws ? "throws" : ""])
            note_symbols(io, ir)
            note_globals(io, code, name)
            write(io, ir)
            for callee in callees(code, ir)
                push!(pending, (callee.specTypes, string(callee.def.name), throws))
            end
        catch
            note(io, Any["unfollowed", name])
        end
    end
    close(io)
    return nothing
end

end

PkgevalCode.write_code
