//! Finds where sentences end. In doubt none does, since two edits to one sentence conflict.

use super::tokens::{Token, TokenKind};

/// A capitalised word of at most this many letters may be cut short, as `Dr` and `Prof` are.
const SHORT_WORD: usize = 4;
/// Abbreviations whose shape does not give them away.
const ABBREVIATIONS: [&str; 8] = ["etc", "incl", "excl", "approx", "esp", "resp", "ca", "al"];
/// The marks that open a quotation or an aside, each with the one that closes it.
const ENCLOSING: [(char, char); 10] = [
    ('"', '"'),
    ('“', '”'),
    ('„', '“'),
    ('‘', '’'),
    ('\'', '\''),
    ('«', '»'),
    ('「', '」'),
    ('(', ')'),
    ('（', '）'),
    ('[', ']'),
];

/// The index of the first token of each sentence but the first.
pub(super) fn starts(tokens: &[Token]) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut awaited = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if at > 0 && awaited.is_empty() && follows_stop(tokens, at) {
            starts.push(at);
        }
        follow_quotes(token, &mut awaited);
    }
    starts
}

/// Keeps `awaited` to the closing marks that are still to come.
fn follow_quotes(token: &Token, awaited: &mut Vec<char>) {
    if token.text.starts_with('`') {
        return;
    }
    for sign in token.text.chars() {
        let may_be_apostrophe = matches!(sign, '\'' | '’');
        if may_be_apostrophe && token.role == TokenKind::Word {
            continue;
        }
        let is_closing = awaited.pop_if(|closing| *closing == sign).is_some();
        if is_closing || (may_be_apostrophe && token.space.is_empty()) {
            continue;
        }
        let pair = ENCLOSING.iter().find(|(opening, _)| *opening == sign);
        awaited.extend(pair.map(|(_, closing)| closing));
    }
}

/// Whether a full stop, and any marks that close with it, stand before `at`. A dot before lower
/// case or a digit ends nothing, and nor does an ellipsis.
fn follows_stop(tokens: &[Token], at: usize) -> bool {
    let next = &tokens[at];
    let goes_on = next
        .text
        .starts_with(|c: char| c.is_lowercase() || c.is_ascii_digit());
    if next.role == TokenKind::Stop || goes_on {
        return false;
    }
    if next.space.is_empty() {
        // Only the stops of Chinese and Japanese need no space after them.
        let stop = &tokens[at - 1];
        return next.role == TokenKind::Word
            && stop.role == TokenKind::Stop
            && !stop.text.is_ascii();
    }
    let closing = tokens[..at]
        .iter()
        .rev()
        .take_while(|token| token.role == TokenKind::Mark && token.space.is_empty());
    match &tokens[..at - closing.count()] {
        [.., word, stop] if stop.text == "." => {
            stop.role == TokenKind::Stop && word.text != "." && !is_abbreviation(word.text)
        }
        [.., _, stop] => stop.role == TokenKind::Stop,
        _ => false,
    }
}

/// Such as `e.g`, `vs`, `Dr` or an initial.
fn is_abbreviation(word: &str) -> bool {
    let is_short =
        |part: &str, most| part.chars().count() <= most && part.chars().all(char::is_alphabetic);
    let is_dotted = word.contains('.') && word.split('.').all(|part| is_short(part, 2));
    let is_title = is_short(word, SHORT_WORD)
        && word.starts_with(char::is_uppercase)
        && word.chars().skip(1).all(char::is_lowercase);
    let is_consonant = |c: char| c.is_ascii_lowercase() && !"aeiouy".contains(c);
    let has_no_vowel = is_short(word, 3) && word.chars().all(is_consonant);
    is_dotted || is_title || has_no_vowel || ABBREVIATIONS.contains(&word)
}
