//! Telling what people write from what is drawn at random.

use gix::bstr::ByteSlice;

use super::{MASK, count_while};

/// A longer row of letters is taken to be random.
const LONGEST_WORD: usize = 15;
const LONGEST_PLACEHOLDER: usize = 128;
/// For what only may be a secret, such as a doubtful name's value, or one line of several.
pub const SHORTEST_IN_DOUBT: usize = 8;

/// These end as `DBPASS` and `DBPWD` do, and name no password.
const NO_PASSWORDS: &str = "ASKPASS BYPASS COMPASS SURPASS TRESPASS OVERPASS UNDERPASS LOWPASS \
    HIGHPASS BANDPASS ONEPASS TWOPASS FIRSTPASS LASTPASS MULTIPASS SINGLEPASS SUBPASS RENDERPASS \
    KEEPASS GOPASS OLDPWD";

/// What messages and type declarations say where a secret could stand.
const STOCK_WORDS: &str = "\
    argument assertion boolean cannot changed command default denied disabled doesn't empty \
    enabled error expected expired failed failure false flag found from function hidden ignored \
    incorrect instead integer invalid malformed mismatch missing must none null number object \
    option optional parameter passed provided redacted required requires should skipped string \
    success that timeout true unable unauthorized undefined unexpected unknown unsupported value \
    warning when will with without";

/// The consonants that often follow each other in English and in code.
const CONSONANT_PAIRS: &str = "\
    bb bj bl br bs bt cc ch ck cl cr cs ct dd dg dl dr ds dt ff fl fr fs ft gg gh gl gm gn gr gs gt \
    hm hr hs ht kl kn ks lb lc ld lf lg lk ll lm lp ls lt lv mb ml mm mn mp ms nc nd nf ng nk nl nm \
    nn np nr ns nt nv pd ph pl pp pr ps pt rb rc rd rf rg rk rl rm rn rp rr rs rt rv rw sc sf sh sk \
    sl sm sn sp sq ss st sw tc tf th tl tm tp tr ts tt tw wh wl wn wr ws xc xp xt";

/// Whether `text` is words that one could say, and numbers of no more than three digits.
pub fn is_readable(text: &[u8]) -> bool {
    let is_consonant = |byte: &u8| byte.is_ascii_alphabetic() && !b"aeiouy".contains(byte);
    let is_common = |pair: &[u8]| {
        !pair.iter().all(is_consonant) || CONSONANT_PAIRS.as_bytes().contains_str(pair)
    };
    // A short word may be an abbreviation.
    let can_be_said =
        |word: &[u8]| word.len() < 6 || word.to_ascii_lowercase().windows(2).all(is_common);
    let is_same_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && (b.is_ascii_lowercase() || (a.is_ascii_uppercase() && b.is_ascii_uppercase()))
    };
    is_words(text)
        && text.split(|byte| !byte.is_ascii_digit()).all(|number| number.len() <= 3)
        && text.chunk_by(is_same_word).all(can_be_said)
}

/// Neither a number nor words with something between them.
pub fn looks_made_up(value: impl AsRef<[u8]>) -> bool {
    let bytes = value.as_ref();
    let is_one_run = bytes.iter().all(u8::is_ascii_alphanumeric);
    let is_mixed = is_one_run && bytes.iter().any(u8::is_ascii_digit);
    bytes.len() >= SHORTEST_IN_DOUBT
        && !bytes.iter().all(u8::is_ascii_digit)
        && (is_mixed || !is_words(bytes))
}

/// Whether `name` ends in a word such as `DBPASS`, where two are run together.
pub fn ends_in_joined_pass(name: &[u8]) -> bool {
    let before = name.strip_suffix(b"PASS").or(name.strip_suffix(b"PWD")).unwrap_or_default();
    matches!(before, [.., b'A'..=b'Z', b'A'..=b'Z'])
        && !NO_PASSWORDS.split(' ').any(|word| name.ends_with_str(word))
}

