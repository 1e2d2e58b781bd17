//! Secrets in HTTP requests: `Authorization`, `Bearer`, cookies, and the user that `curl` is given.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::syntax::{JUDGED_BYTES, LOOKAHEAD, blanks, first, fold, is_quote, quoted, shifted};
use super::tokens::end_of_run;
use super::words::{is_expression, is_placeholder, is_readable, is_stock_word};
use super::{count_while, is_visible};

const SCHEMES: &str = "basic bearer token negotiate ntlm apikey api_key bot ssws splunk dpop";
const SCHEMES_WITH_PARAMETERS: &str = "digest oauth aws4_hmac_sha256";
pub const CURL_USER_FLAGS: [&str; 4] = ["-u", "-U", "--user", "--proxy-user"];

/// The length of the quote, or of Go's bracket, before a header's value.
fn opening(text: &[u8]) -> usize {
    usize::from(text.first().is_some_and(|byte| is_quote(byte) || *byte == b'['))
}

/// The secret in the value of an `Authorization` header that has a scheme.
pub fn credentials(text: &[u8]) -> Option<Range<usize>> {
    let scheme = opening(text)..end_of_run(first(text, JUDGED_BYTES), opening(text), "-_");
    let gap = blanks(&text[scheme.end..]);
    if scheme.is_empty() || gap == 0 {
        return None;
    }
    let start = scheme.end + gap + usize::from(text.get(scheme.end + gap).is_some_and(is_quote));
    let name = fold(&text[scheme.clone()]);
    let is_among = |schemes: &str| schemes.split(' ').any(|known| known.as_bytes() == name);
    let rest = &text[start..];
    let is_credential = |byte| is_visible(byte) && !is_quote(&byte);
    let judged = first(rest, count_while(first(rest, JUDGED_BYTES), is_credential));
    let to_line_end = || start + count_while(rest, |byte| byte >= b' ');
    if is_placeholder(judged) || is_stock_word(judged) {
        return None;
    }
    if is_among(SCHEMES_WITH_PARAMETERS) {
        return Some(start..to_line_end());
    }
    if is_among(SCHEMES) {
        return (judged.len() >= 6).then(|| start..start + count_while(rest, is_credential));
    }

    // What looks like a scheme may be the secret itself, so it is masked too.
    let is_capitalised = text[scheme.start].is_ascii_uppercase();
    if is_stock_word(&name) || is_expression(judged) || (!is_capitalised && is_readable(judged)) {
        return None;
    }
    if judged.contains(&b'=') {
        return Some(scheme.start..to_line_end());
    }
    (judged.len() >= 6).then(|| scheme.start..start + count_while(rest, is_credential))
}

/// All of `a=1; flag; b="2"; c={"d":3}`.
pub fn cookies(text: &[u8]) -> Option<Range<usize>> {
    let start = opening(text);
    let (mut at, mut end) = (start, None);
    loop {
        at = end_of_run(first(text, at + LOOKAHEAD), at, "_-.$%[]|~");
        if at > start && text.get(at) == Some(&b'=') {
            at += 1 + cookie_length(&text[at + 1..]);
            end = Some(at);
        }
        if text.get(at) != Some(&b';') {
            return end.map(|end| start..end);
        }
        at += 1 + blanks(&text[at + 1..]);
    }
}

fn cookie_length(value: &[u8]) -> usize {
    let is_in_cookie = |byte| byte >= b' ' && byte != b';';
    if let Some(inside) = quoted(value) {
        return inside.end + 1;
    }
    if value.starts_with(b"{") || value.starts_with(b"[") || value.starts_with(b"j:") {
        return count_while(value, is_in_cookie);
    }
    // Spaces and quotes are a part of it only if another cookie follows.
    let length = count_while(first(value, LOOKAHEAD), is_in_cookie);
    if value.get(length) == Some(&b';') {
        return length;
    }
    count_while(value, |byte| is_visible(byte) && byte != b';' && !is_quote(&byte))
}

/// The token after the word `bearer`, which ends at `at`.
pub fn bearer_token(text: &[u8], at: usize) -> Option<Range<usize>> {
    let gap = count_while(&text[at..], |byte| byte.is_ascii_whitespace());
    let start = at + gap + usize::from(text.get(at + gap).is_some_and(is_quote));
    let token = (gap > 0).then(|| start..end_of_run(text, start, "._~+/=-"))?;
    let value = &text[token.clone()];
    let is_prose = is_readable(value) && !value.iter().any(u8::is_ascii_digit);
    (value.len() >= 16 && !is_prose).then_some(token)
}

/// The passwords in `curl -u user:password`. Other programs mean other things by `-u`.
pub fn curl_passwords(text: &[u8]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let Some(first_curl) = text.find("curl") else { return found };
    for at in text.find_iter(" -").map(|space| space + 1).filter(|&at| at > first_curl) {
        let is_searched = found.last().is_some_and(|last| at < last.end);
        let flag = CURL_USER_FLAGS.iter().find(|flag| text[at..].starts_with_str(flag));
        let Some(flag) = flag.filter(|_| !is_searched) else { continue };
        let end = at + flag.len();
        let start = end + count_while(&text[end..], |byte| b" \t=".contains(&byte));
        let is_longer_flag = text.get(end) == Some(&b'-');
        if is_longer_flag || !text[at.saturating_sub(4 * LOOKAHEAD)..at].contains_str("curl") {
            continue;
        }
        let rest = &text[start..];
        let user = quoted(rest).unwrap_or_else(|| 0..count_while(rest, is_visible));
        let password = user_password(&rest[user.clone()]);
        found.extend(password.map(|password| shifted(password, start + user.start)));
    }
    found
}

/// The password in `user:password`.
pub fn user_password(text: &[u8]) -> Option<Range<usize>> {
    let start = text.find_byte(b':')? + 1;
    (!is_placeholder(&text[start..])).then_some(start..text.len())
}
