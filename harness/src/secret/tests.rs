use base64::Engine;

use super::*;

fn secrets(values: &[&str]) -> Arc<Secrets> {
    Arc::new(Secrets::default().with(values.iter().map(ToString::to_string)))
}

#[test]
fn a_name_tells_a_secret() {
    for name in ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "db-pass", "apiKey", "MYSQL_PWD", "GH_PAT"] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in ["PATH", "PWD", "GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "SSH_AUTH_SOCK", "TOKEN_FILE", "BYPASS"] {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn the_credentials_of_any_url_are_masked_and_the_rest_of_it_stays() {
    for (text, masked) in [
        ("Password for 'https://abc@a.invalid': no", "Password for 'https://***@a.invalid': no"),
        ("https://bot:p@ss@a.invalid/r", "https://bot:***@a.invalid/r"),
        ("https://bot:p/ss@a.invalid:bad/r", "https://bot:***@a.invalid:bad/r"),
        (
            "access 'http://a.invalid/r?private_token=abc&page=2'",
            "access 'http://a.invalid/r?private_token=***&page=2'",
        ),
        ("https://a.invalid/r.tar.gz?t=Zm9vYmFy#main", "https://a.invalid/r.tar.gz?t=***#main"),
        ("https://a.invalid/t/xy-12345678/channel", "https://a.invalid/t/***/channel"),
    ] {
        assert_eq!(mask(text), masked);
    }
    for text in [
        "ssh://git@a.invalid/r",
        "http://a.invalid:8080/Example@1.2",
        "https://someone@a.invalid/someone/r",
        "git+https://a.invalid/r?rev=0123456789abcdef",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn an_assignment_is_found_in_any_syntax_and_code_is_left_alone() {
    for text in [
        "export API_TOKEN=s3cr3t-value; make",
        "env = { API_TOKEN = \"s3cr3t-value\", OTHER = \"x\" }",
        "env.API_TOKEN = 's3cr3t-value'",
        "API_TOKEN =\u{a0}\"s3cr3t-value",
        "{\"password\": \"s3cr3t-value\"}",
        "password: s3cr3t-value\n",
        "args = [\"--api-key=s3cr3t-value\"]",
        "curl -H 'Authorization: Bearer s3cr3t-value' x",
        r#"args = ["--cfg", "token=\"s3cr3t-value\""]"#,
    ] {
        assert_eq!(find::in_text(text), ["s3cr3t-value"], "{text}");
    }
    for text in ["token = previous", "token = next1(lexer)", "TOKEN=$OTHER", "features.secrecy_token = [\"serde\"]"] {
        assert_eq!(find::in_text(text), [""; 0], "{text}");
    }
}

#[test]
fn a_file_for_credentials_needs_no_telling_names() {
    let text = "MODE=development\nSTRIPE=live_51Habcdefghij\n";
    assert_eq!(find::in_file(".env", text), ["live_51Habcdefghij"]);
    assert_eq!(find::in_file("Manifest.toml", text), [""; 0]);
}

#[test]
fn a_plain_word_is_a_secret_only_in_a_file_for_credentials() {
    let text = "token = \"function\"";
    assert_eq!([".env", "lexer.js"].map(|name| find::in_file(name, text).len()), [1, 0]);
}

#[test]
fn a_secret_is_masked_however_a_program_spells_it() {
    let set = secrets(&["pa$s\"w/rd1", "first line\nsecond line", "true"]);
    for spelt in ["pa$s\"w/rd1", r#"pa$s\"w/rd1"#, r#"pa\$s\"w/rd1"#, "pa%24s%22w%2Frd1", "second line"] {
        assert_eq!(set.mask(&format!("true <{spelt}>")), "true <***>");
    }
    for user in ["a:", "ab:", "abc:"] {
        let header = base64::engine::general_purpose::STANDARD.encode(format!("{user}pa$s\"w/rd1"));
        assert!(set.mask(&header).contains(MASK), "{header}");
    }
}

#[test]
fn a_stream_is_masked_wherever_its_chunks_end() {
    let text = b"one abcdef two\nabcdefgh abcde\nabcdef";
    for size in 1..=text.len() {
        let (mut stream, mut seen) = (MaskedStream::new(secrets(&["abcdef", "abcdefgh"])), Vec::<u8>::new());
        text.chunks(size).for_each(|chunk| stream.feed(chunk, &mut |bytes| seen.extend(bytes)));
        assert!(seen.starts_with(b"one *** two\n*** abcde\n"), "a whole line is not held back");
        stream.flush(&mut |bytes| seen.extend(bytes));
        assert_eq!(String::from_utf8(seen).unwrap(), "one *** two\n*** abcde\n***");
    }
}

#[test]
fn a_secret_in_a_large_file_is_found_and_masked_and_no_link_is_followed() {
    let (folder, outside, set) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), secrets(&["abcdef"]));
    let (padding, theirs) = ("-".repeat((1 << 20) - 3), outside.path().join("theirs"));
    std::fs::write(&theirs, "abcdef").unwrap();
    std::os::unix::fs::symlink(&theirs, folder.path().join("link")).unwrap();
    std::fs::write(folder.path().join("large"), format!("{padding}abcdef.")).unwrap();
    assert!(appears_below(&set, folder.path()).unwrap());
    mask_below(&set, folder.path()).unwrap();
    assert!(!appears_below(&set, folder.path()).unwrap());
    assert!(std::fs::read_to_string(folder.path().join("large")).unwrap() == padding + "***.");
    assert_eq!(std::fs::read_to_string(theirs).unwrap(), "abcdef");
}

#[test]
fn a_quoted_file_keeps_its_places() {
    assert_eq!(blank("a = 1\nenv.TOKEN = \"é1\" # é\n"), "a = 1\nenv.TOKEN = \"***\" # é\n");
}
