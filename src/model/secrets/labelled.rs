//! Secrets that are known by the label before them: `PASSWORD=`, `"token":`, `--api-key`, headers.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::tokens::end_of_run;
use super::words::{is_expression, is_placeholder, is_stock_word, is_words};
use super::{count_while, is_visible};

/// How much of a label or a value is looked at to judge it, which keeps the search linear.
const JUDGED_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Chosen by a person, so it may be a plain word.
    Password,
    /// Made by a machine. Parsers have tokens too, so a plain word is seldom one.
    Token,
    Authorization,
    Cookie,
}

/// How labels end, in lower case and with `_` for `-`.
const LABELS: &[(Kind, &str)] = &[
    (Kind::Password, "password passwd passphrase _pass _pwd secret"),
    (Kind::Token, "token apikey api_key accesskey access_key secretkey secret_key secret_key_base"),
    (Kind::Token, "privatekey private_key signing_key encryption_key accountkey"),
    (Kind::Authorization, "authorization"),
    (Kind::Cookie, "cookie"),
];

/// What stands between a label and its value.
#[derive(Clone, Copy, PartialEq)]
enum Separator {
    /// `=` alone, as in a shell or a URL.
    Tight,
    /// `=` with spaces, `:=` or `=>`.
    Assignment,
    Colon,
}

struct Label<'a> {
    kind: Kind,
    /// The end that it was known by, such as `token`.
    ending: &'a str,
    /// All of it, such as `GITHUB_TOKEN`.
    name: &'a [u8],
}

pub fn find(text: &[u8]) -> Vec<Range<usize>> {
    let folded = fold(text);
    let mut found = Vec::new();
    for (kind, ending) in endings() {
        let mut searched = 0;
        for end in folded.find_iter(ending).map(|start| start + ending.len()) {
            if end < searched {
                continue;
            }
            let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
            let length = text[..end].iter().rev().take(JUDGED_BYTES).take_while(is_name).count();
            let label = Label { kind, ending, name: &text[end - length..end] };
            if let Some(value) = label.value(&text[end..]) {
                searched = end + value.end;
                found.push(end + value.start..searched);
            }
        }
    }
    found.extend(folded.find_iter("bearer").filter_map(|start| bearer_token(text, start + 6)));
    found
}

/// Whether `value` is a secret when it is the argument after `flag`.
pub fn is_secret_after_flag(flag: &[u8], value: &[u8]) -> bool {
    let folded = fold(flag);
    let mut known = endings().filter(|(_, ending)| folded.ends_with_str(ending));
    known.any(|(kind, ending)| Label { kind, ending, name: flag }.is_flag_of_secret(value))
}

fn endings() -> impl Iterator<Item = (Kind, &'static str)> {
    LABELS.iter().flat_map(|&(kind, endings)| endings.split(' ').map(move |ending| (kind, ending)))
}

fn fold(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() }).collect()
}

