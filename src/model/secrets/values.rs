//! Secrets that are known by their value, whatever they look like.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};

use super::encoding::OTHER;
use super::pieces::Pieces;
use super::syntax::SHELL_APOSTROPHES;
use super::words::looks_made_up;
use super::{Secret, commands, find_shapes, find_with, replace, variables};

/// A shorter value in base64 could be there by chance.
const SHORTEST_ENCODED: usize = 8;

/// Masks the secrets of some variables, and every well-known shape too.
#[derive(Clone, Default)]
pub struct Values {
    secrets: BTreeSet<String>,
    whole: Option<AhoCorasick>,
    pieces: Pieces,
}

impl Values {
    /// Takes the secrets from among these names and values.
    pub fn of(variables: &[(String, String)]) -> Self {
        Self::new(secrets_of(variables).collect())
    }

    /// Only those that nobody would write in a sentence by chance.
    pub fn made_up_of(variables: &[(String, String)]) -> Self {
        // `Summer2024!` is words, but no prose.
        let has_digit_and_sign = |secret: &str| {
            secret.contains(|c: char| c.is_ascii_digit())
                && secret.contains(|c| "!#$%&*?@^".contains(c))
        };
        let is_made_up = |secret: &String| looks_made_up(secret) || has_digit_and_sign(secret);
        Self::new(secrets_of(variables).filter(is_made_up).collect())
    }

    /// With the secrets that stand in `command` itself.
    pub fn with_command(&self, command: &[String]) -> Self {
        Self::new(self.secrets.iter().cloned().chain(commands::own_secrets(command)).collect())
    }

    fn new(secrets: BTreeSet<String>) -> Self {
        if secrets.is_empty() {
            return Self::default();
        }
        let spellings: BTreeSet<_> = secrets.iter().flat_map(|secret| spellings(secret)).collect();
        let mut builder = AhoCorasick::builder();
        // Every write builds one, and this kind is quick to build.
        builder.kind(Some(AhoCorasickKind::ContiguousNFA)).match_kind(MatchKind::LeftmostLongest);
        let mut pieces = Pieces::default();
        secrets.iter().for_each(|secret| pieces.add(secret));
        // It fails only past two thousand million states.
        Self { whole: builder.build(spellings).ok(), pieces, secrets }
    }

    fn find_in_text(&self, text: &[u8]) -> Vec<Range<usize>> {
        let whole = self.whole.iter().flat_map(|values| values.find_iter(text));
        whole.map(|it| it.range()).chain(self.pieces.find(text)).collect()
    }

    /// Where the values are, and no other secrets.
    pub(super) fn find_values(&self, bytes: &[u8]) -> Vec<Secret> {
        find_with(bytes, &|text| self.find_in_text(text))
    }

    /// The secrets in `bytes`, in order and apart from each other.
    pub fn find(&self, bytes: &[u8]) -> Vec<Secret> {
        find_with(bytes, &|text| [find_shapes(text), self.find_in_text(text)].concat())
    }

    /// `bytes` with each secret replaced by `[masked]`, in the encoding that the secret was in.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        replace(bytes, self.find(bytes))
    }

    pub fn mask(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask_bytes(text.as_bytes())).into_owned()
    }
}

fn secrets_of(variables: &[(String, String)]) -> impl Iterator<Item = String> {
    variables.iter().flat_map(|(name, value)| variables::secrets(name, value))
}

/// The ways to write `secret` that taking the escapes off a text does not undo.
fn spellings(secret: &str) -> Vec<Vec<u8>> {
    let json = secret.replace('\\', "\\\\").replace('"', "\\\"");
    let in_ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let ascii_json = json.encode_utf16().map(in_ascii).collect();
    let python = secret.replace('\\', "\\\\").replace('\'', "\\'");
    let mut texts = vec![secret.into(), json, ascii_json, python, secret.replace(' ', "+")];
    texts.extend(SHELL_APOSTROPHES.map(|apostrophe| secret.replace('\'', apostrophe)));
    // As `printf %q` writes it.
    let backslash = |c: char| " !\"$&'()*,;<>?[\\]^`{|}".contains(c).then_some('\\');
    texts.push(secret.chars().flat_map(|c| backslash(c).into_iter().chain([c])).collect());
    let xml = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    for quote in ["\"", "&quot;", "&#34;"] {
        let apostrophes = ["'", "&apos;", "&#39;", "&#039;", "&#x27;"];
        texts.extend(apostrophes.map(|it| xml.replace('"', quote).replace('\'', it)));
    }
    let mut all = Vec::from_iter(texts.into_iter().map(String::into_bytes));
    // As UTF-16 and UTF-32 are read.
    let narrow = |unit: u32| u8::try_from(unit).ok().filter(u8::is_ascii).unwrap_or(OTHER);
    all.push(secret.encode_utf16().map(u32::from).map(narrow).collect());
    all.push(secret.chars().map(u32::from).map(narrow).collect());
    if secret.len() >= SHORTEST_ENCODED {
        all.extend((0..3).map(|before| in_base64(secret, before)));
    }
    all
}

/// The characters that depend on `secret` alone, when it is encoded after `before` other bytes.
fn in_base64(secret: &str, before: usize) -> Vec<u8> {
    let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..before], secret.as_bytes()].concat());
    encoded.as_bytes()[(8 * before).div_ceil(6)..8 * (before + secret.len()) / 6].into()
}
