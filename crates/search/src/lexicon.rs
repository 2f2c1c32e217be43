//! The built-in word lists, which are independent of the workspace.
//!
//! `common.txt` lists words that occur in prompts on any topic. Each line of `synonyms.txt` is a group of equivalent
//! programming terms, in English and Japanese.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::tokenize::{extract_terms, stem_word};

/// The properties of one word.
#[derive(Default)]
pub(crate) struct LexiconEntry {
    /// Whether the word is in `common.txt`.
    pub is_common: bool,
    pub synonyms: Vec<Synonym>,
}

/// A word from `synonyms.txt`.
#[derive(Clone)]
pub(crate) struct Synonym {
    pub word: &'static str,
    /// The index terms of `word`.
    pub terms: Vec<String>,
}

/// The key of an English word is its stem.
static LEXICON: LazyLock<HashMap<String, LexiconEntry>> = LazyLock::new(|| {
    let mut entries = HashMap::<_, LexiconEntry>::default();
    for word in include_str!("common.txt").split_whitespace() {
        entries.entry(stem_word(word).into_owned()).or_default().is_common = true;
    }
    for line in include_str!("synonyms.txt").lines() {
        let group: Vec<_> = line.split_whitespace().map(|word| Synonym { word, terms: extract_terms(word) }).collect();
        for Synonym { word, .. } in &group {
            let others = group.iter().filter(|other| other.word != *word).cloned();
            entries.entry(stem_word(word).into_owned()).or_default().synonyms.extend(others);
        }
    }
    entries
});

/// Returns the entry for `term`, which is an English stem or a Japanese word.
pub(crate) fn get_entry(term: &str) -> Option<&'static LexiconEntry> {
    LEXICON.get(term)
}

/// Returns the longest lexicon word of two or more non-ASCII characters that is a prefix of `text`.
pub(crate) fn find_longest_prefix_word(text: &str) -> Option<&str> {
    const MAX_WORD_CHARS: usize = 9;
    let last_chars = text.char_indices().take(MAX_WORD_CHARS).take_while(|(_, c)| !c.is_ascii()).skip(1);
    last_chars.map(|(offset, c)| &text[..offset + c.len_utf8()]).filter(|word| LEXICON.contains_key(*word)).last()
}