pub fn is_stock_word(text: &[u8]) -> bool {
    STOCK_WORDS.split(' ').any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `text` is words and short numbers, such as `system-overview-v2` or `nextToken`.
pub fn is_words(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric()).all(|part| {
        let (letters, digits) = part.split_at(count_while(part, |byte| byte.is_ascii_alphabetic()));
        digits.len() <= 8 && digits.iter().all(u8::is_ascii_digit) && is_word(letters)
    })
}

/// `word`, `WORD`, or several in camel case.
fn is_word(letters: &[u8]) -> bool {
    if !letters.iter().any(u8::is_ascii_lowercase) {
        return letters.len() <= LONGEST_WORD;
    }
    let humps = || letters.split(u8::is_ascii_uppercase).map(<[u8]>::len);
    humps().all(|length| length <= LONGEST_WORD) && humps().skip(1).all(|length| length >= 2)
}

/// Whether `text` stands in for a secret: `$TOKEN`, `${{ secrets.X }}`, `<password>`, `****`.
pub fn is_placeholder(text: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        is_words(name) && name.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let is_name = |name: &[u8]| is_words(name) && !name.iter().any(u8::is_ascii_digit);
    match text {
        _ if text.len() > LONGEST_PLACEHOLDER => false,
        // The default in `${TOKEN:-default}` is a value.
        _ if text.split_once_str(":-").is_some_and(|(_, default)| default.len() > 6) => false,
        [b'$', b'{' | b'(', name @ ..] | [b'{', b'{', name @ ..] => is_name(name),
        [b'<', name @ .., b'>'] | [b'{', name @ .., b'}'] => is_name(name) && is_readable(name),
        [b'$', name @ ..] | [b'%', name @ .., b'%'] => is_variable(name),
        _ => text == MASK.as_bytes() || text.find_not_byteset("*.xX").is_none(),
    }
}

/// Whether `text` begins as a call, an index, a path or a generic type does.
pub fn is_expression(text: &[u8]) -> bool {
    if has_noise(text) || has_random_argument(text) {
        return false;
    }
    let openings = ["&[", "{\"", "{'", "[\"", "['", "*const"];
    if openings.iter().any(|opening| text.starts_with_str(opening)) {
        return true;
    }
    let text = &text[count_while(text, |byte| b"&*!([<".contains(&byte))..];
    let length = count_while(text, |byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    let (name, rest) = text.split_at(length);
    let is_call = rest.starts_with_str("(") || rest.starts_with_str("::");
    if is_call && ["()", ");", "),", ")?;"].iter().any(|end| rest.ends_with_str(end)) {
        return true;
    }
    let is_applied = match rest {
        [b'(' | b'[' | b'<', inner @ ..] | [b':', b':', inner @ ..] => is_code(inner),
        [b'!', b'(' | b'[', ..] => true,
        _ => name.starts_with(b"self.") || name.starts_with(b"this."),
    };
    is_applied
        && name.len() >= 3
        && name.first().is_some_and(|byte| !byte.is_ascii_digit())
        && is_words(name)
}

/// Whether `text` has, before any string in it, what generated passwords have and code does not:
/// odd symbols, or brackets that do not pair up.
fn has_noise(text: &[u8]) -> bool {
    let code = &text[..text.find_byteset("\"'").unwrap_or(text.len())];
    let is_unclosed = |pair: &[u8; 2]| code.contains(&pair[0]) && !code.contains(&pair[1]);
    let goes_on = code.len() < text.len() || code.last().is_some_and(|last| b"([<,".contains(last));
    code.find_byteset("@#$%^+").is_some()
        || (!goes_on && [b"()", b"[]", b"<>"].into_iter().any(is_unclosed))
}

/// Whether something long and unreadable stands after a bracket, before any string.
fn has_random_argument(text: &[u8]) -> bool {
    let code = &text[..text.find_byteset("\"'").unwrap_or(text.len())];
    let arguments = &code[code.find_byteset("([{<:").unwrap_or(code.len())..];
    let mut parts = arguments.split(|byte| !byte.is_ascii_alphanumeric());
    parts.any(|part| part.len() >= 8 && !is_readable(part))
}

/// Passwords have brackets too, but with a year or with noise after them.
fn is_code(text: &[u8]) -> bool {
    is_words(text) && count_while(text, |byte| byte.is_ascii_digit()) < 3
}
