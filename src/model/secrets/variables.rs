//! Which variables hold a secret, judged by their names and their values.

use percent_encoding::percent_decode_str;

use super::find_shapes;
use super::words::{
    SHORTEST_IN_DOUBT, ends_in_joined_pass, is_placeholder, is_stock_word, is_words, looks_made_up,
};

/// A word of a name that ends in one of these says that the value is a password, as in `PGPASSWORD`.
const PASSWORD_ENDINGS: &str = "PASSWORD PASSWORDS PASSWD PASSPHRASE PASSCODE";
/// These say so only as a whole word.
const PASSWORD_WORDS: &str = "PASS PWD PW";
/// A word that ends in one of these says that it is some other secret.
const SECRET_ENDINGS: &str =
    "SECRET SECRETS TOKEN CREDENTIAL CREDENTIALS APIKEY ACCESSKEY SECRETKEY PRIVATEKEY";
/// These say so only as a whole word, or two.
const SECRET_WORDS: &str =
    "CREDS API_KEY ACCESS_KEY PRIVATE_KEY SIGNING_KEY ENCRYPTION_KEY MASTER_KEY";
/// These say so only of a value that looks made up: `APP_KEY` is secret, and `SORT_KEY` is not.
const DOUBTFUL_WORDS: &str = "KEY KEYS TOKENS AUTH AUTHORIZATION BEARER JWT PAT SALT PEPPER COOKIE";
/// A name that ends in one of these is about a secret, as `TOKEN_TYPE` is.
const ABOUT_WORDS: &str = "ID NAME USER USERNAME EMAIL TYPE KIND MODE METHOD PROVIDER BACKEND \
    STORE HELPER ALGORITHM HEADER PREFIX FIELD SCOPE ISSUER AUDIENCE REGION HOST PORT URL URI \
    ENDPOINT TTL EXPIRY EXPIRES EXPIRATION LIFETIME TIMEOUT SECONDS LENGTH LIMIT COUNT RATE \
    ADDR ADDRESS INTERVAL MS";
/// A name that ends in one of these says where a secret is kept.
const PLACE_WORDS: &str = "FILE PATH DIR DIRECTORY FOLDER HOME SOCK SOCKET COMMAND CMD";
/// The folders at the top of most machines.
const TOP_FOLDERS: &str =
    "app data dev etc home mnt opt private root run secrets srv tmp Users usr var";
/// Defaults that everybody knows, and that ordinary output is full of.
const WELL_KNOWN: &str = "password secret changeme example testing postgres localhost development";

/// Fewer characters than this could be any word or number.
const SHORTEST_WORD: usize = 6;
const SHORTEST: usize = 4;

/// The texts to mask on account of one variable.
pub fn secrets(name: &str, value: &str) -> Vec<String> {
    let value = value.trim();
    // Under any name, a URL or a connection string may have a password inside it.
    let shapes = find_shapes(value.as_bytes()).into_iter().filter_map(|range| value.get(range));
    // The next field of such a string is no part of it.
    let shapes = shapes.flat_map(|shape| shape.split([';', '&']).take(1).chain([shape]));
    let mut found: Vec<String> = shapes.chain(url_secret(value)).map(String::from).collect();
    let decode = |text: &String| percent_decode_str(text).decode_utf8_lossy().into_owned();
    found.extend(Vec::from_iter(found.iter().map(decode)));
    if is_secret(name, value) {
        // A log may put a prefix before each line, and a list may be printed one item at a time.
        let lines = value.split("\\n").flat_map(str::lines).map(str::trim);
        let items = value.split([',', ' ']).filter(|item| looks_made_up(item));
        let lines = lines.filter(|line| line.len() >= SHORTEST_IN_DOUBT);
        found.extend(lines.chain(items).chain([value]).map(String::from));
    }
    found.retain(|secret| can_be_told_from_output(secret));
    found
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn is_secret(name: &str, value: &str) -> bool {
    let words = words_of(name);
    let pairs = words.windows(2).map(|pair| pair.join("_"));
    let has = |list| words.iter().any(|word| is_among(list, word));
    let ends_in = |list| words.last().is_some_and(|word| is_among(list, word));
    let has_ending =
        |list: &str| words.iter().any(|word| list.split(' ').any(|end| word.ends_with(end)));
    let is_password = has(PASSWORD_WORDS)
        || has_ending(PASSWORD_ENDINGS)
        || words.iter().any(|word| ends_in_joined_pass(word.as_bytes()));
    let is_named = is_password
        || has(SECRET_WORDS)
        || has_ending(SECRET_ENDINGS)
        || pairs.into_iter().any(|pair| is_among(SECRET_WORDS, &pair));
    // `PASSWORD_TEST_USER` says whose password it is.
    let is_about = ends_in(ABOUT_WORDS) && !(is_password && ends_in("USER"));
    // A password may begin with a slash, and is seldom kept in a file under its own name.
    let is_path = is_usual_path(value) || (!is_password && may_be_path(value));
    let is_url = value.starts_with("http://") || value.starts_with("https://");
    match () {
        () if name == "PWD" || ends_in(PLACE_WORDS) || is_path => false,
        () if is_named && !is_about => true,
        // Whoever has a webhook's address may use it.
        () if has("WEBHOOK") => looks_made_up(value),
        () if is_url || has("PUBLIC PUBLISHABLE") => false,
        () => (is_named || has(DOUBTFUL_WORDS)) && looks_made_up(value),
    }
}

/// In capitals. `db.password`, `dbPassword` and `DB_PASSWORD2` have the same words.
fn words_of(name: &str) -> Vec<String> {
    let is_same_word = |a: &u8, b: &u8| !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let parts = name.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let words = parts.flat_map(|part| part.chunk_by(is_same_word));
    words.map(|word| String::from_utf8_lossy(word).to_ascii_uppercase()).collect()
}

fn is_usual_path(value: &str) -> bool {
    let top = value.strip_prefix('/').and_then(|path| path.split('/').next());
    top.is_some_and(|top| is_among(TOP_FOLDERS, top))
        || ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
}

/// Base64 may begin with a slash too, but has no dot, dash or underscore.
fn may_be_path(value: &str) -> bool {
    let top = value.strip_prefix('/').and_then(|path| path.split_once('/'));
    top.is_some_and(|(top, _)| is_words(top.as_bytes()))
        && (is_words(value.as_bytes()) || value.contains(['.', '-', '_']))
}

/// The password of a value that is a URL, even one that is not escaped, or a token as its user.
fn url_secret(value: &str) -> Option<&str> {
    let (_, rest) = value.split_once("://").filter(|_| !value.contains(char::is_whitespace))?;
    let (login, _) = rest.rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    match password {
        _ if is_port || user.contains('/') => None,
        "" => Some(user).filter(|user| user.len() >= 16 && looks_made_up(user)),
        password => Some(password),
    }
}

pub fn can_be_told_from_output(secret: &str) -> bool {
    let bytes = secret.as_bytes();
    let shortest = if secret.is_ascii() && is_words(bytes) { SHORTEST_WORD } else { SHORTEST };
    secret.chars().count() >= shortest
        && !(is_placeholder(bytes) || is_stock_word(bytes) || is_among(WELL_KNOWN, secret))
}
