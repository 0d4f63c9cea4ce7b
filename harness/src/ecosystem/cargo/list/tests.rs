use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::config::{RegistrySource, Written};
use crate::fault::Fault;
use crate::host::{Host, git};

/// `mid` uses `low`, and `top` uses `mid`. `old` no longer uses `low`, and `gone` is yanked.
const DUMP: [(&str, &str); 3] = [
    (
        "data/crates.csv",
        "description,id,name,readme\n\
         ,1,low,\"Two\nlines, \"\"quoted\"\"\"\n,2,mid,\n,3,top,\n,4,Maybe,\n,5,tester,\n,6,old,\n,7,gone,\n,8,a,\n",
    ),
    (
        "data/versions.csv",
        "crate_id,features,id,num,yanked\n\
         1,{},11,1.10.0,f\n1,{},12,1.9.0,f\n1,{},13,2.0.0-rc.1,f\n1,{},14,1.11.0,t\n1,{},15,0.0.1-001,f\n\
         2,{},21,1.0.0,f\n3,{},31,1.0.0,f\n4,{},41,1.0.0,f\n5,{},51,1.0.0,f\n6,{},61,1.0.0,f\n6,{},62,2.0.0,f\n\
         7,{},71,1.0.0,t\n8,{},81,0.1.0-alpha,f\n",
    ),
    (
        "data/dependencies.csv",
        "crate_id,explicit_name,id,kind,optional,req,version_id\n\
         1,renamed,1,1,f,^1,21\n2,,2,0,f,^1,31\n1,,3,0,t,^1,41\n1,,4,2,f,^1,51\n1,,5,0,f,^1,61\n1,,6,0,f,^1,71\n\
         5,,7,0,f,^1,81\n",
    ),
];

