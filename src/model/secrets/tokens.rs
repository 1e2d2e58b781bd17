//! Secrets that are known by their own look, whatever stands before them.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::syntax::{JUDGED_BYTES, first};
use super::words::{is_placeholder, is_readable, is_words};
use super::{count_while, is_visible};

/// A prefix, and then letters and digits.
struct Shape {
    /// With spaces between them.
    prefixes: &'static str,
    /// What else may be among the letters and digits.
    punctuation: &'static str,
    shortest: usize,
    /// Given the byte before the prefix, and what follows the prefix.
    is_secret: fn(Option<u8>, &[u8]) -> bool,
}

const fn shape(prefixes: &'static str, punctuation: &'static str, shortest: usize) -> Shape {
    Shape { prefixes, punctuation, shortest, is_secret: |_, _| true }
}

const SHAPES: &[Shape] = &[
    shape("ghp_ gho_ ghu_ ghs_ ghr_", "", 20),
    shape("github_pat_", "_", 20),
    shape("glpat-", "_-", 16),
    shape("xoxa- xoxb- xoxe- xoxp- xoxr- xoxs-", "_-", 10),
    shape("hooks.slack.com/services/", "_/", 1),
    shape("AIza", "_-", 30),
    shape("npm_ hf_", "", 30),
    shape("pypi-AgE", "_-", 20),
    Shape { is_secret: is_no_name, ..shape("sk-", "_-", 20) },
    Shape {
        is_secret: |_, body| !is_readable(body),
        ..shape("sk_live_ sk_test_ rk_live_ rk_test_", "", 16)
    },
];

/// `sk` also ends words, as in `task-runner-k8s` and `disk-<uuid>`. There it takes a real key's shape.
fn is_no_name(before: Option<u8>, body: &[u8]) -> bool {
    let Some(letter) = before.filter(u8::is_ascii_alphabetic) else { return !is_readable(body) };
    let ends_a_word = b"aeiou".contains(&letter.to_ascii_lowercase());
    // The longest keys have dashes here and there.
    let shortest = if body.len() >= 80 { 16 } else { 32 };
    let is_key = |part: &[u8]| {
        let is_mixed =
            part.iter().any(u8::is_ascii_uppercase) && part.iter().any(u8::is_ascii_lowercase);
        let is_no_id = is_mixed || !ends_a_word || body.starts_with(b"or-v1-");
        part.len() >= shortest && is_no_id && !is_words(part)
    };
    body.split(|byte| b"_-".contains(byte)).any(is_key)
}

pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for shape in SHAPES {
        for prefix in shape.prefixes.split(' ') {
            shape.find(text, prefix, &mut found);
        }
    }
    found.extend(aws_key_ids(text));
    found.extend(web_tokens(text));
    found.extend(text.find_iter("://").filter_map(|at| url_password(text, at + 3)));
    found
}

impl Shape {
    fn find(&self, text: &[u8], prefix: &str, found: &mut Vec<Range<usize>>) {
        let mut end = 0;
        for start in text.find_iter(prefix) {
            let body = start + prefix.len();
            if body <= end {
                continue;
            }
            let judged = end_of_run(first(text, body + 2 * JUDGED_BYTES), body, self.punctuation);
            let before = text[..start].last().copied();
            if judged - body >= self.shortest && (self.is_secret)(before, &text[body..judged]) {
                end = end_of_run(text, judged, self.punctuation);
                found.push(start..end);
            }
        }
    }
}

pub fn end_of_run(text: &[u8], start: usize, punctuation: &str) -> usize {
    let belongs = |byte: u8| byte.is_ascii_alphanumeric() || punctuation.as_bytes().contains(&byte);
    start + count_while(&text[start..], belongs)
}

fn aws_key_ids(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_id =
        |id: &[u8]| id.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    let starts = text.find_iter("AKIA").chain(text.find_iter("ASIA"));
    starts.map(|start| start..start + 20).filter(move |id| text.get(id.clone()).is_some_and(is_id))
}

/// JSON web tokens: three parts or more, with dots between them.
fn web_tokens(text: &[u8]) -> Vec<Range<usize>> {
    let (mut found, mut searched) = (Vec::new(), 0);
    for start in text.find_iter("eyJ") {
        if start < searched {
            continue;
        }
        searched = end_of_run(text, start, "_-");
        let (mut end, mut parts) = (searched, 1);
        while searched - start > 10 && text.get(end) == Some(&b'.') {
            let next = end_of_run(text, end + 1, "_-");
            if next - end <= 8 {
                break;
            }
            (end, parts) = (next, parts + 1);
        }
        if parts >= 3 {
            found.push(start..end);
            searched = end;
        }
    }
    found
}

/// The password in `user:password@host`, which begins at `start`.
fn url_password(text: &[u8], start: usize) -> Option<Range<usize>> {
    let authority = authority(&text[start..]);
    let (user, password) = authority[..authority.rfind_byte(b'@')?].split_once_str(":")?;
    // An address may follow a URL with no space between, as in compact JSON or in a query.
    let is_port = match &password[count_while(password, |byte| byte.is_ascii_digit())..] {
        [b'"' | b'\'', b',' | b'}' | b']' | b'>', ..] | [b'\\', b'n' | b'"', ..] => true,
        [b'?', query @ ..] => query.contains(&b'='),
        _ => false,
    };
    let is_user = user.find_byteset("\"'").is_none() && !user.starts_with(b"[:");
    let start = start + user.len() + 1;
    (is_user && !is_port && !is_placeholder(password)).then_some(start..start + password.len())
}

/// What `url` has before its path, as far as the last `@`. A password that nobody escaped may have
/// slashes of its own, so the first one ends it only if a host or a port stands before that.
fn authority(url: &[u8]) -> &[u8] {
    let (strict, rest) = url.split_at(count_while(url, |byte| is_visible(byte) && byte != b'/'));
    if !may_end_in_password(strict) {
        return strict;
    }
    // To stop at the next URL keeps the search linear.
    let ends_url = |at: &usize| {
        !is_visible(rest[*at])
            || b"\"'`<>,\\".contains(&rest[*at])
            || rest[*at..].starts_with(b"://")
    };
    let path = &rest[..(0..rest.len()).find(ends_url).unwrap_or(rest.len())];
    // Neither `?by=me@example.com` nor `/@scope/package` ends a password.
    let query = path.find_byte(b'?').filter(|&at| path[at..].contains(&b'='));
    let path = &path[..query.unwrap_or(path.len())];
    let last = path.rfind_byte(b'@').filter(|&at| !path[..at].ends_with(b"/"));
    last.map_or(strict, |at| &url[..=strict.len() + at])
}

/// Whether `user:p@ss` or `user:half` could be all that a URL has before its first slash.
fn may_end_in_password(text: &[u8]) -> bool {
    let Some((user, rest)) = text.split_once_str(":") else { return false };
    let is_in_host = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b':' | b'-');
    let is_host = |it: &[u8]| {
        it == b"localhost" || (it.iter().all(is_in_host) && it.find_byteset(".:").is_some())
    };
    // Or what stands in for one, as in `:$PORT`, `:{port}` and `:%d`.
    let is_port = |it: &[u8]| {
        let digits = count_while(it, |byte| byte.is_ascii_digit());
        it.eq_ignore_ascii_case(b"port") || !it.get(digits).is_some_and(u8::is_ascii_alphabetic)
    };
    match rest.rsplit_once_str("@") {
        Some((_, host)) => !is_host(host),
        None => end_of_run(user, 0, "_-") == user.len() && !is_port(rest),
    }
}
