//! Text from tasks and from git. Its tokens are masked, since git masks nothing and neither did
//! 0.1.0 and 0.2.0.

use git_workit::text::{clip, mask_tokens};
use maud::{Markup, html};

use super::Site;
use crate::board::lists;
use crate::render::page;

const UNFOLDED_CHARS: usize = 400;
const UNFOLDED_LINES: usize = 5;
/// How far past a cut a token may reach.
const LONGEST_TOKEN: usize = 4000;

pub fn escape(text: &str) -> String {
    page::escape(&mask_tokens(text))
}

/// Masked first, since half of a token has no shape.
pub fn gist(text: &str, limit: usize) -> String {
    git_workit::text::gist(&mask_tokens(&clip(text, limit + LONGEST_TOKEN)), limit)
}

impl Site<'_> {
    /// Stored text of any length. The end of a long one is folded away.
    pub(super) fn text(&self, text: &str) -> Markup {
        let limit = self.length(lists::TEXT);
        let masked = lines(&clip(text.trim(), limit + LONGEST_TOKEN));
        let shown = clip(&masked, limit);
        let long = shown.char_indices().nth(UNFOLDED_CHARS).map(|(at, _)| at);
        let fold = shown.match_indices('\n').nth(UNFOLDED_LINES - 1).map(|(at, _)| at);
        let fold =
            fold.into_iter().chain(long.map(|at| shown[..at].rfind(' ').unwrap_or(at))).min();
        let (start, end) = shown.split_at(fold.unwrap_or(shown.len()));
        html! { div.text {
            p { (start) @if !end.is_empty() { span.cut { " …" } } }
            @if !end.is_empty() { details { summary { "The rest" } p { (end.trim_start()) } } }
            @if shown != masked { (self.more(lists::TEXT, "This text is cut.")) }
        } }
    }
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
