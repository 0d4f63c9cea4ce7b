use super::*;
use crate::config::{RegistrySource, Written};
use crate::ecosystem::julia::release::Origin;
use crate::ecosystem::julia::version;
use crate::host::Host;

fn uuid(name: &str) -> Uuid {
    Uuid::from_slice(&blake3::hash(name.as_bytes()).as_bytes()[..16]).unwrap()
}

/// Each row is `Name version`, followed by `Dependency=range`, or `Dependency?range` for a weak one.
fn write_registry(folder: &std::path::Path, rows: &[&str]) {
    let mut files: BTreeMap<String, String> = BTreeMap::new();
    let mut names = BTreeMap::new();
    for row in rows {
        let [name, version, needs @ ..] = &Vec::from_iter(row.split(' '))[..] else { panic!("{row}") };
        names.insert(*name, format!("{} = {{ name = \"{name}\", path = \"{name}\" }}\n", uuid(name)));
        let mut add = |file: &str, line: String| *files.entry(format!("{name}/{file}.toml")).or_default() += &line;
        add("Versions", format!("\"{version}\".git-tree-sha1 = \"{}\"\n", "0".repeat(40)));
        for need in needs {
            let (weak, (other, range)) =
                (if need.contains('?') { "Weak" } else { "" }, need.split_once(['=', '?']).unwrap());
            add(&format!("{weak}Deps"), format!("\"{version}\".{other} = \"{}\"\n", uuid(other)));
            add(&format!("{weak}Compat"), format!("\"{version}\".{other} = \"{range}\"\n"));
        }
    }
    let index =
        format!("name = \"Test\"\nuuid = \"{}\"\n[packages]\n{}", uuid("Test"), String::from_iter(names.into_values()));
    for (file, text) in files.into_iter().chain([("Registry.toml".to_owned(), index)]) {
        std::fs::create_dir_all(folder.join(&file).parent().unwrap()).unwrap();
        std::fs::write(folder.join(file), text).unwrap();
    }
}

/// Gives `then` a request for each Julia, which ships `Dates` and `Statistics` in its own version.
fn ask<T>(rows: &[&str], wanted: &[&str], julias: &[&str], then: impl FnOnce(Resolver<'_>, &[Request<'_>]) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    write_registry(folder.path(), rows);
    let (host, source) = (
        Host::silent(&folder.path().join("store")),
        [Written::nowhere(RegistrySource::Folder(folder.path().to_owned()))],
    );
    let stdlibs = |julia: &&str| {
        let version = julia.parse().unwrap();
        let shipped = |name: &str| Release {
            uuid: uuid(name),
            name: name.into(),
            version,
            label: None,
            origin: Origin::Stdlib(name.into()),
            julia: version::any(),
            dependencies: Vec::new(),
        };
        Stdlibs::of(version, ["Dates", "Statistics"].map(shipped))
    };
    let stdlibs: Vec<_> = julias.iter().map(stdlibs).collect();
    let wanted: Vec<_> = wanted.iter().map(|name| Dependency::on(name, uuid(name), version::any())).collect();
    let none = Overrides::new();
    let predecessors = HashMap::new();
    let requests: Vec<_> = stdlibs
        .iter()
        .map(|stdlibs| Request {
            stdlibs,
            wanted: &wanted,
            helpers: Overrides::new(),
            replacements: &none,
            predecessors: &predecessors,
            earlier: None,
        })
        .collect();
    then(Resolver { registry: &LazyRegistry::new(&host, &source), locals: &Overrides::new() }, &requests)
}

fn words(resolution: Resolution) -> String {
    match resolution {
        Ok(solution) => {
            let sorted: std::collections::BTreeSet<_> =
                solution.values().map(|release| format!("{} {}", release.name, release.version)).collect();
            Vec::from_iter(sorted).join(", ")
        }
        Err(failure) => failure.signature,
    }
}

fn resolve(rows: &[&str], wanted: &[&str], julias: &[&str]) -> Vec<String> {
    ask(rows, wanted, julias, |resolver, requests| resolver.resolve(requests).unwrap().into_iter().map(words).collect())
}

#[test]
fn a_guess_is_what_the_search_finds() {
    let (mut chance, mut guessed) = (fastrand::Rng::with_seed(1), [0, 0]);
    for _ in 0..60 {
        let names = ["A", "B", "C", "D", "Statistics"];
        let mut rows = Vec::new();
        for (place, version) in (0..names.len()).flat_map(|place| [(place, "1.11.5"), (place, "2.0.0")]) {
            let need = |other| {
                let form = chance.choice(["=1", "=2", "=1-2", "=1-2", "?1", "?2", "", "", "", ""]).unwrap();
                (!form.is_empty()).then(|| format!(" {other}{form}"))
            };
            let needs: String = names[place + 1..].iter().filter_map(need).collect();
            rows.push(format!("{} {version}{needs}", names[place]));
        }
        let rows = Vec::from_iter(rows.iter().map(String::as_str));
        ask(&rows, &["A", "C"], &["1.6.0", "1.10.0", "1.11.0"], |resolver, requests| {
            let mut earlier = None;
            for request in requests {
                let search = Search { resolver, request, others: &[], preferred: [earlier.as_ref(), None] };
                let (guess, found) = (search.guess().unwrap(), search.run().unwrap());
                guessed[usize::from(guess.is_some())] += 1;
                if let Some(guess) = guess {
                    assert_eq!(words(Ok(guess)), words(found.clone()), "{rows:?}");
                }
                earlier = found.ok();
            }
        });
    }
    assert!(guessed.iter().all(|&count| count > 20), "{guessed:?}");
}

