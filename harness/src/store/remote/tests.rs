//! Two stores and a real folder between them.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fs_err as fs;
use walkdir::WalkDir;

use super::*;
use crate::host::Host;
use crate::model::PackageRecord;
use crate::store::{Entry, EntryKind};

struct Shared(tempfile::TempDir);

impl Shared {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn address(&self) -> Address {
        Address::Folder(self.0.path().join("remote"))
    }

    fn without_remote(&self, store: &str) -> Host {
        Host::silent(&self.0.path().join(store))
    }

    fn machine(&self, store: &str) -> Host {
        let host = self.without_remote(store);
        self.address().make_folder();
        host.connect_remote(&self.address(), true, None);
        host
    }

    fn objects(&self, folder: &str) -> Vec<PathBuf> {
        let all = WalkDir::new(self.0.path().join("remote/v1").join(folder)).into_iter().flatten();
        all.filter(|file| file.file_type().is_file()).map(|file| file.into_path()).collect()
    }

    /// As if that much time had passed.
    fn age(&self, time: Duration) {
        for object in self.objects("") {
            let modified = fs::metadata(&object).unwrap().modified().unwrap();
            fs::File::open(object).unwrap().file().set_modified(modified - time).unwrap();
        }
    }
}

fn name(text: &str) -> EntryName {
    EntryName::new(EntryKind::Toolchains, Key::of(text).finish())
}

fn make(host: &Host, name: EntryName, content: &[u8], is_private: bool) -> Entry<()> {
    let mut draft = host.store.draft().unwrap();
    draft.is_private = is_private;
    fs::create_dir(draft.data()).unwrap();
    fs::write(draft.data().join("file"), content).unwrap();
    host.store.publish(name.kind, name.key, draft, ()).unwrap()
}

fn find(host: &Host, name: EntryName) -> Option<Entry<()>> {
    host.store.find_shared(name.kind, name.key).unwrap()
}

