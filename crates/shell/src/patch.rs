//! Parses `apply_patch` envelopes and unified diffs, and applies their hunks in memory.
//!
//! The parsers are more lenient than the real tools: accepting a patch that they reject is harmless, whereas
//! misparsing one that they accept can hide a violation.

/// The maximum number of line comparisons for locating one file's hunks.
const MAX_LINE_COMPARISONS: usize = 20_000_000;

/// The part of a patch that applies to one file.
#[derive(Debug, PartialEq)]
pub(crate) struct FilePatch {
    /// The path as written in the patch.
    pub path: String,
    pub operation: PatchOperation,
}

/// The change that a patch makes to one file.
#[derive(Debug, PartialEq)]
pub(crate) enum PatchOperation {
    /// Creates the file with this content.
    Add(String),
    Delete,
    /// Applies `hunks`, after renaming the file if `new_path` is set.
    Update {
        new_path: Option<String>,
        hunks: Vec<Hunk>,
    },
}

/// A contiguous group of context, removed and added lines.
#[derive(Debug, Default, PartialEq)]
pub struct Hunk {
    /// The text after `@@`, which is a line that precedes the hunk.
    anchor: Option<String>,
    lines: Vec<(HunkLineKind, String)>,
    is_at_eof: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum HunkLineKind {
    Context,
    Removed,
    Added,
}

impl Hunk {
    /// Creates a hunk that replaces the lines of `old` with the lines of `new`.
    pub(crate) fn from_replacement(old: &str, new: &str) -> Self {
        let lines = old
            .lines()
            .map(|line| (HunkLineKind::Removed, line))
            .chain(new.lines().map(|line| (HunkLineKind::Added, line)));
        Self { lines: lines.map(|(kind, line)| (kind, line.into())).collect(), ..Self::default() }
    }

    fn get_lines_except(&self, excluded_kind: HunkLineKind) -> Vec<&str> {
        self.lines.iter().filter(|(kind, _)| *kind != excluded_kind).map(|(_, line)| line.as_str()).collect()
    }
}

impl PatchOperation {
    fn create_empty_update() -> Self {
        Self::Update { new_path: None, hunks: Vec::new() }
    }

    fn parse_line(&mut self, line: &str) {
        match self {
            Self::Add(text) => {
                if let Some(added) = line.strip_prefix('+') {
                    text.extend([added, "\n"]);
                }
            }
            Self::Delete => {}
            Self::Update { hunks, .. } => {
                let anchor = line.strip_prefix("@@").map(str::trim);
                if anchor.is_some() || hunks.is_empty() {
                    hunks.push(Hunk {
                        anchor: anchor.filter(|text| !text.is_empty()).map(Into::into),
                        ..Hunk::default()
                    });
                }
                let Some(hunk) = hunks.last_mut() else { return };
                match line.split_at_checked(1) {
                    Some(("+", rest)) => hunk.lines.push((HunkLineKind::Added, rest.into())),
                    Some(("-", rest)) => hunk.lines.push((HunkLineKind::Removed, rest.into())),
                    Some((" ", rest)) => hunk.lines.push((HunkLineKind::Context, rest.into())),
                    _ if line.is_empty() && !hunk.lines.is_empty() => {
                        hunk.lines.push((HunkLineKind::Context, String::new()))
                    }
                    _ => hunk.is_at_eof |= line.trim() == "*** End of File",
                }
            }
        }
    }
}

/// Parses the `apply_patch` envelope `text`.
pub(crate) fn parse_envelope(text: &str) -> Vec<FilePatch> {
    let mut patches: Vec<FilePatch> = Vec::new();
    for line in text.lines() {
        let current_operation = patches.last_mut().map(|patch| &mut patch.operation);
        // Within an update, an indented marker is a context line.
        let marker =
            if matches!(current_operation, Some(PatchOperation::Update { .. })) { line } else { line.trim_start() };
        let header = marker.strip_prefix("*** ").and_then(|header| header.split_once(':'));
        let (path, operation) = match (header.map(|(directive, path)| (directive, path.trim())), current_operation) {
            (Some(("Add File", path)), _) => (path, PatchOperation::Add(String::new())),
            (Some(("Delete File", path)), _) => (path, PatchOperation::Delete),
            (Some(("Update File", path)), _) => (path, PatchOperation::create_empty_update()),
            (Some(("Move to", path)), Some(PatchOperation::Update { new_path, .. })) => {
                *new_path = Some(path.into());
                continue;
            }
            (_, current_operation) => {
                if let Some(operation) = current_operation {
                    operation.parse_line(line);
                }
                continue;
            }
        };
        patches.push(FilePatch { path: path.into(), operation });
    }
    patches
}

/// Parses the unified diff `text`, removing `strip_count` leading components from each path.
pub(crate) fn parse_unified_diff(text: &str, strip_count: usize) -> Vec<FilePatch> {
    let parse_path = |header: &str| {
        let path = header.split('\t').next().unwrap_or_default().trim();
        (path != "/dev/null").then(|| path.splitn(strip_count.saturating_add(1), '/').last().unwrap_or(path).to_owned())
    };
    let mut patches: Vec<FilePatch> = Vec::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            patches.extend(match (parse_path(old), parse_path(&new[4..])) {
                (None, Some(path)) => Some(FilePatch { path, operation: PatchOperation::Add(String::new()) }),
                (Some(path), None) => Some(FilePatch { path, operation: PatchOperation::Delete }),
                (_, new) => new.map(|path| FilePatch { path, operation: PatchOperation::create_empty_update() }),
            });
        } else if let Some(from) = line.strip_prefix("rename from ")
            && let Some(to) = lines.peek().and_then(|next| next.strip_prefix("rename to "))
        {
            let operation = PatchOperation::Update { new_path: Some(to.into()), hunks: Vec::new() };
            patches.push(FilePatch { path: from.into(), operation });
        } else if let Some(patch) = patches.last_mut() {
            patch.operation.parse_line(if line.starts_with("@@") { "@@" } else { line });
        }
    }
    patches
}

