//! Corrects a misspelled query word to a term in the index.

use crate::index::InvertedIndex;
use crate::tokenize::stem_word;

/// In a shorter word, a single edit too often produces another valid word.
const MIN_WORD_LENGTH: usize = 6;
/// The minimum stem length for which substituting a letter is tried.
const MIN_LENGTH_FOR_SUBSTITUTION: usize = 7;

/// Returns the term with the highest document frequency that is one edit away from the lowercase `word`.
///
/// The first letter is assumed to be correct. Returns `None` if `word` is too short or has no such term.
pub(crate) fn correct_typo(index: &InvertedIndex, word: &str) -> Option<String> {
    if word.len() < MIN_WORD_LENGTH || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    let mut best_term = None;
    let mut best_frequency = 0;
    let mut try_candidate = |term: &str| {
        let frequency = index.get_document_frequency(term);
        if frequency > best_frequency && term.len() >= MIN_WORD_LENGTH - 1 {
            best_term = Some(term.to_owned());
            best_frequency = frequency;
        }
    };
    // A typo in the suffix changes the stem, so transpositions, deletions and final vowels are tried before stemming.
    for offset in 1..word.len() - 1 {
        let (prefix, rest) = word.split_at(offset);
        try_candidate(&stem_word(&[prefix, &rest[1..2], &rest[..1], &rest[2..]].concat()));
        try_candidate(&stem_word(&[prefix, &rest[1..]].concat()));
    }
    for offset in word.len() - 3..word.len() {
        for vowel in ["a", "e", "i", "o"] {
            try_candidate(&stem_word(&[&word[..offset], vowel, &word[offset..]].concat()));
        }
    }
    // Insertions and substitutions are applied to the stem, because stemming each candidate would be too slow.
    let stem = stem_word(word);
    let mut candidate = String::new();
    for replaced_count in 0..=usize::from(stem.len() >= MIN_LENGTH_FOR_SUBSTITUTION) {
        for offset in 1..=stem.len() - replaced_count {
            for letter in 'a'..='z' {
                candidate.clear();
                candidate.push_str(&stem[..offset]);
                candidate.push(letter);
                candidate.push_str(&stem[offset + replaced_count..]);
                try_candidate(&candidate);
            }
        }
    }
    best_term
}
