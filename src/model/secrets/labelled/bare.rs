//! A value with no quotes. It is masked unless it is clearly code or a message.

use std::ops::Range;

use gix::bstr::ByteSlice;

use super::{Kind, Label, Separator};
use crate::model::secrets::syntax::{JUDGED_BYTES, before_escape, blanks, fold, is_quote};
use crate::model::secrets::words::{
    is_expression, is_placeholder, is_readable, is_stock_word, is_words,
};
use crate::model::secrets::{count_while, is_visible};

impl Label<'_> {
    pub(super) fn bare_value(&self, text: &[u8], separator: Separator) -> Option<Range<usize>> {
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
        let stands_in = [unpunctuated, in_string, core].into_iter().any(is_placeholder);
        if stands_in || is_stock_word(core) || self.is_folder(value) {
            return false;
        }
        if separator == Separator::Tight && self.is_variable() {
            return true;
        }
        let name = core.trim_start_with(|c| "&*`([".contains(c));
        if is_expression(value) || (self.is_doubtful() && is_words(name)) {
            return false;
        }
        let is_plain = name.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-.'".contains(byte));
        if !(is_plain && is_readable(name)) {
            return true;
        }

        // It is made of words, so only its surroundings can tell.
        let is_in_code = value[core.len()..].find_byteset(",;)").is_some();
        let is_code = (is_in_code || separator == Separator::Assignment || rest.starts_with(b" }"))
            && self.is_identifier(name, is_in_code);
        let is_message = separator != Separator::Tight && !is_in_code && self.is_prose(name, rest);
        !(is_code || is_message)
    }

    /// Whether `name` is that of a variable or a type, given that code could stand here.
    fn is_identifier(&self, name: &[u8], is_in_code: bool) -> bool {
        let folded = fold(name);
        let repeats_label = folded.contains_str(self.ending) && !name.contains(&b'-');
        if self.kind != Kind::Password {
            return repeats_label || name.len() < 6 || name.find_byteset("_.").is_some();
        }
        // People do choose `MyPassword` and `my_password`.
        folded == self.ending.as_bytes()
            || (repeats_label && (name.contains(&b'.') || (is_in_code && name.contains(&b'_'))))
    }

    /// Whether `word` and what follows it read as a sentence.
    fn is_prose(&self, word: &[u8], rest: &[u8]) -> bool {
        let line = &rest[blanks(rest)..];
        let line = &line[..count_while(line, |byte| byte >= b' ' && !b"\\\"".contains(&byte))];
        let is_word = |field: &&[u8]| field.iter().all(u8::is_ascii_lowercase);
        let more_words = line.fields().take_while(is_word).count();
        let is_inflected = ["ed", "ing", "ion"].iter().any(|end| word.ends_with_str(end));
        let is_seldom_a_word = self.kind != Kind::Password || self.name == b"secret";
        let is_one_word = word.iter().skip(1).all(u8::is_ascii_lowercase);
        let is_sentence = more_words > 1 || line.fields().next().is_some_and(is_stock_word);
        is_one_word && ((is_inflected && more_words > 0) || (is_seldom_a_word && is_sentence))
    }
}
