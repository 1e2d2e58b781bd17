//! Secrets that are known by their own look, whatever stands before them.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::words::{is_placeholder, is_words};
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
    Shape { is_secret: is_no_name, ..shape("sk_live_ sk_test_ rk_live_ rk_test_", "", 16) },
];

/// `sk` also ends words, as in `task-management-system` and `disk-<uuid>`.
fn is_no_name(before: Option<u8>, body: &[u8]) -> bool {
    let is_id = |part: &[u8]| part.iter().all(u8::is_ascii_hexdigit);
    let ends_a_word = before.is_some_and(|byte| b"aeiou".contains(&byte.to_ascii_lowercase()));
    let mut parts = body.split(|byte| b"_-".contains(byte));
    !parts.all(|part| is_words(part) || (ends_a_word && is_id(part)))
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
            end = end_of_run(text, body, self.punctuation);
            let before = text[..start].last().copied();
            if end - body >= self.shortest && (self.is_secret)(before, &text[body..end]) {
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
    let length = count_while(&text[start..], |byte| is_visible(byte) && byte != b'/');
    let authority = &text[start..start + length];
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
