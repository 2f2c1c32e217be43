//! Converts a prompt to weighted query terms, each with its variants in the index.

use foldhash::HashSet;

use crate::index::{InvertedIndex, QueryTerm, TermVariant};
use crate::segment::{self, SegmentKind};
use crate::tokenize::{
    self, WritingSystem, fold_case_and_accents, is_stopword, iter_bigrams, normalize_text, split_script_runs,
    stem_word, visit_terms,
};
use crate::{lexicon, spelling};

/// The weight of a word that occurs in prompts on any topic, and of a single Han character.
const COMMON_TERM_WEIGHT: f32 = 0.6;
/// The weight of one part of an identifier. The whole identifier has weight 1.
const IDENTIFIER_PART_WEIGHT: f32 = 0.6;
/// Each segment kind's maximum weight per term and maximum total weight. The total prevents a pasted log from
/// outweighing the user's prose.
const SEGMENT_WEIGHTS: [(SegmentKind, f32, f32); 3] =
    [(SegmentKind::Prose, 1.0, f32::MAX), (SegmentKind::Pasted, 1.0, 16.0), (SegmentKind::Noise, 0.2, 2.0)];
/// The confidence of a synonym of a word that is itself in the index.
const SYNONYM_WEIGHT: f32 = 0.6;
/// The confidence of a synonym of a word that is not in the index, and the weight of a corrected typo.
const SUBSTITUTE_TERM_WEIGHT: f32 = 0.8;
/// The confidence of a synonym in another language.
const TRANSLATION_WEIGHT: f32 = 0.9;
/// The number of words per prompt for which typo correction is attempted.
const MAX_CORRECTIONS: usize = 6;
/// A term that is in no item indicates a different topic, so it counts this many times in the query length.
const UNKNOWN_TERM_LENGTH_FACTOR: f32 = 1.75;
/// The factor is lower for a script without spaces, where an unknown term may not be a word.
const UNKNOWN_CJK_TERM_LENGTH_FACTOR: f32 = 0.6;

/// A parsed prompt.
pub struct SearchQuery {
    /// The distinct terms, for [`InvertedIndex::compute_scores`].
    pub terms: Vec<QueryTerm>,
    /// The input for the embedding model, which supports only English: the user's prose, then the pasted text.
    pub english_text: String,
}

impl SearchQuery {
    /// Parses `prompt`, using `index` to correct typos and to select the variants of each term.
    pub fn parse_prompt(index: &InvertedIndex, prompt: &str) -> Self {
        let segments = segment::segment_prompt(prompt);
        let mut parser = QueryParser { index, terms: Vec::new(), seen_keys: HashSet::default(), correction_count: 0 };
        let mut english_text = String::new();
        for (kind, max_weight, max_total_weight) in SEGMENT_WEIGHTS {
            let text = normalize_text(&segments[kind as usize]);
            let first_index = parser.terms.len();
            parser.parse_segment(&text, kind);
            let new_terms = &mut parser.terms[first_index..];
            let scale = max_weight.min(max_total_weight / new_terms.iter().map(|term| term.weight).sum::<f32>());
            for term in new_terms {
                term.weight *= scale;
            }
            if kind != SegmentKind::Noise {
                english_text.push_str(&translate_to_english(&text));
            }
        }
        Self { terms: parser.terms, english_text }
    }

    /// Returns the sum of the term weights, with a length factor applied to each term that is not in the index.
    pub fn get_weighted_length(&self) -> f32 {
        let get_length_factor = |term: &QueryTerm| {
            if !term.variants.is_empty() {
                1.0
            } else if term.key.is_ascii() {
                UNKNOWN_TERM_LENGTH_FACTOR
            } else {
                UNKNOWN_CJK_TERM_LENGTH_FACTOR
            }
        };
        self.terms.iter().map(|term| term.weight * get_length_factor(term)).sum()
    }

    /// Returns whether any term is not a common word. False for prompts such as "continue" and "undo that change".
    pub fn has_content_terms(&self) -> bool {
        self.terms.iter().any(|term| !lexicon::get_entry(&term.key).is_some_and(|entry| entry.is_common))
    }
}

/// Translates the Japanese lexicon words in `text`, and replaces other non-ASCII characters with spaces.
fn translate_to_english(mut text: &str) -> String {
    let mut english_text = String::new();
    while let Some(c) = text.chars().next() {
        let lexicon_word = lexicon::find_longest_prefix_word(text);
        if let Some(entry) = lexicon_word.and_then(lexicon::get_entry) {
            for synonym in entry.synonyms.iter().take(2) {
                english_text.extend([" ", if synonym.word.is_ascii() { synonym.word } else { "" }]);
            }
        }
        english_text.push(if c.is_ascii() { c } else { ' ' });
        text = &text[lexicon_word.map_or(c.len_utf8(), str::len)..];
    }
    english_text
}

struct QueryParser<'a> {
    index: &'a InvertedIndex,
    terms: Vec<QueryTerm>,
    seen_keys: HashSet<String>,
    correction_count: usize,
}

