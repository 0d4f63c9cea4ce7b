//! Pure: tells which parts of a user's text are credentials.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

const PARTS: [&str; 7] = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY"];
/// These are also parts of harmless words.
const WORDS: [&str; 10] = ["KEY", "PASS", "PWD", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "JWT", "WEBHOOK", "DSN"];
/// A name that ends so tells where a secret is, or whose.
const REFERENCES: [&str; 7] = ["FILE", "PATH", "DIR", "SOCK", "PROVIDER", "USER", "USERNAME"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Whether a variable or a setting is named like a secret, as `API_TOKEN` and `db.password` are.
pub fn is_secret_name(name: &str) -> bool {
    let upper = name.to_uppercase().replace("TOKENIZ", "");
    let words = Vec::from_iter(upper.split(|letter: char| !letter.is_alphanumeric()));
    // The working directory, and the key of any table.
    let is_common = ["PWD", "key", "pass", "pat"].contains(&name);
    let is_reference = words.last().is_some_and(|word| REFERENCES.contains(word));
    !is_common
        && !is_reference
        && (PARTS.iter().any(|part| upper.contains(part)) || words.iter().any(|word| WORDS.contains(word)))
}

pub fn in_variable(name: &str, value: &str) -> Vec<String> {
    let mut values = in_text(value);
    if is_secret_name(name) {
        values.push(value.to_owned());
        // As in `Bearer TOKEN` and `user:TOKEN`.
        values.extend(random_words(value));
    }
    values
}

pub fn in_text(text: &str) -> Vec<String> {
    let spans = in_urls(text).into_iter().chain(in_assignments(text));
    spans.map(|span| text[span].to_owned()).collect()
}

/// In a file that is made for credentials, they need no telling name.
pub fn in_file(name: &str, text: &str) -> Vec<String> {
    let is_for_credentials = is_secret_name(name)
        || name.starts_with(".env")
        || name.starts_with("id_")
        || [".env", ".netrc", ".pem"].iter().any(|end| name.ends_with(end));
    let mut values = in_text(text);
    if is_for_credentials {
        values.extend(random_words(text));
    } else {
        // A lexer's `token = "function"` must not take that word out of every log.
        values.retain(|value| has_digit(value) || value.len() >= 12);
    }
    values
}

fn random_words(text: &str) -> impl Iterator<Item = String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9_+][A-Za-z0-9_+/.~-]{11,}"));
    let words = WORD.find_iter(text).map(|word| word.as_str());
    words.filter(|word| has_digit(word) && word.contains(char::is_alphabetic)).map(String::from)
}

fn has_digit(text: &str) -> bool {
    text.contains(|letter: char| letter.is_ascii_digit())
}

/// In order and apart. It takes no valid URL, since a mistyped one is the likeliest to be shown.
pub fn in_urls(text: &str) -> Vec<Range<usize>> {
    static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([A-Za-z]*)://([^\s"'`<>\\]+)"#));
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([^/:?#]*)(?::([^/]*|\d*[^\d/][^@]*))?@"));
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[?&](?:([^=&#?]*)=)?([^&#),]+)"));
    static CONDA_TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^/]*/t/([^/?]{8,})/"));

    let mut spans = Vec::new();
    for url in URL.captures_iter(text) {
        let (scheme, rest) = (&url[1], url.get(2).expect("the group is not optional"));
        let mut add = |from: usize, found: regex::Match<'_>| {
            if !found.is_empty() && found.as_str() != super::MASK {
                spans.push(rest.start() + from + found.start()..rest.start() + from + found.end());
            }
        };
        let mut host = 0;
        if let Some(login) = LOGIN.captures(rest.as_str()) {
            host = login[0].len();
            let (user, password) = (login.get(1).expect("the group is not optional"), login.get(2));
            let is_alone = password.is_none_or(|word| ["", "x-oauth-basic"].contains(&word.as_str()));
            // An account's name comes again in the path to its repository.
            let is_account = scheme == "ssh" || rest.as_str()[host..].split('/').any(|part| part == user.as_str());
            if !is_account && (is_alone || user.len() >= 16) {
                add(0, user);
            }
            password.into_iter().for_each(|password| add(0, password));
        }
        let address = &rest.as_str()[host..];
        CONDA_TOKEN.captures(address).and_then(|found| found.get(1)).into_iter().for_each(|token| add(host, token));
        let query = address.find('?').unwrap_or(address.len());
        for parameter in PARAMETER.captures_iter(&address[query..]) {
            let value = parameter.get(2).expect("the group is not optional");
            if is_secret_parameter(parameter.get(1).map_or("", |name| name.as_str()), value.as_str()) {
                add(host + query, value);
            }
        }
    }
    spans
}

fn is_secret_parameter(name: &str, value: &str) -> bool {
    let is_revision = ["rev", "ref", "branch", "tag", "sha", "version"].contains(&name);
    let is_plain_word = value.len() < 12 && value.chars().all(|letter| letter.is_ascii_lowercase());
    name == "key" || is_secret_name(name) || (!is_revision && value.len() >= 8 && !is_plain_word)
}

/// As shells, Makefiles, TOML, JSON, YAML, options and HTTP headers write them.
pub fn in_assignments(text: &str) -> Vec<Range<usize>> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"([A-Za-z_][A-Za-z0-9_-]*)\\?["']?([^\S\n]*(?::=|=>|=|:)[^\S\n]*)"#));
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"^(?:(?:"""|''')\s*([^"']+)|\\"([^"\\\n]+)|"((?:[^"\\\n]|\\.)+)|'([^'\n]+)"#,
            r#"|(?:(?:Bearer|Basic|token) )?([^\s"'\\,;&()\[\]{}$:=][^\s"'\\,;&()\[\]{}]*)(?:$|[\s"'\\,;&}]))"#
        ))
    });
    let value = |assignment: regex::Captures<'_>| {
        let (name, sign) = (&assignment[1], assignment.get(2)?);
        if !is_secret_name(name) {
            return None;
        }
        let value = VALUE.captures(&text[sign.end()..])?;
        let (form, found) = value.iter().enumerate().skip(1).find_map(|(form, found)| Some((form, found?)))?;
        // In code, `token = previous` gives one variable the value of another.
        let is_bare = form == 5;
        let is_code = is_bare && sign.as_str() != "=" && name != name.to_uppercase() && !has_digit(found.as_str());
        (!is_code).then(|| sign.end() + found.start()..sign.end() + found.end())
    };
    NAME.captures_iter(text).filter_map(value).collect()
}
