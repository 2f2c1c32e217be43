//! Matches content checks against a file. A pattern is compiled only when a text could match it.

mod code_pattern;

use std::ops::Range;
use std::sync::OnceLock;

use ast_grep_language::SupportLang;
use pathrule_shell::placeholder::UNKNOWN_PLACEHOLDER;
use pathrule_shell::syntax_tree::ParseLimitError;
use pathrule_shell::text_expression::TextTooLargeError;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind, Repetition};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::code_pattern::CodePattern;
use crate::content::{FileContent, SUPPORTED_LANGUAGES};
use crate::finding::Check;

const MAX_MATCHES: usize = 200_000;
/// Searching for more prefixes than this is slower than running the regex.
const MAX_LITERAL_PREFIXES: usize = 4;
/// With a lower limit, an alternation of hundreds of patterns falls back to an engine that is 1,000 times slower.
const MAX_PREFILTER_BYTES: usize = 256 << 20;

/// One `forbid_text`, `forbid_code`, `require_text` or `when_text` pattern, or the number in `max_lines`, compiled lazily.
pub struct ContentMatcher {
    /// The type of check.
    pub check: Check,
    /// The source of the pattern.
    pub pattern: String,
    /// Literals of which one starts every match, or `None` if there are more than [`MAX_LITERAL_PREFIXES`].
    literal_prefixes: OnceLock<Option<Vec<String>>>,
    regex: OnceLock<Option<Regex>>,
    code_patterns: OnceLock<Box<[OnceLock<Option<CodePattern>>; SUPPORTED_LANGUAGES.len()]>>,
}

/// One location at which a text violates a check. A `require_text` violation has no location and is the default value.
#[derive(Clone, Debug, Default)]
pub struct Violation {
    /// The 0-based lines that the match spans.
    pub line_range: Range<usize>,
    /// The hash of the matched text, ignoring whitespace, or 0 for `forbid_code`. Violations with equal values can be
    /// edits of each other.
    pub match_hash: u64,
    /// `match_hash` combined with the hash of the trimmed first line.
    pub line_hash: u64,
    /// Set if the code could not be parsed, and the line only contains a word that every match contains.
    pub is_unverified: bool,
}

/// Compiles `pattern` so that `^` and `$` match at line boundaries, as in grep.
fn compile_regex(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).multi_line(true).build().ok()
}

/// Builds one regex that matches a superset of the texts that any of `patterns` matches. Returns `None` if it cannot be
/// compiled.
pub fn build_prefilter<'a>(patterns: impl Iterator<Item = &'a str>) -> Option<Regex> {
    let parse = |pattern| regex_syntax::ParserBuilder::new().multi_line(true).build().parse(pattern).ok();
    let alternation = Hir::alternation(
        patterns.map(|pattern| Some(remove_word_boundaries(&parse(pattern)?))).collect::<Option<_>>()?,
    );
    RegexBuilder::new(&alternation.to_string())
        .size_limit(MAX_PREFILTER_BYTES)
        .dfa_size_limit(MAX_PREFILTER_BYTES)
        .build()
        .ok()
}

/// Removes the Unicode word boundaries from `hir`, because the lazy DFA cannot evaluate them on non-ASCII text.
fn remove_word_boundaries(hir: &Hir) -> Hir {
    match hir.kind() {
        HirKind::Look(_) if hir.properties().look_set().contains_word_unicode() => Hir::empty(),
        HirKind::Capture(group) => remove_word_boundaries(&group.sub),
        HirKind::Repetition(repetition) => {
            Hir::repetition(Repetition { sub: remove_word_boundaries(&repetition.sub).into(), ..*repetition })
        }
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(remove_word_boundaries).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(remove_word_boundaries).collect()),
        _ => hir.clone(),
    }
}

impl ContentMatcher {
    /// Creates a matcher without compiling `pattern`.
    pub fn new(check: Check, pattern: &str) -> Self {
        Self {
            check,
            pattern: pattern.into(),
            literal_prefixes: OnceLock::new(),
            regex: OnceLock::new(),
            code_patterns: OnceLock::new(),
        }
    }

    /// Returns the violations in `content`, in order. Fails at the content's deadline, or if it has more than
    /// [`MAX_MATCHES`] matches.
    pub fn find_violations(&self, content: &FileContent) -> Result<Vec<Violation>, TextTooLargeError> {
        if content.deadline.has_expired() {
            return Err(TextTooLargeError);
        }
        let text = content.text.as_str();
        match self.check {
            Check::RequireText => {
                let is_satisfied = self.get_regex_if_candidate(text).is_some_and(|regex| regex.is_match(text))
                    || text.contains(UNKNOWN_PLACEHOLDER);
                Ok(if is_satisfied { Vec::new() } else { vec![Violation::default()] })
            }
            // Each excess line is one violation, so a change adds violations exactly if it makes the file longer.
            Check::MaxLines => {
                let line_range = self.pattern.parse().unwrap_or(usize::MAX)..text.lines().count();
                if text.contains(UNKNOWN_PLACEHOLDER) {
                    return Ok(Vec::new());
                }
                if line_range.len() > MAX_MATCHES {
                    return Err(TextTooLargeError);
                }
                Ok(vec![Violation { line_range: line_range.clone(), ..Violation::default() }; line_range.len()])
            }
            Check::ForbidCode => {
                let identifier = code_pattern::find_longest_identifier(&self.pattern);
                let source = content.get_source_code();
                if let Some(language) = content.language
                    && source.contains(identifier)
                    && let Some(pattern) = self.get_code_pattern(language)
                {
                    let ranges = match content.get_parsed_code(language) {
                        Ok(code) => pattern.find_matches(code, identifier),
                        Err(ParseLimitError::TooLarge) => return self.find_unverified_violations(content),
                        Err(ParseLimitError::Timeout) => return Err(TextTooLargeError),
                    };
                    return map_matches_to_lines(source, ranges.into_iter().map(|range| (range, 0)));
                }
                Ok(Vec::new())
            }
            _ => {
                let Some(regex) = self.get_regex_if_candidate(text) else { return Ok(Vec::new()) };
                // An empty match after the final line ending is not on any line.
                let matches = regex
                    .find_iter(text)
                    .filter(|hit| !hit.as_str().contains(UNKNOWN_PLACEHOLDER) && hit.start() < text.len());
                map_matches_to_lines(text, matches.map(|hit| (hit.range(), hash_ignoring_whitespace(hit.as_str()))))
            }
        }
    }

