-- What each step took when it last ran, under any compiler.
CREATE TABLE costs (
    step TEXT PRIMARY KEY,
    seconds REAL NOT NULL,
    memory INTEGER,
    imported INTEGER NOT NULL
) WITHOUT ROWID;

-- A series is the runs of one configuration, or all the imported runs.
CREATE TABLE series (
    series TEXT PRIMARY KEY,
    last_started TEXT
) WITHOUT ROWID;

-- What a report shows of a package's earlier runs on one variant: a `Track`.
CREATE TABLE tracks (
    series TEXT NOT NULL,
    variant TEXT NOT NULL,
    package TEXT NOT NULL,
    recent TEXT NOT NULL,
    runs INTEGER NOT NULL,
    flaky INTEGER NOT NULL,
    failing_since TEXT,
    failing_since_version TEXT,
    failing_since_commit TEXT,
    PRIMARY KEY (series, variant, package)
) WITHOUT ROWID;

-- What runs are ordered by: a `PackageRecord`.
CREATE TABLE packages (
    series TEXT NOT NULL,
    package TEXT NOT NULL,
    failures_in_a_row INTEGER NOT NULL,
    may_be_a_cause INTEGER NOT NULL,
    causes REAL NOT NULL,
    new_failures REAL NOT NULL,
    releases REAL NOT NULL,
    times_left_out INTEGER NOT NULL,
    suspected INTEGER NOT NULL,
    tested TEXT,
    tested_version TEXT,
    tested_commit TEXT,
    version TEXT,
    state TEXT,
    failure TEXT,
    baseline TEXT,
    variant TEXT,
    PRIMARY KEY (series, package)
) WITHOUT ROWID;
