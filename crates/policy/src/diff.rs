//! Finds the violations that a change adds. An existing violation that is retained, moved, re-indented or edited in
//! place is not new.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use pathrule_shell::text_expression::TextTooLargeError;
use similar::{DiffOp, DiffTag, TextDiff};

use crate::content::FileContent;
use crate::finding::Check;
use crate::matcher::{ContentMatcher, Violation};

/// The diff may use this fraction of the remaining time. It then becomes coarser, which pairs more violations.
const DIFF_TIME_DIVISOR: u32 = 4;
/// With more lines in both texts together, violations are paired by their hashes alone, which bounds memory use.
const MAX_DIFF_LINES: usize = 400_000;
/// Bounds the diff of `pathrule check`, which has no deadline.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);

/// Returns the violations of `matcher` in `new_content` that the old content does not account for. `get_old_content` is
/// called only if there is a violation, and returns `None` for a new file.
pub fn find_new_violations<'a>(
    matcher: &ContentMatcher,
    get_old_content: impl FnOnce() -> Option<&'a FileContent>,
    new_content: &FileContent,
) -> Result<Vec<Violation>, TextTooLargeError> {
    let new_violations = matcher.find_violations(new_content)?;
    if new_violations.is_empty() {
        return Ok(new_violations);
    }
    let Some(old_content) = get_old_content() else { return Ok(new_violations) };
    if new_violations[0].is_unverified {
        let old_violations = matcher.find_unverified_violations(old_content)?;
        return Ok(subtract_multiset(&new_violations, &old_violations, |violation| violation.line_hash));
    }
    let old_violations = matcher.find_violations(old_content)?;
    if old_violations.first().is_some_and(|violation| violation.is_unverified) {
        // Only the new content could be parsed. A match is new if an occurrence of the word in it is.
        let occurrences = matcher.find_unverified_violations(new_content)?;
        let added = subtract_multiset(&occurrences, &old_violations, |violation| violation.line_hash);
        let contains_added = |lines: &Range<usize>| {
            let index = added.partition_point(|occurrence| occurrence.line_range.start < lines.start);
            added.get(index).is_some_and(|occurrence| occurrence.line_range.start < lines.end)
        };
        return Ok(new_violations.into_iter().filter(|violation| contains_added(&violation.line_range)).collect());
    }
    if old_violations.is_empty() {
        return Ok(new_violations);
    }
    if matcher.check == Check::MaxLines {
        return Ok(subtract_multiset(&new_violations, &old_violations, |violation| violation.line_hash));
    }
    if matcher.check == Check::RequireText
        || subtract_multiset(&new_violations, &old_violations, |violation| violation.line_hash).is_empty()
    {
        return Ok(Vec::new());
    }

    if old_content.text.lines().chain(new_content.text.lines()).nth(MAX_DIFF_LINES).is_some() {
        let added = subtract_multiset(&new_violations, &old_violations, |violation| violation.line_hash);
        let removed = subtract_multiset(&old_violations, &new_violations, |violation| violation.line_hash);
        return Ok(subtract_multiset(&added, &removed, |violation| violation.match_hash));
    }

    // Pair each new violation with an old one that has the same match hash and maps to overlapping lines.
    let timeout = MAX_DIFF_TIME.min(new_content.deadline.get_remaining_time() / DIFF_TIME_DIVISOR);
    let diff = TextDiff::configure().timeout(timeout).diff_lines(&old_content.text, &new_content.text);
    let mut old_by_match_hash: HashMap<u64, VecDeque<(Range<usize>, Violation)>> = HashMap::default();
    for violation in old_violations {
        let lines = map_old_line(diff.ops(), violation.line_range.start).start
            ..map_old_line(diff.ops(), violation.line_range.end - 1).end;
        old_by_match_hash.entry(violation.match_hash).or_default().push_back((lines, violation));
    }
    let (mut unpaired_old, mut unpaired_new) = (Vec::new(), Vec::new());
    for violation in new_violations {
        let candidates = old_by_match_hash.entry(violation.match_hash).or_default();
        while let Some((_, skipped)) =
            candidates.pop_front_if(|(lines, _)| lines.end <= violation.line_range.start || lines.start >= lines.end)
        {
            unpaired_old.push(skipped);
        }
        if candidates.pop_front_if(|(lines, _)| lines.start < violation.line_range.end).is_none() {
            unpaired_new.push(violation);
        }
    }
    unpaired_old.extend(old_by_match_hash.into_values().flatten().map(|(_, violation)| violation));
    // Unpaired violations with equal line hashes were moved.
    Ok(subtract_multiset(&unpaired_new, &unpaired_old, |violation| violation.line_hash))
}

/// Returns the range of new lines that corresponds to the 0-based old `line`.
fn map_old_line(diff: &[DiffOp], line: usize) -> Range<usize> {
    match diff.get(diff.partition_point(|op| op.old_range().end <= line)).map(DiffOp::as_tag_tuple) {
        Some((DiffTag::Equal, old, new)) => {
            let new_line = new.start + line.saturating_sub(old.start);
            new_line..new_line + 1
        }
        Some((_, _, new)) => new,
        None => 0..0,
    }
}

/// Returns `elements` in order, less one element with an equal key for each of `removed`.
pub fn subtract_multiset<T: Clone>(elements: &[T], removed: &[T], get_key: impl Fn(&T) -> u64) -> Vec<T> {
    let mut counts: HashMap<u64, usize> = HashMap::default();
    for element in removed {
        *counts.entry(get_key(element)).or_default() += 1;
    }
    let mut remaining = Vec::new();
    for element in elements {
        match counts.get_mut(&get_key(element)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => remaining.push(element.clone()),
        }
    }
    remaining
}