impl QueryParser<'_> {
    fn parse_segment(&mut self, text: &str, kind: SegmentKind) {
        let mut seen_words = HashSet::default();
        let mut previous = None;
        // A Japanese lexicon word can span several runs, and can end inside one.
        let mut parsed_end = 0;
        for (start, run, script) in split_script_runs(text) {
            if script != WritingSystem::SpaceDelimited {
                parsed_end = self.parse_cjk_run(text, start.max(parsed_end), start + run.len(), script);
            } else if seen_words.insert(run) {
                self.parse_delimited_word(run, kind);
            }
            if let Some((end, previous_run)) = previous.replace((start + run.len(), run))
                && kind == SegmentKind::Prose
                && end + 1 == start
            {
                self.parse_compound_word(previous_run, run);
            }
        }
    }

    fn parse_delimited_word(&mut self, word: &str, kind: SegmentKind) {
        let mut terms = Vec::new();
        visit_terms(word, |term| terms.push(term.to_owned()));
        let term_count = terms.len();
        for (position, term) in (1..).zip(terms) {
            let is_unknown = !self.index.contains_term(&term) && lexicon::get_entry(&term).is_none();
            let has_digit = term.contains(|c: char| c.is_ascii_digit());
            // Ids and quantities do not indicate the topic. A three-digit number may be an HTTP status.
            if has_digit && is_unknown || term.len() != 3 && term.bytes().all(|byte| byte.is_ascii_digit()) {
                continue;
            }
            if is_unknown && term_count == 1 && kind == SegmentKind::Prose && self.correction_count < MAX_CORRECTIONS {
                self.correction_count += 1;
                if let Some(correction) = spelling::correct_typo(self.index, &fold_case_and_accents(word)) {
                    self.add_term(&correction, vec![correction.clone()], SUBSTITUTE_TERM_WEIGHT);
                    continue;
                }
            }
            // The last term is the whole word.
            let weight = if position < term_count { IDENTIFIER_PART_WEIGHT } else { 1.0 };
            self.add_term(&term, vec![term.clone()], weight);
        }
    }

    /// Adds the concatenation of two adjacent words if it is a known term, such as `rollback` for "roll back".
    fn parse_compound_word(&mut self, first: &str, second: &str) {
        let joined = fold_case_and_accents(&[first, second].concat());
        if first.len() > 1 && second.len() > 1 && joined.is_ascii() && !is_stopword(&joined) {
            let term = stem_word(&joined);
            // Part of the second word must remain after stemming: "care ful" is not a compound.
            if term.len() > first.len() + 1 && (self.index.contains_term(&term) || lexicon::get_entry(&term).is_some())
            {
                self.add_term(&term, vec![term.to_string()], 1.0);
            }
        }
    }

    /// Parses `text[start..end]` as lexicon words and the text between them.
    ///
    /// Returns the offset at which parsing stopped, which exceeds `end` if the last word continues in the next run.
    fn parse_cjk_run(&mut self, text: &str, mut start: usize, end: usize, script: WritingSystem) -> usize {
        let mut offset = start;
        while offset < end
            && let Some(c) = text[offset..].chars().next()
        {
            match lexicon::find_longest_prefix_word(&text[offset..]) {
                Some(word) => {
                    self.parse_non_lexicon_run(&text[start..offset], script);
                    self.add_term(word, tokenize::extract_terms(word), 1.0);
                    offset += word.len();
                    start = offset;
                }
                None => offset += c.len_utf8(),
            }
        }
        self.parse_non_lexicon_run(&text[start..offset], script);
        offset
    }

    fn parse_non_lexicon_run(&mut self, run: &str, script: WritingSystem) {
        let length = run.chars().count();
        match script {
            WritingSystem::Katakana if length > 1 => {
                self.add_term(run, tokenize::extract_terms(run.trim_end_matches('ー')), 1.0)
            }
            WritingSystem::Han => {
                for (position, bigram) in iter_bigrams(run).enumerate() {
                    // Most words have two characters, so every second bigram spans a word boundary.
                    if position % 2 == 0 || self.index.contains_term(bigram) {
                        self.add_term(bigram, vec![bigram.into()], if length == 1 { COMMON_TERM_WEIGHT } else { 1.0 });
                    }
                }
            }
            _ => {}
        }
    }

    /// Adds the word `key`, whose index terms are `terms`, with its synonyms. Ignores a repeated `key`.
    fn add_term(&mut self, key: &str, terms: Vec<String>, weight: f32) {
        if !self.seen_keys.insert(key.into()) {
            return;
        }
        let is_indexed =
            |terms: &[String]| !terms.is_empty() && terms.iter().all(|term| self.index.contains_term(term));
        let mut variants = Vec::new();
        if is_indexed(&terms) {
            variants.push(TermVariant { terms, confidence: 1.0 });
        }
        let synonym_confidence = if variants.is_empty() { SUBSTITUTE_TERM_WEIGHT } else { SYNONYM_WEIGHT };
        let entry = lexicon::get_entry(key);
        let synonyms = entry.map_or(&[][..], |entry| &entry.synonyms);
        for synonym in synonyms.iter().filter(|synonym| is_indexed(&synonym.terms)) {
            let confidence =
                if synonym.word.is_ascii() == key.is_ascii() { synonym_confidence } else { TRANSLATION_WEIGHT };
            variants.push(TermVariant { terms: synonym.terms.clone(), confidence });
        }
        let weight = if entry.is_some_and(|entry| entry.is_common) { weight * COMMON_TERM_WEIGHT } else { weight };
        self.terms.push(QueryTerm { weight, variants, key: key.into() });
    }
}
