# Reports what this Julia is. With the argument `ready_checked` it only reports, under that name,
# which standard libraries need no compiling.
module PkgevalInspect

Base.Experimental.@compiler_options compile = min optimize = 0 infer = false

include("report.jl")

function standard_libraries()::Vector{Base.PkgId}
    libraries = Base.PkgId[]
    for name in readdir(Sys.STDLIB)
        library = Base.identify_package(name)
        library === nothing || push!(libraries, library)
    end
    return libraries
end

is_in_system_image(library::Base.PkgId)::Bool = haskey(Base.loaded_modules, library)

function is_ready(library::Base.PkgId)::Bool
    return is_in_system_image(library) || (isdefined(Base, :isprecompiled) && Base.isprecompiled(library))
end

function report_libraries(name::String, holds::Function)::Nothing
    return report(name, join([library.name for library in filter(holds, standard_libraries())], " "))
end

"Empty before 1.11, which cannot tell."
function asserts_build()::String
    try
        return string(ccall(:jl_is_assertsbuild, Cint, ()))
    catch
        return ""
    end
end

function report_all()::Nothing
    report("commit", Base.GIT_VERSION_INFO.commit)
    report("stdlib", normpath(Sys.STDLIB))
    report("asserts_build", asserts_build())
    report("libraries", join(Base.Libc.Libdl.dllist(), "\t"))
    for (tag, value) in Base.BinaryPlatforms.tags(Base.BinaryPlatforms.HostPlatform())
        report("platform." * tag, value)
    end
    report("platform.llvm_version", string(Base.libllvm_version))
    report_libraries("system_image", is_in_system_image)
    report_libraries("ready", is_ready)
    return report("version", string(VERSION))
end

VERSION >= v"1.6" || error("pkgeval needs Julia 1.6 or later")
isempty(ARGS) ? report_all() : report_libraries(ARGS[1], is_ready)

end
