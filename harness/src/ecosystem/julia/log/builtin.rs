//! Tells Julia's own modules, types and methods from those of packages, by how they are printed.

/// Base, Core, the compiler, a standard library, or a module inside one of them.
pub fn is_module(name: &str) -> bool {
    regex!(concat!(
        r"^(?:Base|Core|Compiler|JuliaSyntax|JuliaLowering|Artifacts|Dates|Distributed|InteractiveUtils|LibGit2|Libdl",
        r"|LinearAlgebra|Logging|Markdown|Pkg|Printf|Profile|REPL|Random|Serialization|Sockets|SparseArrays|Test)(?:$|\.)",
    ))
    .is_match(name)
}

/// A type or function that is printed with one of Julia's modules.
pub fn is_qualified(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(module, _)| is_module(module))
}

/// An exported type that holds a program's data. Its misuse is any package's everyday mistake.
fn is_plain_type(name: &str) -> bool {
    regex!(concat!(
        r"^(?:Any|Nothing|Missing|Bool|Char|String|SubString|Symbol|U?Int[0-9]*|Float[0-9]+|Big(?:Int|Float)",
        r"|Complex(?:F[0-9]+)?|Rational|Irrational|Number|Real|Integer|Function|Type|Union|Val|Ptr|Ref|Pair|Some",
        r"|N?Tuple|NamedTuple|Vararg|(?:Bit|Dense)?(?:Array|Vector|Matrix)|SubArray|Colon|Cartesian(?:Index|Indices)",
        r"|(?:Unit|Step|Lin)Range|StepRangeLen|UndefInitializer|Abstract(?:String|Float|Array|Vector|Matrix|Dict|Set))$",
    ))
    .is_match(name)
}

/// A type whose fields are Julia's own business, by its name without a module. Before Julia 1.12,
/// an error about a field gives no more than that.
pub fn has_private_fields(name: &str) -> bool {
    is_reflection(name)
        || regex!(concat!(
            r"^(?:Code(?:Info|Instance)|Method(?:Instance|Table|Match|List|LookupResult)|Type(?:Name|MapEntry|ofVararg)",
            r"|LineInfoNode|DebugInfo|SSAValue|SlotNumber|Goto(?:Node|IfNot)|(?:Return|Phi|Pi|Enter)Node|IRCode",
            r"|Instruction(?:Stream)?|IncrementalCompact|(?:Inference|Optimization|Inlining)(?:State|Result|Params)",
            r"|NativeInterpreter|PartialStruct|CallMeta|WorldRange|Effects|JLOptions|CodegenParams|GC_(?:Num|Diff)",
            r"|StackFrame|DocStr|MultiDoc|Binding|PkgId|DefaultTestSet|DataType|Expr|Module|Task|Channel|Regex",
            r"|RegexMatch|(?:Id|WeakKey)?Dict|(?:Bit|Id)?Set|(?:Generic)?IOBuffer|IOContext|IOStream|Cmd|Timer",
            r"|ReentrantLock|VersionNumber|MersenneTwister|Xoshiro)$",
        ))
        .is_match(name)
}

/// An exported type that only describes code or Julia's own memory.
fn is_reflection(name: &str) -> bool {
    regex!(r"^(?:Method|UnionAll|TypeVar|GlobalRef|LineNumberNode|QuoteNode|(?:Generic)?Memory(?:Ref)?|FieldError)$")
        .is_match(name)
}

/// A type of Base, Core or the compiler that ordinary code does not handle.
pub fn is_internal_type(name: &str) -> bool {
    let everyday = regex!(concat!(
        r"^Base\.(?:OneTo|IdentityUnitRange|Slice|RefValue|Generator|KeySet|ValueIterator|Pairs|Fix[12]?|CodeUnits",
        r"|(?:Reinterpret|Reshaped)Array|LogicalIndex|TwicePrecision|ImmutableDict|Has(?:Shape|Length|Eltype)",
        r"|(?:Size|Eltype)Unknown|IsInfinite|SkipMissing|UUID|SHA1|Process|IOError|GenericIOBuffer|TTY|DevNull",
        r"|(?:Iterators|Broadcast|Order|Multimedia|MPFR|GMP|Rounding|CoreLogging|Filesystem|Threads)\..*)$",
    ));
    let is_inside = regex!(r"^(?:Base|Core|Compiler)\.(?:[^.]+\.)*[A-Z][^.]*$").is_match(name);
    is_reflection(name) || is_inside && !everyday.is_match(name)
}

/// A type that any Julia has, as opposed to a package's.
pub fn is_type(name: &str) -> bool {
    is_qualified(name) || is_plain_type(name) || has_private_fields(name)
}

/// A function of Base with so many methods that an error may show none of Base's own.
pub fn is_common_function(name: &str) -> bool {
    regex!(r"^(?:getindex|setindex!|iterate|length|size|eltype|keys|isless|convert|push!|occursin|strip|[-+*/<=]+)$")
        .is_match(name)
}

/// The possibly qualified names in a piece of code.
pub fn names(code: &str) -> impl Iterator<Item = &str> {
    regex!(r"[\pL_][\pL\pN_!]*(?:\.[\pL_][\pL\pN_!]*)*").find_iter(code).map(|found| found.as_str())
}