#[test]
fn an_entry_arrives_with_its_id_its_links_its_modes_and_its_times_to_the_nanosecond() {
    let (shared, name) = (Shared::new(), name("a"));
    let first = shared.machine("first");
    let draft = first.store.draft().unwrap();
    let deep = draft.data().join("é ".repeat(50)).join("empty");
    fs::create_dir_all(&deep).unwrap();
    fs::os::unix::fs::symlink("/nowhere", draft.data().join("link")).unwrap();
    // It takes several parts.
    let mut noise = vec![0; 9 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let program = draft.data().join("program");
    fs::write(&program, &noise).unwrap();
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    fs::File::open(&program).unwrap().file().set_modified(SystemTime::UNIX_EPOCH + Duration::new(7, 123)).unwrap();
    fs::write(draft.log(), b"line\n\xff").unwrap();
    let made = first.store.publish(name.kind, name.key, draft, ()).unwrap();
    first.store.share(name, &made, Sharing::IfFirst);
    first.store.disconnect();

    let second = shared.machine("second");
    let fetched = find(&second, name).unwrap();
    let describe = |data: &Path| {
        Vec::from_iter(WalkDir::new(data).sort_by_file_name().into_iter().map(Result::unwrap).map(|file| {
            let (path, metadata) = (file.path().strip_prefix(data).unwrap().to_owned(), file.metadata().unwrap());
            (path, metadata.mode(), metadata.modified().unwrap(), fs::read_link(file.path()).ok())
        }))
    };
    assert_eq!((fetched.id, describe(&fetched.data())), (made.id, describe(&made.data())));
    assert!(fs::read(fetched.data().join("program")).unwrap() == noise);
    assert_eq!(fs::read(fetched.log()).unwrap(), b"line\n\xff");
    assert_eq!(fs::metadata(shared.0.path().join("remote")).unwrap().mode() & 0o777, 0o700);
}

#[test]
fn of_two_that_make_one_entry_the_first_wins_and_the_other_goes_on_with_that() {
    let (shared, name) = (Shared::new(), name("a"));
    let (first, second) = (shared.machine("first"), shared.machine("second"));
    let (winner, loser) = (make(&first, name, b"first", false), make(&second, name, b"second", false));
    let winner = first.store.share_or_adopt(name, winner, |()| true).unwrap();
    let adopted = second.store.share_or_adopt(name, loser, |()| true).unwrap();
    assert_eq!((adopted.id, find(&second, name).unwrap().id), (winner.id, winner.id));
    assert_eq!(fs::read(adopted.data().join("file")).unwrap(), b"first");
}

#[test]
fn an_older_entry_is_uploaded_when_it_is_used_unless_it_is_private_or_from_a_pull_requests_run() {
    let shared = Shared::new();
    make(&shared.without_remote("first"), name("trusted"), b"", false);
    let pull_request = shared.without_remote("first");
    pull_request.store.keep_entries_local();
    make(&pull_request, name("under review"), b"", false);
    let first = shared.machine("first");
    make(&first, name("private"), b"", true);
    let names = ["trusted", "under review", "private"].map(name);
    assert!(names.iter().all(|&name| find(&first, name).is_some()));
    first.store.disconnect();
    let second = shared.machine("second");
    assert_eq!(names.map(|name| find(&second, name).is_some()), [true, false, false]);
}

#[test]
fn a_remote_that_has_been_emptied_gets_its_entries_again() {
    let (shared, name) = (Shared::new(), EntryName { kind: EntryKind::Steps, ..name("a") });
    make(&shared.without_remote("first"), name, b"", false);
    for other in ["second", "third"] {
        let first = shared.machine("first");
        find(&first, name).unwrap();
        first.store.disconnect();
        assert!(find(&shared.machine(other), name).is_some());
        fs::remove_dir_all(shared.0.path().join("remote")).unwrap();
    }
}

#[test]
fn a_claim_holds_until_it_is_dropped_or_its_holder_has_been_silent() {
    let (shared, name) = (Shared::new(), name("a"));
    let [first, second] = ["first", "second"].map(|store| shared.machine(store));
    let [first, second] = [&first, &second].map(|host| host.store.remote().unwrap());
    let claim = first.claim(name).ok().unwrap();
    assert!(claim.is_some() && second.claim(name).is_err());
    shared.age(2 * claims::LIFETIME);
    assert_eq!(second.claim_state(name), ClaimState::Lapsed);
    assert!(second.claim(name).is_ok_and(|claim| claim.is_some()));
    assert_eq!(first.claim_state(name), ClaimState::Free);
}

#[test]
fn gc_removes_what_was_used_longest_ago_and_spares_the_history_and_what_a_running_process_has_made() {
    let (shared, series) = (Shared::new(), Key::random());
    let upload = |host: &Host, text: &str| {
        let mut noise = vec![0; 10_000];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        host.store.share_now(name(text), &make(host, name(text), &noise, false), Sharing::IfFirst)
    };
    for text in ["oldest, but in use", "unused", "newer"] {
        let host = shared.machine(text);
        upload(&host, text);
        host.store.update_series(series, |series| series.last = Some("today".into())).unwrap();
        host.store.disconnect();
        shared.age(Duration::from_hours(1));
    }
    let user = shared.machine("user");
    find(&user, name("oldest, but in use")).unwrap();
    user.store.disconnect();
    shared.age(Duration::from_hours(1));
    let running = shared.machine("running");
    upload(&running, "of a running process");

    let is_there = |text| shared.objects("entries").iter().any(|path| path.ends_with(name(text).path()));
    let collect = |size, dry_run| collect_remote(&shared.address(), size, dry_run).unwrap();
    let before = shared.objects("");
    assert_eq!((collect(35_000, true).removed, shared.objects("")), (1, before));
    assert_eq!(collect(35_000, false).removed, 1);
    assert_eq!(["oldest, but in use", "unused", "newer"].map(is_there), [true, false, true]);
    let all = collect(0, false);
    assert_eq!((all.removed, all.in_use, is_there("of a running process")), (2, 1, true));
    assert_eq!(
        shared.machine("new").store.update_series(series, |series| series.last.clone()).unwrap().unwrap(),
        "today"
    );
}

#[test]
fn a_run_that_the_remote_has_missed_is_added_to_its_history_later() {
    let (shared, key) = (Shared::new(), Key::random());
    let suspect = |host: &Host, package: &str| {
        let record = PackageRecord { is_suspected: true, times_left_out: 1, ..PackageRecord::default() };
        host.store.update_series(key, |series| series.packages.insert(package.to_owned(), record)).unwrap();
    };
    suspect(&shared.machine("first"), "A");
    shared
        .machine("first")
        .store
        .update_series(key, |series| series.packages.insert("B".into(), PackageRecord::default()))
        .unwrap();
    suspect(&shared.without_remote("second"), "B");
    suspect(&shared.machine("second"), "C");
    let mut suspects = Vec::new();
    shared
        .machine("third")
        .store
        .each_package_record(|_, name, record| {
            suspects.extend((record.is_suspected && record.times_left_out == 1).then_some(name))
        })
        .unwrap();
    assert_eq!(suspects, ["A", "B", "C"]);
}
