set positional-arguments

# List the recipes
default:
    @just --list

# Find a real allocation regression; exit code 1 is the point
quickstart:
    cargo run --profile quick -- run --config configs/quickstart.toml

# Run the tests, on real containers and real compilers
test *arguments:
    cargo test --locked "$@"

# Lint everything and run the tests
ci:
    .ci/run

# Compare pkgeval with plain Pkg, a shared depot and the floor
bench *arguments:
    cargo build --release
    python3 bench/compare.py "$@"

# Compare pkgeval with Crater's strategy on 100 crates, and profile it
bench-crates *arguments:
    cargo build --release
    python3 bench/crates.py "$@"

# Measure the harness itself on 1,200 and 12,000 packages
bench-scale *arguments:
    python3 bench/scale.py "$@"

# Measure `plan` on a generated database dump of 200,000 crates
bench-crate-list *arguments:
    cargo build --release
    python3 bench/crate_list.py "$@"

# Play PkgEval's daily runs under a budget, and count the causes that are found; try --help
bench-replay *arguments:
    cargo bench --bench replay -- "$@"

# Simulate 12,000 packages on 64 machines that share a remote, with a day of PkgEval's; try --help
bench-cluster *arguments:
    cargo bench --bench cluster -- "$@"

# Serve s3://pkgeval at http://127.0.0.1:8333, to the id `pkgeval-id` with the key `pkgeval-secret`; needs micromamba
s3:
    AWS_ACCESS_KEY_ID=pkgeval-id AWS_SECRET_ACCESS_KEY=pkgeval-secret harness/tests/s3.sh target/s3 8333

# Run 2,000 steps in real containers, and check that nothing grows or is left behind
soak *arguments:
    cargo build --release
    python3 bench/soak.py "$@"

# Count false and missed changes in time; --busy keeps another core busy
bench-timing *arguments:
    cargo build --release
    python3 bench/timing.py "$@"

# Render 12,000 packages in every format, and use the HTML in Debian's chromium
bench-reports *arguments:
    cargo build --release
    python3 -m venv target/tools
    target/tools/bin/pip install --quiet --requirement bench/requirements.txt
    target/tools/bin/python bench/reports.py "$@"

# Run four shards on a two-node Slurm on this machine, and kill one; needs root
slurm *arguments:
    cargo build --release
    python3 bench/slurm.py "$@"

# Classify a folder of logs, and compare with its labels.tsv if it has one
explain-logs folder:
    cargo build --release
    python3 bench/explain_logs.py "$1"

# Fuzz the log classifiers with mutated copies of a folder's logs; the debug build checks for overflows
fuzz-logs folder *arguments:
    cargo build
    nice -n 19 python3 bench/fuzz_logs.py "$@"

# Test Julia packages with plain Pkg and with pkgeval, and print where they differ
against-pkg *arguments:
    cargo build --release
    python3 bench/against_pkg.py "$@"

# Test crates with plain cargo and with pkgeval, and print where they differ
against-cargo *arguments:
    cargo build --release
    python3 bench/against_cargo.py "$@"

# Evaluate a compiler against itself ten times; any regression is a false one
self-comparison:
    cargo build --release
    for round in $(seq 10); do target/release/pkgeval run --config bench/self-comparison.toml --out target/self-comparison --fresh || exit; done