impl Label<'_> {
    /// Where the secret is in `rest`, which follows the label.
    fn value(&self, rest: &[u8]) -> Option<Range<usize>> {
        let Some((separator, start)) = separator(rest) else { return self.flag_value(rest) };
        let text = &rest[start..];
        let header = match self.kind {
            Kind::Authorization => credentials(text),
            Kind::Cookie => cookies(text),
            Kind::Password | Kind::Token => None,
        };
        let value = header.or_else(|| match quoted(text) {
            Some(inside) => self.is_quoted_secret(&text[inside.clone()]).then_some(inside),
            None => self.bare_value(text, separator),
        })?;
        Some(start + value.start..start + value.end)
    }

    fn flag_value(&self, rest: &[u8]) -> Option<Range<usize>> {
        let start = blanks(rest);
        if start == 0 || !self.name.contains_str("--") {
            return None;
        }
        let text = &rest[start..];
        let value = quoted(text).unwrap_or_else(|| 0..count_while(text, is_visible));
        let is_secret = self.is_flag_of_secret(before_escape(&text[value.clone()]));
        is_secret.then_some(start + value.start..start + value.end)
    }

    fn is_flag_of_secret(&self, value: &[u8]) -> bool {
        let Some((_, flag)) = self.name.rsplit_once_str("--") else { return false };
        // After a longer flag, such as `--stop-token`, a word is just a word.
        let may_be_words = flag.len() == self.ending.len() || self.kind == Kind::Password;
        let is_usage = fold(value).ends_with_str(self.ending) && value.iter().all(is_capital);
        value.len() >= 4
            && !(flag.starts_with(b"no-") || self.ending.starts_with('_'))
            && !(value.starts_with(b"-")
                || is_usage
                || is_placeholder(value)
                || is_stock_word(value))
            && (may_be_words || !is_words(value))
    }

    fn is_quoted_secret(&self, value: &[u8]) -> bool {
        // In `print("token: ", token, "!")` the first quote closes a string.
        let is_between_strings =
            [", ", "); ", " + ", " << "].iter().any(|code| value.starts_with_str(code));
        value.len() >= 4
            && !(is_between_strings || is_placeholder(value))
            && !(self.is_doubtful() && is_words(value))
    }

    /// `DB_PASS` names a password, but `render_pass` does not.
    fn is_doubtful(&self) -> bool {
        self.ending == "_pass" && !self.is_variable()
    }

    fn is_variable(&self) -> bool {
        self.name[self.name.len() - self.ending.len()..].iter().all(is_capital)
    }

    fn bare_value(&self, text: &[u8], separator: Separator) -> Option<Range<usize>> {
        // A quote that is never closed may have been cut off.
        let start = usize::from(text.first().is_some_and(is_quote));
        let judged = &text[start..text.len().min(start + JUDGED_BYTES)];
        let (value, rest) = judged.split_at(count_while(judged, is_visible));
        let value = before_escape(value);
        // In compact JSON, a short number is followed at once by the next key.
        let first = value.split_str(",\"").next()?;
        let is_literal =
            is_stock_word(first) || (first.len() < 6 && first.iter().all(u8::is_ascii_digit));
        let is_secret =
            value.len() >= 6 && !is_literal && self.is_bare_secret(value, rest, separator);
        is_secret.then(|| start..start + count_while(&text[start..], is_visible))
    }

    /// `rest` is what follows the value.
    fn is_bare_secret(&self, value: &[u8], rest: &[u8], separator: Separator) -> bool {
        let unpunctuated = value.trim_end_with(|c| ",;:.\"'`".contains(c));
        let in_string = value.split_str("\")").next().unwrap_or(value);
        let core = unpunctuated.trim_end_with(|c| ",;?)]}>\"'`".contains(c));
        if [unpunctuated, in_string, core].into_iter().any(is_placeholder) || is_stock_word(core) {
            return false;
        }
        if separator == Separator::Tight && self.is_variable() {
            return true;
        }
        if is_expression(value) {
            return false;
        }
        let name = core.trim_start_with(|c| "&*`([".contains(c));
        let is_plain = name.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-.'".contains(byte));
        if !(is_plain && is_words(name)) {
            return !(self.is_doubtful() && is_words(name));
        }

        // It is made of words, so only its surroundings can tell.
        let is_password = self.kind == Kind::Password;
        let is_in_code =
            core.len() < value.len() && value[core.len()..].find_byteset(",;)").is_some();
        let repeats_label = fold(name).contains_str(self.ending);
        let is_label = name.len() == self.ending.len();
        let is_identifier =
            name.find_byteset("_.").is_some() || name.iter().any(u8::is_ascii_uppercase);
        let ends_line =
            !rest.get(blanks(rest)).is_some_and(|&byte| is_visible(byte) && byte != b'#');
        match separator {
            _ if self.is_doubtful() => false,
            Separator::Tight => !(is_in_code && repeats_label),
            Separator::Assignment if repeats_label && (is_identifier || is_label) => false,
            _ if is_in_code => is_password && !is_identifier && !repeats_label,
            _ if ends_line => is_password || !is_identifier,
            // More words follow, so it may be a sentence.
            _ if self.name == b"secret" => false,
            _ => is_password && !["ed", "ing", "ion"].iter().any(|end| name.ends_with_str(end)),
        }
    }
}

