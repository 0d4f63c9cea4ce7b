//! The scripts that run in a step's container.

/// Each with its file's name.
pub const DRIVERS: [(&str, &str); 9] = [
    ("report.jl", include_str!("../driver/report.jl")),
    ("precompile.jl", include_str!("../driver/precompile.jl")),
    ("script.jl", include_str!("../driver/script.jl")),
    ("tests.jl", include_str!("../driver/tests.jl")),
    ("probe.jl", include_str!("../driver/probe.jl")),
    ("code.jl", include_str!("../driver/code.jl")),
    ("suite.jl", include_str!("../driver/suite.jl")),
    ("allocations.jl", include_str!("../driver/allocations.jl")),
    ("crash.gdb", include_str!("../driver/crash.gdb")),
];