/// The same registry as [`DUMP`].
const INDEX: [(&str, &str); 10] = [
    ("config.json", "{}"),
    (".github/workflows/ci.yml", "on: push"),
    (
        "3/l/low",
        r#"{"name":"low","vers":"1.10.0","deps":[],"yanked":false}
           {"name":"low","vers":"1.9.0","deps":[],"yanked":false}
           {"name":"low","vers":"2.0.0-rc.1","deps":[],"yanked":false}
           {"name":"low","vers":"1.11.0","deps":[],"yanked":true}
           {"name":"low","vers":"1.12.0","deps":[],"yanked":false,"v":3}
        "#,
    ),
    ("3/m/mid", r#"{"name":"mid","vers":"1.0.0","deps":[{"name":"renamed","package":"low","kind":"build"}]}"#),
    ("3/t/top", r#"{"name":"top","vers":"1.0.0","deps":[{"name":"mid","kind":null},{"name":"old","registry":"x"}]}"#),
    ("ma/yb/maybe", r#"{"name":"Maybe","vers":"1.0.0","deps":[{"name":"low","optional":true}]}"#),
    ("te/st/tester", r#"{"name":"tester","vers":"1.0.0","deps":[{"name":"low","kind":"dev"}]}"#),
    (
        "3/o/old",
        "{\"name\":\"old\",\"vers\":\"1.0.0\",\"deps\":[{\"name\":\"low\"}]}\r\n{\"name\":\"old\",\"vers\":\"2.0.0\",\"deps\":[]}",
    ),
    ("go/ne/gone", r#"{"name":"gone","vers":"1.0.0","deps":[{"name":"low"}],"yanked":true}"#),
    ("1/a", r#"{"name":"a","vers":"0.1.0-alpha","deps":[{"name":"tester"}]}"#),
];

fn pack(files: &[(&str, &str)]) -> Vec<u8> {
    let mut packer = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        packer.append_data(&mut header, format!("2026-01-01-020000/{name}"), text.as_bytes()).unwrap();
    }
    packer.into_inner().unwrap()
}

fn unpack(files: &[(&str, &str)], folder: &Path) {
    for (name, text) in files {
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), text).unwrap();
    }
}

fn no_default() -> Result<String, Fault> {
    panic!("a list that is given takes the place of cargo's index")
}

fn read(source: RegistrySource) -> Result<CrateList, String> {
    let store = tempfile::tempdir().unwrap();
    obtain(&Host::silent(store.path()), &Written::nowhere(source), no_default).map_err(|fault| fault.describe())
}

fn read_packed(bytes: &[u8]) -> Result<CrateList, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(RegistrySource::Tarball(file.path().to_owned()))
}

fn names(crates: Vec<&Listed>) -> Vec<&str> {
    crates.into_iter().map(|listed| listed.name.as_str()).collect()
}

#[test]
fn a_dump_and_an_index_give_the_same_list_in_every_form() {
    let list = read_packed(&pack(&DUMP)).unwrap();
    let versions = Vec::from_iter(list.all().iter().map(|one| format!("{} {}", one.name, one.version)));
    let expected =
        ["Maybe 1.0.0", "a 0.1.0-alpha", "low 1.10.0", "mid 1.0.0", "old 2.0.0", "tester 1.0.0", "top 1.0.0"];
    assert_eq!(versions, expected);

    assert_eq!(read_packed(&pack(&[DUMP[2], DUMP[1], DUMP[0]])).as_ref(), Ok(&list));
    assert_eq!(read_packed(&pack(&INDEX)).as_ref(), Ok(&list));
    for files in [&DUMP[..], &INDEX] {
        let folder = tempfile::tempdir().unwrap();
        unpack(files, folder.path());
        assert_eq!(read(RegistrySource::Folder(folder.path().to_owned())).as_ref(), Ok(&list));
        for action in [&["init"][..], &["add", "."], &["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-ma"]] {
            assert!(git::command(folder.path()).args(action).output().unwrap().status.success());
        }
        assert_eq!(read(RegistrySource::Git(format!("file://{}", folder.path().display()))).as_ref(), Ok(&list));
    }
}

#[test]
fn the_top_crates_are_those_that_the_most_others_require() {
    let list = read_packed(&pack(&DUMP)).unwrap();
    assert_eq!(names(list.top(4)), ["low", "mid", "tester", "Maybe"]);
    assert_eq!(list.top(100).len(), 7);
    let mut closure = list.closures();
    assert_eq!(["top", "Maybe", "absent"].map(&mut closure), [vec!["low", "mid"], vec![], vec![]]);
}

#[test]
fn a_dependency_for_tests_counts_only_for_its_own_crates_tests() {
    let list = read_packed(&pack(&DUMP)).unwrap();
    assert_eq!(names(list.dependents(&["low"], &[], false)), ["Maybe", "mid"]);
    assert_eq!(names(list.dependents(&[], &["low"], false)), ["Maybe", "mid", "top"]);
    assert_eq!(names(list.dependents(&[], &["low"], true)), ["Maybe", "mid", "tester", "top"]);
    assert_eq!(names(list.dependents(&["tester", "absent"], &["mid"], true)), ["a", "top"]);
}

#[test]
fn a_damaged_list_is_refused_with_its_cause() {
    let with_versions = |text| pack(&[DUMP[0], ("data/versions.csv", text), DUMP[2]]);
    let whole = pack(&DUMP);
    let last_row = memchr::memmem::find(&whole, b"5,,7,").unwrap();
    for (bytes, cause) in [
        (b"<html>".to_vec(), "it is not a tarball"),
        (pack(&[("README", "")]), "neither a database dump nor an index"),
        (pack(&DUMP[..2]), "it has no data/dependencies.csv"),
        (with_versions("id,num,yanked\n"), "in data/versions.csv, there is no column `crate_id`"),
        (with_versions("crate_id,id,num,yanked\n1,1,1.0.0,no\n"), "line 2: `no` is neither `t` nor `f`"),
        (with_versions("crate_id,id,num,yanked\n99,1,1.0.0,f\n"), "no crate has the id 99"),
        (whole[..last_row].to_vec(), "it ends within"),
        (pack(&[("3/l/low", "{\"name\"")]), "3/l/low, EOF while parsing"),
    ] {
        let said = read_packed(&bytes).unwrap_err();
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_url_is_downloaded_again_only_when_its_tag_changes() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let source = Written::nowhere(RegistrySource::TarballUrl(format!("http://{}/dump.tar.gz", server.server_addr())));
    let (tag, downloads) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (served_tag, counted) = (Arc::clone(&tag), Arc::clone(&downloads));
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            counted.fetch_add(usize::from(*request.method() == tiny_http::Method::Get), Ordering::SeqCst);
            let header: tiny_http::Header = format!("ETag: \"{}\"", served_tag.load(Ordering::SeqCst)).parse().unwrap();
            request.respond(tiny_http::Response::from_data(pack(&DUMP)).with_header(header)).unwrap();
        }
    });
    let store = tempfile::tempdir().unwrap();
    let host = Host::silent(store.path());
    let after_reading = |state| {
        tag.store(state, Ordering::SeqCst);
        (obtain(&host, &source, no_default).unwrap().all().len(), downloads.load(Ordering::SeqCst))
    };
    assert_eq!([0, 0, 1].map(after_reading), [(7, 1), (7, 1), (7, 2)]);
}
