# The drivers' only way to speak to the harness. The log belongs to the package.

# Read at once, since the code under test may change the environment.
const REPORT = ENV["PKGEVAL_REPORT"]

function report(name::String, value::String = "true")::Nothing
    file = open(REPORT, "a")
    write(file, string(name, "=", value, "\n"))
    close(file)
    return nothing
end
