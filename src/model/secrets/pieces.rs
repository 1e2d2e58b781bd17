//! What is left of a value that a program has shortened, as in `'Zq8wKfT3mN7v...d4HsY6cJ1gUe5'`.

use std::collections::HashSet;
use std::ops::Range;

use super::words::{SHORTEST_IN_DOUBT, is_readable, is_words, looks_made_up};

/// Letters that nobody could say are taken to be random from this many on.
const SHORTEST_UNREADABLE: usize = 12;
/// A value with fewer letters may be a time or an address, whose pieces are everywhere.
const FEWEST_LETTERS: usize = 4;

/// Every row of [`SHORTEST_IN_DOUBT`] bytes in the secrets that look made up.
#[derive(Clone, Default)]
pub struct Pieces(HashSet<[u8; SHORTEST_IN_DOUBT]>);

impl Pieces {
    pub fn add(&mut self, secret: &str) {
        // Other addresses begin as a webhook's does.
        let own = secret.rsplit_once('/').filter(|_| secret.contains("://"));
        let own = own.map_or(secret, |(_, end)| end).as_bytes();
        let letters = own.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
        if looks_made_up(own) && letters >= FEWEST_LETTERS {
            self.0.extend(own.windows(SHORTEST_IN_DOUBT).filter_map(<[u8]>::first_chunk));
        }
    }

    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        if self.0.is_empty() {
            return found;
        }
        let rows = text.windows(SHORTEST_IN_DOUBT).enumerate();
        for (at, _) in rows.filter(|(_, row)| self.0.contains(*row)) {
            match found.last_mut() {
                Some(last) if at < last.end => last.end = at + SHORTEST_IN_DOUBT,
                _ => found.push(at..at + SHORTEST_IN_DOUBT),
            }
        }
        found.retain(|piece| is_random(&text[piece.clone()]));
        found
    }
}

/// The `production` of `production-x7Kq9Zw2` is a word like any other.
fn is_random(piece: &[u8]) -> bool {
    let is_one_run = piece.iter().all(u8::is_ascii_alphanumeric);
    !is_words(piece) || (is_one_run && piece.len() >= SHORTEST_UNREADABLE && !is_readable(piece))
}