/// The separator at the start of `text`, and where the value begins.
fn separator(text: &[u8]) -> Option<(Separator, usize)> {
    let closers = count_while(&text[..text.len().min(2)], |byte| is_quote(&byte) || byte == b']');
    let start = closers + blanks(&text[closers..]);
    let (separator, length) = match &text[start..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => (Separator::Assignment, 2),
        [b'=', b' ' | b'\t', ..] => (Separator::Assignment, 1),
        [b'=', ..] => (Separator::Tight, 1),
        [b':', ..] => (Separator::Colon, 1),
        _ => return None,
    };
    let end = start + length;
    Some((separator, end + blanks(&text[end..])))
}

/// The part of a value that can be judged as it is. The rest is judged once its escapes are off.
fn before_escape(value: &[u8]) -> &[u8] {
    let is_escape = |at: &usize| {
        let escapes = ["n", "r\\", "\"", "'", "u00", "x1b", "033"];
        let escaped = value[*at..].trim_start_with(|c| c == '\\');
        escapes.iter().any(|escape| escaped.starts_with_str(escape))
    };
    let value = &value[..value.len().min(JUDGED_BYTES)];
    &value[..value.find_iter("\\").find(is_escape).unwrap_or(value.len())]
}

/// What is inside the string that `text` begins with, if it is closed on this line.
fn quoted(text: &[u8]) -> Option<Range<usize>> {
    let quote = *text.first().filter(|byte| is_quote(byte))?;
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' | b'\r' | 0 => return None,
            b'\\' => at += 2,
            byte if byte == quote => return Some(1..at),
            _ => at += 1,
        }
    }
}

/// What follows the scheme in an `Authorization` header.
fn credentials(text: &[u8]) -> Option<Range<usize>> {
    let opening = usize::from(text.first().is_some_and(is_quote));
    let known = &text[..text.len().min(JUDGED_BYTES)];
    let scheme = opening..end_of_run(known, opening, "-");
    let start = scheme.end + blanks(&text[scheme.end..]);
    if start == scheme.end {
        return None;
    }
    let length = match &fold(&text[scheme])[..] {
        b"basic" | b"bearer" | b"token" | b"negotiate" | b"ntlm" | b"apikey" | b"bot" => {
            count_while(&text[start..], |byte| is_visible(byte) && !is_quote(&byte))
        }
        b"digest" | b"oauth" | b"aws4_hmac_sha256" => {
            count_while(&text[start..], |byte| byte >= b' ')
        }
        _ => return None,
    };
    let value = &text[start..start + length];
    (length >= 6 && !is_placeholder(value) && !is_stock_word(value))
        .then_some(start..start + length)
}

/// All of `a=1; b="2"; c=3`.
fn cookies(text: &[u8]) -> Option<Range<usize>> {
    let start = usize::from(text.first().is_some_and(is_quote));
    let (mut at, mut end) = (start, None);
    loop {
        let equals = end_of_run(&text[..text.len().min(at + 4 * JUDGED_BYTES)], at, "_-.$%[]|~");
        if equals == at || text.get(equals) != Some(&b'=') {
            return end.map(|end| start..end);
        }
        let value = &text[equals + 1..];
        let is_value = |byte| is_visible(byte) && byte != b';' && !is_quote(&byte);
        let length =
            quoted(value).map_or_else(|| count_while(value, is_value), |inside| inside.end + 1);
        at = equals + 1 + length;
        end = Some(at);
        if text.get(at) == Some(&b';') {
            at += 1 + blanks(&text[at + 1..]);
        }
    }
}

/// The token after the word `bearer`, which ends at `at`.
fn bearer_token(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = at + count_while(&text[at..], |byte| byte.is_ascii_whitespace());
    let token = (start > at).then(|| start..end_of_run(text, start, "._~+/=-"))?;
    let value = &text[token.clone()];
    let is_prose = is_words(value) && !value.iter().any(u8::is_ascii_digit);
    (value.len() >= 16 && !is_prose).then_some(token)
}

fn blanks(text: &[u8]) -> usize {
    count_while(text, |byte| byte == b' ' || byte == b'\t')
}

fn is_quote(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\'')
}

fn is_capital(byte: &u8) -> bool {
    byte.is_ascii_uppercase() || b"_-".contains(byte)
}
