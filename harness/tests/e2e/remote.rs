//! Machines that share a remote, each with a store of its own.

use std::fs::File;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Call, Package, Project, S3, S3_SECRET, good_and_broken, has, nonce, wait_until};

const REMOTE: &str = "[store]\nremote = \"s3://pkgeval/nightly\"\n";
const PATIENCE: Duration = Duration::from_mins(10);

fn steps_run(project: &Project) -> u64 {
    project.results().0["steps"]["ran"].as_u64().unwrap()
}

/// The server may be slow on a busy machine.
fn warnings_of_faults(said: &str) -> impl Iterator<Item = &str> {
    said.lines().filter(|line| line.contains("warning") && !line.contains("is slow: "))
}

#[test]
fn a_second_machine_repeats_a_run_without_a_step_and_julia_loads_what_the_first_has_compiled() {
    let (s3, mut project) = (S3::start(), Project::new().with_own_store());
    s3.serve(&mut project);
    let built = Package::new("Built", "1.0.0").file("deps/build.jl", "write(\"made.jl\", \"const MADE = 1\")");
    let packages = project.add_packages(&[
        built.source(&format!("include(\"../deps/made.jl\") # {}", nonce())),
        Package::with_tests("Top", "foreach(println, ENV); @test !BROKEN").uses("Built", "1"),
    ]);
    project.configure(good_and_broken() + &packages + "[run]\nconfirm = 2\n[limits]\nnetwork = true\n" + REMOTE);
    has(
        &project.call(&["doctor", "--config", "pkgeval.toml"]).exits(0).stdout,
        &["nightly can be read and written to"],
    );
    let first = project.run(&[], 1).essence();
    assert!(steps_run(&project) > 0);
    let log = project.log(project.results().row("Top", "broken"));
    assert!(log.contains("\"BROKEN\" => ") && !log.contains("AWS_") && !log.contains(S3_SECRET), "{log}");

    project.store = project.path("second");
    let call = project.call(&["run", "--out", "out"]).exits(1);
    let gets_compiler = ["Installing", "Looking up", "Inspecting"].iter().any(|word| call.stderr.contains(word));
    assert!(!gets_compiler && warnings_of_faults(&call.stderr).count() == 0, "{}", call.stderr);
    assert_eq!((project.results().essence(), steps_run(&project)), (first, 0));
    let results = project.results();
    assert!(
        results.0["previous"].is_string() && results.row("Top", "good")["measures"]["precompile_seconds"].is_number(),
        "{:#}",
        results.row("Top", "good")
    );
    project.call(&["shell", "out", "Top", "--variant", "good", "--", "pkgeval-step"]).exits(0);

    project.edit("Top/test/runtests.jl", "!BROKEN", "true");
    let objects = s3.objects("nightly/");
    project.env.push(("GITHUB_EVENT_NAME", "pull_request".to_owned()));
    assert_eq!(project.run(&[], 0).0["steps"]["precompile_misses"], 0);
    assert_eq!(
        (steps_run(&project), s3.objects("nightly/")),
        (4, objects),
        "only Top is compiled and tested, and nothing is written"
    );
}

/// Twelve packages that need one library, of which two trip an assertion, with a compiler that is built from git.
fn many_packages(s3: &S3) -> Project {
    let (mut project, _) = Project::with_checkout();
    s3.serve(&mut project);
    let names = (0..9).map(|number| format!("Calm{number}")).chain(["TripsLlvm", "TripsRuntime"].map(String::from));
    let packages = names.map(|name| Package::new(&name, "1.0.0").uses("Library", "1"));
    let packages = project.add_packages(&Vec::from_iter(packages.chain([Package::new("Library", "1.0.0")])));
    let variant = |name: &str| format!("[[variant]]\nname = \"{name}\"\ngit = \"julia\"\nrev = \"main\"\n");
    let variants = variant("release") + &variant("assertions") + "assertions = [\"llvm\", \"runtime\"]\n";
    project.configure(variants + &packages + "[run]\nconfirm = 2\ndebugger = false\n" + REMOTE);
    project
}

struct Shard {
    process: Child,
    log: std::path::PathBuf,
}

