//! Secrets that are known by the label before them: `PASSWORD=`, `"token":`, `--api-key`, headers.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::syntax::{JUDGED_BYTES, before_escape, blanks, first, fold, is_quote, quoted, shifted};
use super::words::{ends_in_joined_pass, is_placeholder, is_readable, is_stock_word, is_words};
use super::{count_while, headers, is_visible, programs, wrapped};

mod bare;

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
    (Kind::Password, "password passwd passphrase _pass pwd secret"),
    (Kind::Token, "token apikey api_key accesskey access_key secretkey secret_key secret_key_base"),
    (Kind::Token, "privatekey private_key signing_key encryption_key accountkey"),
    (Kind::Authorization, "authorization"),
    (Kind::Cookie, "cookie"),
];

/// This ends a label only in a name such as `DBPASS`.
const JOINED_ENDING: &str = "pass";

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
    for (kind, ending) in endings().chain([(Kind::Password, JOINED_ENDING)]) {
        let mut searched = 0;
        for end in folded.find_iter(ending).map(|start| start + ending.len()) {
            if end < searched {
                continue;
            }
            let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
            let length = text[..end].iter().rev().take(JUDGED_BYTES).take_while(is_name).count();
            let label = Label { kind, ending, name: &text[end - length..end] };
            if ending == JOINED_ENDING && !ends_in_joined_pass(label.name) {
                continue;
            }
            if let Some(value) = label.value(&text[end..]) {
                searched = end + value.end;
                found.push(end + value.start..searched);
            }
        }
    }
    let bearers = folded.find_iter("bearer");
    found.extend(bearers.filter_map(|start| headers::bearer_token(text, start + 6)));
    found.extend(headers::curl_passwords(text));
    found.extend(programs::find(text));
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

impl Label<'_> {
    /// Where the secret is in `rest`, which follows the label.
    fn value(&self, rest: &[u8]) -> Option<Range<usize>> {
        let Some((separator, start)) = separator(rest) else {
            let element = wrapped::element_text(self.name, rest);
            let secret = element.filter(|text| self.is_quoted_secret(rest[text.clone()].trim()));
            return secret.or_else(|| self.flag_value(rest));
        };
        let text = &rest[start..];
        let header = match self.kind {
            Kind::Authorization => headers::credentials(text),
            Kind::Cookie => headers::cookies(text),
            Kind::Password | Kind::Token => None,
        };
        let value = header.or_else(|| match quoted(text) {
            Some(inside) => self.is_quoted_secret(&text[inside.clone()]).then_some(inside),
            None => self.unquoted_value(text, separator),
        })?;
        Some(shifted(value, start))
    }

    fn unquoted_value(&self, text: &[u8], separator: Separator) -> Option<Range<usize>> {
        let strings = wrapped::strings(text)
            .filter(|strings| self.is_quoted_secret(first(&text[strings.clone()], JUDGED_BYTES)));
        match (self.bare_value(text, separator), strings) {
            (Some(bare), Some(strings)) if bare.end < strings.end => {
                // The whole expression, so that no half of a string is left.
                Some(bare.start..strings.end + count_while(&text[strings.end..], is_visible))
            }
            (Some(value), _) | (None, Some(value)) => Some(value),
            (None, None) => {
                let start = Some(wrapped::constructors(text)).filter(|&length| length > 0)?;
                let inner = Some(&text[start..]).filter(|inner| quoted(inner).is_none())?;
                Some(shifted(self.bare_value(inner, Separator::Colon)?, start))
            }
        }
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
            && !(flag.starts_with(b"no-") || self.ending.starts_with('_') || self.is_folder(value))
            && !(value.starts_with(b"-")
                || is_usage
                || is_placeholder(value)
                || is_stock_word(value))
            && (may_be_words || !is_readable(value))
    }

    fn is_quoted_secret(&self, value: &[u8]) -> bool {
        // In `print("token: ", token, "!")` the first quote closes a string.
        let is_between_strings =
            [", ", "); ", " + ", " << "].iter().any(|code| value.starts_with_str(code));
        value.len() >= 4
            && !(is_between_strings || is_placeholder(value) || self.is_folder(value))
            && !(self.is_doubtful() && is_words(value))
    }

    /// `DB_PASS` names a password, but `render_pass` does not.
    fn is_doubtful(&self) -> bool {
        self.ending == "_pass" && !self.is_variable()
    }

    /// `PWD` is also the working directory.
    fn is_folder(&self, value: &[u8]) -> bool {
        let is_path = matches!(value, [b'/' | b'~', ..] | [_, b':', b'\\' | b'/', ..]);
        self.ending == "pwd" && is_path && !fold(self.name).ends_with(b"_pwd")
    }

    fn is_variable(&self) -> bool {
        self.name[self.name.len() - self.ending.len()..].iter().all(is_capital)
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

fn is_capital(byte: &u8) -> bool {
    byte.is_ascii_uppercase() || b"_-".contains(byte)
}