#[test]
fn the_newest_versions_that_fit_together_are_chosen() {
    let rows = ["A 1.0.0 C=1", "A 2.0.0 C=2", "B 1.0.0 C=1", "C 1.0.0", "C 1.5.0", "C 2.0.0"];
    assert_eq!(resolve(&rows, &["A"], &["1.10.0"]), ["A 2.0.0, C 2.0.0"]);
    assert_eq!(resolve(&rows, &["A", "B"], &["1.10.0"]), ["A 1.0.0, B 1.0.0, C 1.5.0"]);
}

#[test]
fn a_weak_dependency_is_bounded_but_not_installed() {
    let rows = ["A 1.0.0 W?1", "Both 1.0.0 W=1 W?1", "W 1.0.0", "W 2.0.0"];
    assert_eq!(resolve(&rows, &["A"], &["1.10.0"]), ["A 1.0.0"]);
    assert_eq!(resolve(&rows, &["A", "W"], &["1.10.0"]), ["A 1.0.0, W 1.0.0"]);
    assert_eq!(resolve(&rows, &["A", "W"], &["1.6.0"]), ["A 1.0.0, W 2.0.0"]);
    assert_eq!(resolve(&rows, &["Both"], &["1.6.0", "1.10.0"]), ["Both 1.0.0, W 1.0.0", "Both 1.0.0"]);
}

#[test]
fn a_newer_baseline_holds_back_to_what_an_older_candidate_can_use() {
    let rows = ["A 1.0.0 Dates=1", "A 1.1.0 Dates=1.11-1", "A 1.2.0 julia=1.12"];
    assert_eq!(resolve(&rows, &["A"], &["1.12.0"]), ["A 1.2.0"]);
    assert_eq!(resolve(&rows, &["A"], &["1.12.0", "1.10.0"]), ["A 1.0.0, Dates 1.12.0", "A 1.0.0, Dates 1.10.0"]);
}

#[test]
fn only_an_upgradable_standard_library_can_come_from_the_registry() {
    let rows = ["A 1.0.0 Statistics=2", "B 1.0.0 Dates=2", "Statistics 2.0.0", "Dates 2.0.0"];
    assert_eq!(
        resolve(&rows, &["A"], &["1.11.0", "1.10.0"]),
        ["A 1.0.0, Statistics 2.0.0", "no version of Statistics fits"]
    );
    assert_eq!(resolve(&rows, &["B"], &["1.11.0"]), ["no version of Dates fits"]);
    let rows = ["A 1.0.0 Statistics=1", "Statistics 1.11.5"];
    assert_eq!(resolve(&rows, &["A"], &["1.11.0"]), ["A 1.0.0, Statistics 1.11.5"]);
    assert_eq!(resolve(&rows, &["Statistics"], &["1.11.0"]), ["Statistics 1.11.0"]);
}

#[test]
fn from_julia_1_13_on_a_bound_on_a_fixed_standard_library_is_ignored() {
    let rows = ["A 1.0.0 Dates=1", "A 1.1.0 Dates=1.11-1.12"];
    assert_eq!(resolve(&rows, &["A"], &["1.12.0", "1.13.0"]), ["A 1.1.0, Dates 1.12.0", "A 1.1.0, Dates 1.13.0"]);
}

#[test]
fn what_was_asked_for_is_not_held_back_for_an_indirect_dependency() {
    for (direct, indirect) in [("X", "Y"), ("Y", "X")] {
        let rows = [
            format!("A 1.0.0 {indirect}=1-2"),
            format!("{direct} 1.0.0"),
            format!("{direct} 2.0.0 {indirect}=1"),
            format!("{indirect} 1.0.0"),
            format!("{indirect} 2.0.0"),
        ];
        let solution = resolve(&rows.each_ref().map(String::as_str), &["A", direct], &["1.10.0"]);
        assert!(solution[0].contains(&format!("{direct} 2.0.0")), "{solution:?}");
    }
}

#[test]
fn packages_that_fail_over_one_dependency_have_one_signature() {
    let rows = ["A 1.0.0 Middle=1", "B 1.0.0 Old=1", "Middle 1.0.0 Old=1", "Old 1.0.0 julia=1.0-1.10"];
    for name in ["A", "B"] {
        assert_eq!(resolve(&rows, &[name], &["1.12.0"]), ["no version of Old fits"]);
    }
}
