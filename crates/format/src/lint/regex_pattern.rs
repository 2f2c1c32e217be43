//! Detects regexes that match every text, can never match, or are written as a literal of another language.

use regex_syntax::hir::{Hir, HirKind, Look};

/// Words that are code to forbid. Any other lowercase word between slashes, as in `/internal/`, is a directory name.
const CODE_KEYWORDS: &[&str] =
    &["debugger", "eval", "any", "alert", "print", "println", "console", "unwrap", "panic", "unsafe", "innerHTML"];

fn parse_regex(pattern: &str) -> Option<Hir> {
    regex_syntax::ParserBuilder::new().multi_line(true).build().parse(pattern).ok()
}

/// Returns whether `pattern` matches every line, because it matches the empty string with at most one kind of anchor.
/// `^\s*$` needs two, and matches only blank lines.
pub(crate) fn matches_every_text(pattern: &str) -> bool {
    const ANCHOR_KINDS: [&[Look]; 3] =
        [&[Look::Start, Look::StartLF], &[Look::End, Look::EndLF], &[Look::WordUnicode, Look::WordAscii]];
    // A pattern can match the empty string only if it is optional, has a branch, or starts with a non-literal.
    if pattern.starts_with(char::is_alphanumeric) && !pattern.contains(['*', '?', '|', '{']) {
        return false;
    }
    pattern == "^.*$"
        || parse_regex(pattern)
            .is_some_and(|hir| ANCHOR_KINDS.iter().any(|anchors| matches_empty_string(&hir, anchors)))
}

fn matches_empty_string(hir: &Hir, anchors: &[Look]) -> bool {
    match hir.kind() {
        HirKind::Empty => true,
        HirKind::Literal(_) | HirKind::Class(_) => false,
        HirKind::Look(look) => anchors.contains(look),
        HirKind::Repetition(repetition) => repetition.min == 0 || matches_empty_string(&repetition.sub, anchors),
        HirKind::Capture(group) => matches_empty_string(&group.sub, anchors),
        HirKind::Concat(parts) => parts.iter().all(|part| matches_empty_string(part, anchors)),
        HirKind::Alternation(parts) => parts.iter().any(|part| matches_empty_string(part, anchors)),
    }
}

/// Returns the defect of the valid regex `pattern` as a verb phrase, with a hint.
pub(super) fn lint_regex(pattern: &str) -> Option<(&'static str, &'static str)> {
    if is_delimited_literal(pattern) {
        let hint = "remove the slashes, and write a flag as in (?i)word; to match the slashes, start with [/]";
        return Some(("is written as /regex/, and the slashes are matched literally", hint));
    }
    if has_doubled_escapes(pattern) {
        let hint = r"write each backslash once, in single quotes; to match a backslash, write [\\]";
        return Some(("has doubled backslashes, which match a literal backslash", hint));
    }
    if (pattern.contains(['^', '$', '[']) || ["\\r", "\\A", "\\z"].iter().any(|escape| pattern.contains(escape)))
        && has_unmatchable_part(&parse_regex(pattern)?)
    {
        let hint = r"write \$ and \^ to match those characters, and \n for every line ending";
        return Some(("has a part that no text can match", hint));
    }
    None
}

/// Returns whether `pattern` is a JavaScript or Perl literal, `/body/flags`, rather than a path such as `/api/v1/`.
fn is_delimited_literal(pattern: &str) -> bool {
    let Some((body, flags)) = pattern.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')) else { return false };
    if body.is_empty() || body.replace(r"\/", "").contains('/') || !flags.chars().all(|flag| "gimsuxy".contains(flag)) {
        return false;
    }
    if matches!(flags, "i" | "g" | "m" | "gi" | "ig" | "gm" | "im" | "gim") {
        return true;
    }
    if body.starts_with(r"\*") && body.ends_with(r"\*") {
        return false; // A block comment.
    }
    // `/\.git/`, `/\.\./`, `/v\d+/` and `/(old|legacy)/` match directory names.
    let name = body.trim_start_matches(r"\.");
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-@".contains(c));
    let is_keyword = |name: &str| CODE_KEYWORDS.contains(&name) || matches!(name, "TODO" | "FIXME" | "XXX" | "HACK");
    let alternatives = name.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_directory = match alternatives {
        Some(alternatives) => alternatives.split('|').all(|name| is_name(name) && !is_keyword(name)),
        None => is_name(name) && !is_keyword(name) || name.starts_with(r"v\d") || name.starts_with("v["),
    };
    !is_directory
}

/// Returns whether every backslash of `pattern` is doubled, as in a JSON string, and one pair starts a regex escape.
/// `C:\\Users`, `\\n` and `\\begin` search for a backslash.
fn has_doubled_escapes(pattern: &str) -> bool {
    if !pattern.contains(r"\\") || pattern.replace(r"\\", "").contains('\\') {
        return false;
    }
    pattern.match_indices(r"\\").any(|(offset, _)| {
        let (before, mut after) = (&pattern[..offset], pattern[offset + 2..].chars());
        match (after.next(), after.next()) {
            (Some('s' | 'S' | 'd' | 'D' | 'w' | 'W' | 'b'), next) => !next.is_some_and(char::is_alphanumeric),
            (Some('.'), Some(next)) => next.is_alphabetic() || next == '(',
            (Some('('), _) => before.ends_with(char::is_alphanumeric) && pattern.contains(r"\\)"),
            _ => false,
        }
    })
}

/// Returns whether a branch of `hir` requires an empty class, a CRLF (which is normalized before matching), text after
/// the end of its line, or text before the start of its line.
fn has_unmatchable_part(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => false,
        HirKind::Literal(literal) => literal.0.windows(2).any(|pair| pair == b"\r\n"),
        HirKind::Class(class) => class.is_empty(),
        HirKind::Repetition(repetition) => repetition.min > 0 && has_unmatchable_part(&repetition.sub),
        HirKind::Capture(group) => has_unmatchable_part(&group.sub),
        // `\r\n|\n` matches every line ending.
        HirKind::Alternation(parts) => {
            parts.iter().any(|part| !matches!(part.kind(), HirKind::Literal(_)) && has_unmatchable_part(part))
        }
        HirKind::Concat(parts) => {
            parts.iter().any(has_unmatchable_part)
                || parts.windows(2).any(|pair| match (pair[0].kind(), pair[1].kind()) {
                    (HirKind::Look(Look::EndLF), HirKind::Literal(literal)) => !literal.0.starts_with(b"\n"),
                    (HirKind::Literal(literal), HirKind::Look(Look::StartLF)) => !literal.0.ends_with(b"\n"),
                    (HirKind::Look(Look::End), HirKind::Literal(_))
                    | (HirKind::Literal(_), HirKind::Look(Look::Start)) => true,
                    _ => false,
                })
        }
    }
}

/// Returns whether the unquoted `value` is one character class with a range, such as `[0-9]` or `[^\x00-\x7F]`, which
/// YAML would parse as a list.
pub(crate) fn is_character_class(value: &str) -> bool {
    let Some(inner) = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else { return false };
    if !inner.contains('-') || inner.contains([',', '"', '\'', '\n']) {
        return false;
    }
    let inner = inner.trim_start_matches('^');
    let rest = ["a-z", "A-Z", "0-9", "a-f", "A-F"].iter().fold(inner.to_owned(), |rest, range| rest.replace(range, ""));
    let is_escaped_range = [r"\x", r"\u"].iter().any(|escape| inner.starts_with(escape) && inner.contains(r"-\"));
    is_escaped_range || rest.len() < inner.len() && !rest.contains(char::is_alphanumeric)
}