/// Returns `text` with `hunks` applied.
///
/// If a hunk matches nowhere, its new lines are appended to the result, because a tool with fuzzier matching may still
/// apply it.
pub(crate) fn apply_hunks(text: &str, hunks: &[Hunk]) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let mut budget = MAX_LINE_COMPARISONS;
    let (mut result, mut appended) = (Vec::new(), Vec::new());
    let (mut copied_count, mut search_start) = (0, 0);
    for hunk in hunks {
        let anchor =
            hunk.anchor.as_deref().and_then(|anchor| find_line_sequence(&lines, &[anchor], search_start, &mut budget));
        search_start = anchor.map_or(search_start, |index| index + 1);
        let (mut old, mut new) =
            (hunk.get_lines_except(HunkLineKind::Added), hunk.get_lines_except(HunkLineKind::Removed));
        // Blank lines between hunks were parsed as context lines.
        while old.last() == Some(&"") && new.last() == Some(&"") {
            old.pop();
            new.pop();
        }
        let start = if hunk.is_at_eof { lines.len().saturating_sub(old.len()).max(search_start) } else { search_start };
        match find_line_sequence(&lines, &old, start, &mut budget) {
            Some(index) => {
                result.extend(&lines[copied_count..index]);
                result.extend(new);
                (copied_count, search_start) = (index + old.len(), index + old.len());
            }
            None => {
                let old_lines: foldhash::HashSet<_> = old.iter().map(|line| line.trim()).collect();
                appended.extend(new.into_iter().filter(|line| !old_lines.contains(line.trim())));
            }
        }
    }
    result.iter().chain(&lines[copied_count..]).chain(&appended).flat_map(|line| [line, "\n"]).collect()
}

/// Returns the index of `expected` in `lines`, at or after `start`.
///
/// Tries an exact match, then ignores trailing whitespace, then leading whitespace too. Each line comparison
/// decrements `budget`. Returns `None` if there is no match or `budget` is exhausted.
fn find_line_sequence(lines: &[&str], expected: &[&str], start: usize, budget: &mut usize) -> Option<usize> {
    if expected.is_empty() {
        return None;
    }
    let normalizers: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];
    let last_index = lines.len().checked_sub(expected.len())?;
    for normalize in normalizers {
        for index in start..=last_index {
            let pairs = lines[index..].iter().zip(expected);
            let match_count = pairs.take_while(|(line, expected)| normalize(line) == normalize(expected)).count();
            if match_count == expected.len() {
                return Some(index);
            }
            *budget = budget.checked_sub(match_count + 1)?;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn apply_first_patch(text: &str, patches: &[FilePatch]) -> String {
        match patches.first().map(|patch| &patch.operation) {
            Some(PatchOperation::Update { hunks, .. }) => apply_hunks(text, hunks),
            _ => text.into(),
        }
    }

    #[test]
    fn parse_envelope_returns_every_file() {
        let text = "*** Begin Patch\r\n*** Update File: a\r\n*** Move to: b\r\n@@\r\n-x\r\n+y\r\n *** Delete File: context\r\n\
                    *** Delete File: c d\r\n  *** Add File: e\r\n+*** Add File: text\r\n*** End Patch\r\n";
        let patches = parse_envelope(text);
        assert_eq!(patches.iter().map(|patch| &patch.path).collect::<Vec<_>>(), ["a", "c d", "e"]);
        assert!(matches!(&patches[0].operation, PatchOperation::Update { new_path: Some(to), .. } if to == "b"));
        assert_eq!(patches[2].operation, PatchOperation::Add("*** Add File: text\n".into()));
    }

    #[test]
    fn apply_hunks_locates_hunks_like_apply_patch() {
        for (hunks, expected) in [
            ("@@\n-x\n+y", "a\ny\nb\nx\n"),
            ("@@ b\n-x\n+y", "a\nx\nb\ny\n"),
            ("-x\n+y\n*** End of File", "a\nx\nb\ny\n"),
            ("@@\n   a\n-x\n\n@@\n+z", "  a\nb\nx\nz\n"),
            ("@@\n elsewhere\n+y", "a\nx\nb\nx\ny\n"),
        ] {
            assert_eq!(
                apply_first_patch("a\nx\nb\nx\n", &parse_envelope(&format!("*** Update File: f\n{hunks}"))),
                expected,
                "{hunks}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn applying_unified_diff_to_old_text_returns_new_text(old in "([a-c ]{0,2}x\n){1,8}", new in "([a-c ]{0,2}x\n){0,8}") {
            let diff = similar::TextDiff::from_lines(&old, &new);
            let diff = diff.unified_diff().context_radius(8).header("a/f", "b/f").to_string();
            prop_assert_eq!(apply_first_patch(&old, &parse_unified_diff(&diff, 1)), new);
        }
    }
}
