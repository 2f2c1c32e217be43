//! Converts text to index terms: normalization, word splitting, stopword removal and stemming.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashSet;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// A longer run is a hash or encoded data, and is ignored.
const MAX_WORD_BYTES: usize = 64;

static STOPWORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("stopwords.txt").split_ascii_whitespace().collect());

/// Converts `text` to Unicode NFKC, which unifies full-width letters, half-width kana and decomposed accents.
pub fn normalize_text(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(text.nfkc().collect())
    }
}

/// A class of characters that are tokenized in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WritingSystem {
    /// Letters and digits of any script that separates words with spaces.
    SpaceDelimited,
    /// Chinese characters and Hangul.
    Han,
    Katakana,
    /// Mostly grammatical particles and inflections, so it produces no terms.
    Hiragana,
}

fn get_writing_system(c: char) -> Option<WritingSystem> {
    match c {
        _ if c.is_ascii() => (c.is_ascii_alphanumeric() || c == '_').then_some(WritingSystem::SpaceDelimited),
        '\u{3041}'..='\u{309F}' => Some(WritingSystem::Hiragana),
        '\u{30A1}'..='\u{30FA}' | 'ー' => Some(WritingSystem::Katakana),
        '々' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7A3}' => Some(WritingSystem::Han),
        _ => c.is_alphanumeric().then_some(WritingSystem::SpaceDelimited),
    }
}

/// Splits the normalized `text` into runs of one writing system. Yields `(byte_offset, run, writing_system)`.
pub(crate) fn split_script_runs(text: &str) -> impl Iterator<Item = (usize, &str, WritingSystem)> {
    let mut chars = text.char_indices();
    let mut current = None;
    std::iter::from_fn(move || {
        loop {
            let (offset, next) = chars.next().map_or((text.len(), None), |(offset, c)| (offset, get_writing_system(c)));
            if current.map(|(_, script)| script) != next {
                match std::mem::replace(&mut current, next.map(|script| (offset, script))) {
                    Some((start, WritingSystem::SpaceDelimited)) if offset - start > MAX_WORD_BYTES => {}
                    Some((start, script)) => return Some((start, &text[start..offset], script)),
                    None => {}
                }
            } else if offset == text.len() {
                return None;
            }
        }
    })
}

/// Yields the overlapping character pairs of `run`, or `run` itself if it has one character.
pub(crate) fn iter_bigrams(run: &str) -> impl Iterator<Item = &str> {
    let starts = run.char_indices().map(|(offset, _)| offset);
    starts.clone().zip(starts.skip(2).chain([run.len()])).map(|(start, end)| &run[start..end])
}

/// Calls `visit` for each word of the normalized `text`. In a script without spaces, each bigram is a word.
pub(crate) fn visit_words<'t>(text: &'t str, mut visit: impl FnMut(&'t str)) {
    for (_, run, script) in split_script_runs(text) {
        match script {
            WritingSystem::SpaceDelimited => visit(run),
            WritingSystem::Han | WritingSystem::Katakana => {
                for bigram in iter_bigrams(run) {
                    visit(bigram);
                }
            }
            WritingSystem::Hiragana => {}
        }
    }
}

/// Calls `visit` for each term of `word`: `retri`, `count` and `retrycount` for `retryCount`.
pub(crate) fn visit_terms(word: &str, mut visit: impl FnMut(&str)) {
    if word.chars().next().and_then(get_writing_system) != Some(WritingSystem::SpaceDelimited) {
        return visit(word);
    }
    let mut visit_part = |part: &str| {
        if part.chars().nth(1).is_some() && !is_stopword(part) {
            visit(&stem_word(part));
        }
    };
    if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return visit_part(word);
    }
    let parts: Vec<_> = split_identifier(word).map(fold_case_and_accents).collect();
    for part in &parts {
        visit_part(part);
    }
    if parts.len() > 1 {
        visit_part(&parts.concat());
    }
}

/// Returns the terms of `text` in order, including repeats. `text` must be a result of [`normalize_text`].
pub fn extract_terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    visit_words(text, |word| visit_terms(word, |term| terms.push(term.to_owned())));
    terms
}

/// Converts `word` to lowercase and removes its accents.
pub(crate) fn fold_case_and_accents(word: &str) -> String {
    if word.is_ascii() {
        return word.to_ascii_lowercase();
    }
    word.to_lowercase().nfd().filter(|c| !('\u{300}'..='\u{36F}').contains(c)).collect()
}

/// Returns whether the lowercase `word` is in `stopwords.txt`.
pub(crate) fn is_stopword(word: &str) -> bool {
    STOPWORDS.contains(word)
}

/// Returns the English Snowball stem of the lowercase `word`.
pub(crate) fn stem_word(word: &str) -> Cow<'_, str> {
    Stemmer::create(Algorithm::English).stem(word)
}

/// Splits `word` at each `_`, and where an uppercase letter follows a lowercase letter.
fn split_identifier(word: &str) -> impl Iterator<Item = &str> {
    word.split('_').flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let mut pairs = rest.chars().zip(rest.char_indices().skip(1));
            let case_boundary = pairs.find(|(previous, (_, c))| previous.is_lowercase() && c.is_uppercase());
            let part;
            (part, rest) = rest.split_at(case_boundary.map_or(rest.len(), |(_, (offset, _))| offset));
            (!part.is_empty()).then_some(part)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_terms(text: &str) -> String {
        extract_terms(&normalize_text(text)).join(" ")
    }

    #[test]
    fn identifier_yields_its_parts_and_their_concatenation() {
        assert_eq!(format_terms("the retryCount"), "retri count retrycount");
        assert_eq!(format_terms("RETRY_COUNT"), format_terms("retryCount"));
    }

    #[test]
    fn cjk_text_yields_same_bigrams_for_any_character_width() {
        assert_eq!(format_terms("請求書の額をログインAPIで"), "請求 求書 額 ログ グイ イン api");
        assert_eq!(format_terms("認証ﾛｸﾞＡＰＩ"), format_terms("認証ログAPI"));
    }

    #[test]
    fn accented_and_unaccented_words_yield_same_term() {
        assert_eq!(format_terms("Café cafe\u{301} CAFE"), "cafe cafe cafe");
    }
}
