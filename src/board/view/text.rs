//! Text from tasks and from git. Its tokens are masked, since git masks nothing and neither did
//! 0.1.0 and 0.2.0.

use git_workit::text::{clip, mask_tokens};
use maud::{Markup, html};

use crate::render::page;

/// How far past the end of a headline a token may reach.
const LONGEST_TOKEN: usize = 4000;

pub fn escape(text: &str) -> String {
    page::escape(&mask_tokens(text))
}

/// Masked first, since half of a token has no shape.
pub fn headline(text: &str, limit: usize) -> String {
    git_workit::text::headline(&mask_tokens(&clip(text, limit + LONGEST_TOKEN)), limit)
}

/// One line of stored text. A long path or name may break between its words.
pub fn words(text: &str) -> Markup {
    html! { @for (n, part) in escape(text).split_inclusive(['/', '_']).enumerate() { @if n > 0 { wbr; } (part) } }
}

/// Several lines of stored text.
pub fn lines(text: &str) -> String {
    Vec::from_iter(mask_tokens(text).lines().map(page::escape)).join("\n")
}

/// A sentence of ours, in which backticks mark commands.
pub fn advice(text: &str) -> Markup {
    html! { @for (n, part) in escape(text).split('`').enumerate() { @if n % 2 == 1 { code { (part) } } @else { (part) } } }
}
