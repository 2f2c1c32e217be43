//! Splits an instruction file at its headings, and infers each section's scope from the paths that it references.

use std::collections::BTreeMap;
use std::path::Path;

use pathrule_engine::delivery::extract_path;
use pathrule_engine::load::exclusions::is_excluded_directory;
use pathrule_format::markdown::{classify_code_lines, parse_heading};
use pathrule_shared::WorkspacePath;

/// A section that references more top-level directories than this retains the scope of the whole file.
const MAX_SECTION_PATHS: usize = 2;
const MAX_HEADING_LEVEL: usize = 6;

/// A contiguous part of an instruction file.
pub(super) struct InstructionSection<'a> {
    /// The heading text, or `None` if the section has no heading.
    pub title: Option<&'a str>,
    /// The text of the section, including its heading.
    pub text: &'a str,
    /// The inferred scope. Empty if the section references nothing narrower than the file's directory.
    pub paths: Vec<WorkspacePath>,
}

/// Splits `text`, which applies to `directory` in the workspace at `root`, into sections that concatenate to `text`.
pub(super) fn split_sections<'a>(root: &Path, directory: &WorkspacePath, text: &'a str) -> Vec<InstructionSection<'a>> {
    let mut sections = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for segment in split_at_top_headings(text).into_iter().flat_map(|segment| split_by_scope(root, directory, segment))
    {
        end += segment.len();
        // A segment that consists only of headings is merged into the next one.
        let has_content = segment.lines().any(|line| !line.trim().is_empty() && parse_heading(line).is_none());
        if has_content || end == text.len() {
            sections.push(InstructionSection {
                title: segment.lines().next().and_then(parse_heading),
                text: &text[start..end],
                paths: infer_scope_paths(root, directory, segment),
            });
            start = end;
        }
    }
    sections
}

/// Recursively splits `text` at its subheadings, provided that a subsection has a different scope from `text`.
fn split_by_scope<'a>(root: &Path, directory: &WorkspacePath, text: &'a str) -> Vec<&'a str> {
    let segments = split_at_top_headings(text);
    let parent_paths = infer_scope_paths(root, directory, text);
    let has_different_scope = |segment: &&str| {
        let paths = infer_scope_paths(root, directory, segment);
        !paths.is_empty() && paths != parent_paths
    };
    if segments.len() > 1 && segments.iter().any(has_different_scope) {
        segments.into_iter().flat_map(|segment| split_by_scope(root, directory, segment)).collect()
    } else {
        vec![text]
    }
}

/// Splits `text` before each heading of the highest level that occurs after the first line.
fn split_at_top_headings(text: &str) -> Vec<&str> {
    let mut headings = Vec::new();
    let mut offset = 0;
    for (line, is_code) in classify_code_lines(text) {
        let level = line.len() - line.trim_start_matches('#').len();
        if offset > 0 && !is_code && level <= MAX_HEADING_LEVEL && parse_heading(line).is_some() {
            headings.push((level, offset));
        }
        offset += line.len();
    }
    let top_level = headings.iter().map(|(level, _)| *level).min();
    let mut boundaries = vec![0];
    boundaries.extend(headings.iter().filter(|(level, _)| Some(*level) == top_level).map(|(_, offset)| *offset));
    boundaries.push(text.len());
    boundaries.array_windows().map(|&[start, end]| &text[start..end]).collect()
}

/// Returns, for each child of `directory` that `text` references, the common ancestor of the references in that child.
/// Returns no paths if there are more than [`MAX_SECTION_PATHS`].
fn infer_scope_paths(root: &Path, directory: &WorkspacePath, text: &str) -> Vec<WorkspacePath> {
    let mut common_ancestors: BTreeMap<String, WorkspacePath> = BTreeMap::new();
    for word in text.split(|c: char| c.is_whitespace() || "\"'`,;<>|、。「」（）".contains(c)) {
        if !word.contains("://")
            && let Some(reference) = extract_path(word)
            && let Some(path) = resolve_referenced_directory(root, directory, reference)
        {
            let child_name = path.iter_components().nth(directory.get_depth()).unwrap_or_default();
            let ancestor = common_ancestors.entry(child_name.into()).or_insert_with(|| path.clone());
            while !ancestor.contains_path(&path) {
                *ancestor = ancestor.get_parent().unwrap_or_default();
            }
        }
    }
    if common_ancestors.len() > MAX_SECTION_PATHS { Vec::new() } else { common_ancestors.into_values().collect() }
}

/// Returns the deepest existing directory that contains the path or glob `reference`, if that is a strict descendant of
/// `directory`. `reference` is resolved against `directory` first, and then against the workspace root.
fn resolve_referenced_directory(root: &Path, directory: &WorkspacePath, reference: &str) -> Option<WorkspacePath> {
    // A document or a script is referenced to be read or run from anywhere, so it does not indicate a scope.
    if reference.ends_with(".md") || reference.ends_with(".sh") {
        return None;
    }
    for candidate in [&format!("{directory}/{reference}"), reference] {
        if let Ok(path) = WorkspacePath::parse_path(candidate)
            && !path.iter_components().any(is_excluded_directory)
            && let Some(ancestor) = path.iter_ancestors().find(|ancestor| root.join(&ancestor[1..]).is_dir())
            && let Ok(ancestor) = WorkspacePath::parse_path(ancestor)
            && ancestor != *directory
            && directory.contains_path(&ancestor)
        {
            return Some(ancestor);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// The referenced directories exist in this crate, so that sections get different scopes.
        #[test]
        fn sections_concatenate_to_original_text(text in r"((#{1,3} é|```|text|see src/local/a|see src/write/b|)\n){0,14}") {
            let sections = split_sections(Path::new(env!("CARGO_MANIFEST_DIR")), &WorkspacePath::new_root(), &text);
            prop_assert_eq!(sections.iter().map(|section| section.text).collect::<String>(), text.clone());
        }
    }
}
