//! Masking what people write. Only what cannot be anything but a secret is taken out of it.

use std::borrow::Cow;
use std::ops::Range;

use gix::bstr::ByteSlice;

use super::words::{is_readable, is_words};
use super::{Secret, find_with, labelled, private_keys, replace, tokens};

/// No token with a prefix is shorter.
const SHORTEST_TOKEN: usize = 15;
/// Nor is one that is known only by its label, as in `Bearer …`.
const SHORTEST_LABELLED: usize = 20;

/// `text` with `[masked]` for each token, private key and password in a URL. Unlike
/// [`mask`](super::mask) it leaves `password: required` and the like as they are.
pub fn mask_tokens(text: &str) -> Cow<'_, str> {
    let found = if may_hold_token(text) { find(text.as_bytes()) } else { Vec::new() };
    if found.is_empty() {
        return text.into();
    }
    String::from_utf8_lossy(&replace(text.as_bytes(), found)).into_owned().into()
}

pub(super) fn find(bytes: &[u8]) -> Vec<Secret> {
    find_with(bytes, &find_in_text)
}

/// Spares most texts, and every id, the search.
fn may_hold_token(text: &str) -> bool {
    let is_id = text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let has_long_word = text.split(' ').any(|word| word.len() >= SHORTEST_TOKEN);
    !is_id && (has_long_word || text.contains(['@', '%', '\x1b']) || text.contains("-----"))
}

fn find_in_text(text: &[u8]) -> Vec<Range<usize>> {
    let tokens = tokens::find(text).into_iter().filter(|token| !is_ordinary(text, token));
    let labelled = labelled::find(text).into_iter().filter(|it| is_random(&text[it.clone()]));
    tokens.chain(labelled).chain(private_keys::find(text)).collect()
}

/// Whether something with a token's shape is a name or an example.
fn is_ordinary(text: &[u8], token: &Range<usize>) -> bool {
    let found = &text[token.clone()];
    let is_lower_case = !found.iter().any(u8::is_ascii_uppercase);
    let neighbours = [text[..token.start].last(), text.get(token.end)];
    match neighbours {
        // `postgres://user:password@host`
        [Some(b':'), Some(b'@')] => matches!(found, b"password" | b"pass" | b"PASSWORD"),
        // A longer word in capitals.
        _ if found.starts_with(b"ASIA") || found.starts_with(b"AKIA") => {
            found.iter().all(u8::is_ascii_uppercase)
                && neighbours.into_iter().flatten().any(u8::is_ascii_uppercase)
        }
        // A branch such as `sk-1234-fix-the-login-page`.
        _ if found.starts_with(b"sk-") => is_lower_case && is_words(found),
        // `xoxb-your-token-here`
        _ => is_lower_case && is_readable(found),
    }
}

/// Unlike a word, a name in code, a commit or a UUID.
fn is_random(value: &[u8]) -> bool {
    let is_in_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=_-.~".contains(byte);
    let kinds = [u8::is_ascii_uppercase, u8::is_ascii_lowercase];
    value.len() >= SHORTEST_LABELLED
        && value.iter().all(is_in_token)
        && kinds.iter().all(|kind| value.iter().any(kind))
        && !is_words(value)
        && !value.contains_str("..")
}
