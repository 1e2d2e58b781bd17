//! Secrets that are known by their value, whatever they look like.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine as _};

use super::encoding::OTHER;
use super::{Secret, find_shapes, find_with, replace, variables};

/// A shorter value in base64 could be there by chance.
const SHORTEST_ENCODED: usize = 8;

/// Masks the secrets of some variables, and every well-known shape too.
#[derive(Clone, Default)]
pub struct Values(Option<AhoCorasick>);

impl Values {
    /// Takes the secrets from among these names and values.
    pub fn of(variables: &[(String, String)]) -> Self {
        let secrets = variables.iter().flat_map(|(name, value)| variables::secrets(name, value));
        let spellings: BTreeSet<_> = secrets.flat_map(|secret| spellings(&secret)).collect();
        if spellings.is_empty() {
            return Self::default();
        }
        // It fails only past two thousand million states.
        Self(AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings).ok())
    }

    fn find_in_text(&self, text: &[u8]) -> Vec<Range<usize>> {
        self.0.iter().flat_map(|values| values.find_iter(text)).map(|it| it.range()).collect()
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

/// The ways to write `secret` that taking the escapes off a text does not undo.
fn spellings(secret: &str) -> Vec<Vec<u8>> {
    let json = secret.replace('\\', "\\\\").replace('"', "\\\"");
    let in_ascii = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x80) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let ascii_json = json.encode_utf16().map(in_ascii).collect();
    let xml = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let texts = [
        secret.into(),
        json,
        ascii_json,
        xml.replace('"', "&quot;"),
        xml,
        secret.replace(' ', "+"),
    ];
    let mut all = Vec::from(texts.map(String::into_bytes));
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
