fn main() -> std::process::ExitCode {
    pkgeval::main()
}