    /// Returns the word that every match of a `forbid_code` pattern contains. It is empty if there is none.
    pub fn get_required_word(&self) -> &str {
        code_pattern::find_longest_identifier(&self.pattern)
    }

    /// Returns each occurrence of the required word in `content` as a possible violation, without parsing. Its hash
    /// covers the surrounding text on its line, so a change is accepted only if it leaves every occurrence as it was.
    pub fn find_unverified_violations(&self, content: &FileContent) -> Result<Vec<Violation>, TextTooLargeError> {
        const CONTEXT_BYTES: usize = 200;
        let (word, source) = (self.get_required_word(), content.get_source_code());
        if word.is_empty() {
            return Err(TextTooLargeError);
        }
        let is_word_character = |c: char| c.is_alphanumeric() || c == '_';
        let occurrences = source.match_indices(word).filter_map(|(start, _)| {
            let end = start + word.len();
            let before =
                source[source.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES))..start].rsplit('\n').next()?;
            let after = source[end..source.floor_char_boundary(end + CONTEXT_BYTES)].split('\n').next()?;
            let is_whole_word = !before.ends_with(is_word_character) && !after.starts_with(is_word_character);
            is_whole_word
                .then(|| (start..end, xxh3_64(source[start - before.len()..end + after.len()].trim().as_bytes())))
        });
        let mut violations = map_matches_to_lines(source, occurrences)?;
        for violation in &mut violations {
            (violation.line_hash, violation.is_unverified) = (!violation.match_hash, true);
        }
        Ok(violations)
    }

    /// Returns the compiled regex, or `None` if it is not compiled yet and `text` contains none of its literal
    /// prefixes.
    fn get_regex_if_candidate(&self, text: &str) -> Option<&Regex> {
        let prefixes = self.literal_prefixes.get_or_init(|| {
            let hir = regex_syntax::parse(&self.pattern).ok()?;
            let sequence = Extractor::new().limit_total(MAX_LITERAL_PREFIXES).extract(&hir);
            sequence.literals()?.iter().map(|literal| String::from_utf8(literal.as_bytes().into()).ok()).collect()
        });
        if self.regex.get().is_none()
            && let Some(prefixes) = prefixes
            && !prefixes.iter().any(|prefix| text.contains(prefix))
        {
            return None;
        }
        self.regex.get_or_init(|| compile_regex(&self.pattern)).as_ref()
    }

    /// Returns whether the pattern compiles as a `forbid_code` pattern in at least one of `languages`.
    pub fn is_valid_in_any_language(&self, languages: &[SupportLang]) -> bool {
        languages.iter().any(|&language| self.get_code_pattern(language).is_some())
    }

    fn get_code_pattern(&self, language: SupportLang) -> Option<&CodePattern> {
        let slot = &self.code_patterns.get_or_init(Box::default)
            [SUPPORTED_LANGUAGES.iter().position(|supported| *supported == language)?];
        slot.get_or_init(|| CodePattern::new(&self.pattern, language)).as_ref()
    }
}

fn hash_ignoring_whitespace(text: &str) -> u64 {
    text.split_whitespace().fold(0, |hash, word| xxh3_64_with_seed(word.as_bytes(), hash))
}

/// Converts `matches` to violations. Each is a byte range in `text` with its match hash, and they are sorted by start.
fn map_matches_to_lines(
    text: &str,
    matches: impl Iterator<Item = (Range<usize>, u64)>,
) -> Result<Vec<Violation>, TextTooLargeError> {
    let count_newlines = |text: &str| text.bytes().filter(|&byte| byte == b'\n').count();
    let (mut violations, mut line_hash) = (Vec::new(), None);
    let (mut line, mut line_start, mut scanned_bytes) = (0, 0, 0);
    for (range, match_hash) in matches {
        // `^\s*x` also consumes the blank lines before `x`.
        let start = range.start + text[range.clone()].find(|c: char| !c.is_whitespace()).unwrap_or(0);
        let skipped_text = &text[scanned_bytes..start];
        if let Some(index) = skipped_text.rfind('\n') {
            (line, line_start, line_hash) = (line + count_newlines(skipped_text), scanned_bytes + index + 1, None);
        }
        scanned_bytes = start;
        let hash = *line_hash
            .get_or_insert_with(|| xxh3_64(text[line_start..].lines().next().unwrap_or_default().trim().as_bytes()));
        let matched_text = &text[start..range.end];
        let line_range = line..line + count_newlines(matched_text.strip_suffix('\n').unwrap_or(matched_text)) + 1;
        violations.push(Violation { line_range, match_hash, line_hash: hash ^ match_hash, is_unverified: false });
        if violations.len() > MAX_MATCHES {
            return Err(TextTooLargeError);
        }
    }
    Ok(violations)
}
