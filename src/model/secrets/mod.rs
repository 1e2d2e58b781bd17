//! Masks secrets in what is about to be published.
//!
//! What a program prints is searched for every well-known shape, and for the values of secret
//! variables (`values`). What people write is searched only for tokens, and for values that look
//! made up (`prose`, `stored`).
//!
//! The bytes are read in every way that could hide a shape (`encoding`, `escapes`). Each reading is
//! searched (`tokens`, `labelled`, `private_keys`), and only the bytes of what is found are replaced.
//! Every search is linear, and plain text compiles no regular expression.

mod commands;
mod dotenv;
mod encoding;
mod escapes;
mod first_release;
mod headers;
mod labelled;
mod pieces;
mod private_keys;
mod programs;
mod prose;
mod stored;
mod syntax;
mod tokens;
mod values;
mod variables;
mod words;
mod wrapped;

use std::ops::Range;

pub use commands::{Recording, mask_arguments};
pub use dotenv::{is_env_file, variables_in};
use encoding::Encoding;
use escapes::Unescaped;
pub use prose::mask_tokens;
pub use stored::masked_file;
pub use values::Values;

pub const MASK: &str = "[masked]";

/// What the user is told when something is stored with a mask in it.
pub const NOTICE: &str = "a secret was stored as [masked]";

/// Where a secret lies.
#[derive(Clone, Debug)]
pub struct Secret {
    pub bytes: Range<usize>,
    encoding: Encoding,
}

impl Secret {
    /// One in plain text.
    fn at(bytes: Range<usize>) -> Self {
        Self { bytes, encoding: Encoding::Bytes }
    }

    /// This secret, or a part of it, in another place.
    pub fn moved_to(&self, bytes: Range<usize>) -> Self {
        Self { bytes, encoding: self.encoding }
    }
}

/// Finds secrets in one reading of some bytes.
type Search<'a> = &'a dyn Fn(&[u8]) -> Vec<Range<usize>>;

/// Every well-known shape.
fn find_shapes(text: &[u8]) -> Vec<Range<usize>> {
    [tokens::find(text), labelled::find(text), private_keys::find(text)].concat()
}

/// The secrets in any reading of `bytes`, in order and apart from each other.
fn find_with(bytes: &[u8], search: Search) -> Vec<Secret> {
    let mut secrets = Vec::new();
    for (encoding, offset) in Encoding::candidates(bytes) {
        let place = |character: usize| offset + character * encoding.width();
        for found in find_in_text(&encoding.narrow(&bytes[offset..]), &escapes::LAYERS, search) {
            secrets.push(Secret { bytes: place(found.start)..place(found.end), encoding });
        }
    }
    join_overlapping(secrets)
}

/// Searches `text` as it is, and again after taking off each layer of escapes.
fn find_in_text(text: &[u8], layers: &[escapes::Layer], search: Search) -> Vec<Range<usize>> {
    let mut found = search(text);
    for (depth, &layer) in layers.iter().enumerate() {
        if let Some(plain) = Unescaped::new(text, layer) {
            let inner = find_in_text(&plain.text, &layers[depth + 1..], search);
            found.extend(inner.into_iter().map(|range| plain.source_of(range)));
            break;
        }
    }
    found
}

fn join_overlapping(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.bytes.start);
    secrets.dedup_by(|next, kept| {
        let overlaps = next.bytes.start <= kept.bytes.end;
        if overlaps {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
        }
        overlaps
    });
    secrets
}

/// `bytes` with `[masked]` in place of each of `secrets`, which may overlap.
pub fn replace(bytes: &[u8], secrets: Vec<Secret>) -> Vec<u8> {
    let (mut masked, mut done) = (Vec::with_capacity(bytes.len()), 0);
    for secret in join_overlapping(secrets) {
        masked.extend_from_slice(&bytes[done..secret.bytes.start]);
        secret.encoding.write(MASK, &mut masked);
        // Wide text is also found in the other byte order, a zero byte further on.
        masked.resize(masked.len() + secret.bytes.len() % secret.encoding.width(), 0);
        done = secret.bytes.end;
    }
    masked.extend_from_slice(&bytes[done..]);
    masked
}

/// `text` with well-known shapes of secrets replaced by `[masked]`.
pub fn mask(text: &str) -> String {
    Values::default().mask(text)
}

/// How many bytes at the start of `text` are `wanted`.
fn count_while(text: &[u8], wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !wanted(byte)).unwrap_or(text.len())
}

/// Neither a space nor a control character.
fn is_visible(byte: u8) -> bool {
    byte > b' ' && byte != 0x7f
}