impl Shard {
    fn start(project: &Project, plan: &str, index: usize) -> Self {
        let (name, part) = (format!("{plan}-{index}"), format!("{index}/4"));
        let log = project.path(&format!("{name}.log"));
        let mut command = project.command(&["run", "--plan", plan, "--shard", &part, "--jobs", "1", "--out", &name]);
        let output = File::create(&log).unwrap();
        command
            .env("PKGEVAL_STORE", project.path(&format!("store{index}")))
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Self { process: command.spawn().unwrap(), log }
    }

    fn said(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    fn has_ended(&mut self) -> bool {
        self.process
            .try_wait()
            .unwrap()
            .inspect(|status| assert!(matches!(status.code(), Some(0 | 1)), "{}", self.said()))
            .is_some()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// With a variable that no stored step has had.
fn start_shards(project: &Project, plan: &str) -> Vec<Shard> {
    project.edit("pkgeval.toml", "name = \"assertions\"", &format!("name = \"assertions\"\nenv.{plan} = \"1\""));
    project.call(&["plan", "--save", plan, "--shards", "4"]).exits(0);
    (1..=4).map(|index| Shard::start(project, plan, index)).collect()
}

fn merge(project: &Project, plan: &str) -> Call {
    let shards = [1, 2, 3, 4].map(|index| format!("{plan}-{index}"));
    project
        .call(
            &[&["merge", "--config", "pkgeval.toml", "--out", "out"], &shards.each_ref().map(String::as_str)[..]]
                .concat(),
        )
        .exits(1)
}

#[test]
fn four_shards_build_nothing_twice_and_outlast_a_death_a_slow_one_damage_and_the_servers_end() {
    let mut s3 = S3::start();
    let mut project = many_packages(&s3);
    let mut shards = start_shards(&project, "together");
    wait_until(PATIENCE, || shards.iter_mut().all(Shard::has_ended));
    let said = String::from_iter(shards.iter().map(Shard::said));
    assert!(said.matches("Building the compiler").count() == 2 && warnings_of_faults(&said).count() == 0, "{said}");
    merge(&project, "together");
    let (merged, steps) = (project.results().essence(), steps_run(&project));
    project.env.push(("PKGEVAL_REMOTE_MODE", "off".to_owned()));
    let single = project.run(&[], 1).essence();
    assert_eq!(merged, single);
    assert!(steps as f64 <= 1.1 * steps_run(&project) as f64, "{steps} against {}", steps_run(&project));
    project.env.pop();

    let mut shards = start_shards(&project, "with_a_death");
    let has_run_a_step = |shard: &Shard| shard.said().contains(": pass in");
    let mut dead = None;
    wait_until(PATIENCE, || {
        if dead.is_none()
            && let Some(place) = shards[1..].iter().position(has_run_a_step)
        {
            dead = Some(shards.remove(place + 1));
            dead.as_ref().unwrap().signal(Signal::KILL);
        }
        // The first runs for a tenth of the time.
        if !shards[0].has_ended() {
            shards[0].signal(Signal::STOP);
            std::thread::sleep(Duration::from_millis(900));
            shards[0].signal(Signal::CONT);
        }
        shards.iter_mut().all(Shard::has_ended)
    });
    merge(&project, "with_a_death").says(&["the others have evaluated all packages"]);
    assert_eq!(project.results().essence(), single);

    project.store = project.path("damaged");
    let entries = s3.objects("nightly/v1/entries/steps/");
    entries.iter().step_by(5).for_each(|(object, _)| s3.overwrite(object));
    let call = project.call(&["run", "--out", "out"]).exits(1).says(&["has a damaged object"]);
    assert!(warnings_of_faults(&call.stderr).count() == 1 && !call.stderr.contains("Building"), "{}", call.stderr);
    assert_eq!(project.results().essence(), single);
    has(
        &project.call(&["gc", "--config", "pkgeval.toml", "--max-remote-size", "0"]).exits(0).stdout,
        &["from s3://pkgeval/nightly"],
    );

    let mut shards = start_shards(&project, "without_a_server");
    wait_until(PATIENCE, || shards.iter().any(has_run_a_step));
    s3.kill();
    wait_until(PATIENCE, || shards.iter_mut().all(Shard::has_ended));
    for said in shards.iter().map(Shard::said) {
        assert_eq!(warnings_of_faults(&said).filter(|line| line.contains("warning: the remote")).count(), 1, "{said}");
    }
    merge(&project, "without_a_server");
    assert_eq!(project.results().essence(), single);
}
