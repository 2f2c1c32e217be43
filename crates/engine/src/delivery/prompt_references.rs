//! Finds the explicit references in a prompt: file paths, and skills invoked as `::id`.

use std::path::Path;
use std::sync::Arc;

use pathrule_shared::{Item, Kind, WorkspacePath, files};
use pathrule_workspace::discovery;

use crate::snapshot::Snapshot;

/// Only the ends of a long prompt are scanned. A pasted log can contain thousands of paths, and the user's request
/// precedes or follows it.
const MAX_SCANNED_BYTES_PER_END: usize = 4096;
/// The maximum number of distinct path candidates that are resolved for one prompt.
const MAX_PATH_LOOKUPS: usize = 24;
/// The number of characters after `::` that are searched for the end of an id.
const MAX_INVOCATION_CHARS: usize = 200;

fn split_prompt_words(prompt: &str) -> impl Iterator<Item = &str> {
    let (head, rest) = prompt.split_at(prompt.floor_char_boundary(MAX_SCANNED_BYTES_PER_END));
    let tail = &rest[rest.floor_char_boundary(rest.len().saturating_sub(MAX_SCANNED_BYTES_PER_END))..];
    let parts = if tail.len() == rest.len() { [prompt, ""] } else { [head, tail] };
    parts.into_iter().flat_map(|part| part.split(|c: char| c.is_whitespace() || "\"'`,;<>、。「」（）".contains(c)))
}

/// Returns, for each `::name` in `prompt` that matches an item, all the items that it matches.
pub(super) fn find_invoked_skills<'a>(
    snapshot: &'a Snapshot,
    prompt: &str,
) -> impl Iterator<Item = Vec<&'a Arc<Item>>> {
    split_prompt_words(prompt).filter_map(|word| {
        let (prefix, invocation) = word.split_once("::")?;
        // A qualified name such as `std::fmt` is not an invocation.
        if prefix.ends_with(|c: char| c.is_ascii_alphanumeric() || "_:)]".contains(c)) {
            return None;
        }
        // Punctuation, or text in a script without spaces, can follow the id, so the longest matching prefix is used.
        let names: Vec<_> = invocation
            .char_indices()
            .take(MAX_INVOCATION_CHARS)
            .filter(|(_, c)| !c.is_ascii_alphanumeric() && !"-_".contains(*c))
            .map(|(end, _)| &invocation[..end])
            .chain([invocation])
            .collect();
        names.into_iter().rev().map(|name| find_invocable_items(snapshot, name)).find(|items| !items.is_empty())
    })
}

/// Returns the skill whose id is `name`, or else the external items with that invocation name.
fn find_invocable_items<'a>(snapshot: &'a Snapshot, name: &str) -> Vec<&'a Arc<Item>> {
    match snapshot.get_item(name).or_else(|| snapshot.get_item(&name.to_lowercase())) {
        Some(item) if item.kind == Kind::Skill => vec![item],
        _ => snapshot.external_index.find_by_invocation_name(name),
    }
}

/// Returns the paths of this workspace that `prompt` references, relative to `cwd` or to the workspace root.
pub(super) fn find_referenced_paths(snapshot: &Snapshot, cwd: &Path, prompt: &str) -> Vec<WorkspacePath> {
    let mut references: Vec<&str> = Vec::new();
    for word in split_prompt_words(prompt) {
        if !word.contains(['/', '.', '\\', '@']) || word.contains("://") {
            continue;
        }
        // In a script without spaces, no separator comes between a path and the surrounding sentence.
        let ascii_runs = word.split(|c: char| !c.is_ascii());
        for reference in [word].into_iter().chain(ascii_runs).filter_map(extract_path) {
            if references.len() < MAX_PATH_LOOKUPS && !references.contains(&reference) {
                references.push(reference);
            }
        }
    }
    let root = snapshot.get_root();
    references
        .into_iter()
        .filter_map(|reference| resolve_referenced_path(snapshot, cwd, reference))
        .filter(|path| !snapshot.has_checkout() || discovery::belongs_to_workspace(root, &path.to_absolute_path(root)))
        .collect()
}

/// Extracts the path in `word`, without surrounding punctuation, Markdown link syntax or a line number.
///
/// Returns `None` unless the result has an alphanumeric character, and contains `/`, `.` or `\` or follows an `@`.
pub fn extract_path(word: &str) -> Option<&str> {
    let word = word.rsplit("](").next()?.trim_start_matches(['(', '[', '*']);
    let is_mention = word.starts_with('@');
    let word = word.trim_start_matches('@');
    // A colon at index 1 belongs to a Windows drive letter.
    let end = word.match_indices([':', '#', '?', '!']).map(|(index, _)| index).find(|&index| index > 1);
    let path = word[..end.unwrap_or(word.len())].trim_end_matches(['.', ')', ']', '*']);
    (path.contains(char::is_alphanumeric) && (is_mention || path.contains(['/', '.', '\\']))).then_some(path)
}

fn resolve_referenced_path(snapshot: &Snapshot, cwd: &Path, reference: &str) -> Option<WorkspacePath> {
    let root = snapshot.get_root();
    let has_items = |directory: &WorkspacePath| snapshot.iter_nodes(directory).next().is_some();
    let root_relative_path = WorkspacePath::parse_path(reference).ok();
    if !snapshot.has_checkout() {
        let path = root_relative_path?;
        let top_directory = WorkspacePath::parse_path(path.iter_components().next()?).ok()?;
        return has_items(&top_directory).then_some(path);
    }
    let candidates = [Some(cwd.join(reference)), root_relative_path.map(|path| path.to_absolute_path(root))];
    if let Some(existing_path) = candidates.iter().flatten().find(|candidate| candidate.exists()) {
        return WorkspacePath::from_absolute_path(root, &files::resolve_path(existing_path))
            .filter(|path| !path.is_root());
    }
    // A file that does not exist yet is accepted if it has an extension and its first directory exists or has items.
    // This rejects `and/or` and `node.js`.
    let (_, file_name) = reference.rsplit_once(['/', '\\'])?;
    if !file_name.contains('.') {
        return None;
    }
    candidates.iter().flatten().find_map(|candidate| {
        let path = WorkspacePath::from_absolute_path(root, &files::resolve_path(candidate))?;
        let base = WorkspacePath::from_absolute_path(root, cwd).filter(|base| base.contains_path(&path));
        let relative_depth = path.get_depth() - base.map_or(0, |base| base.get_depth());
        let top_directory = WorkspacePath::parse_path(path.iter_ancestors().take(relative_depth).last()?).ok()?;
        let is_known_directory =
            top_directory != path && (top_directory.to_absolute_path(root).is_dir() || has_items(&top_directory));
        is_known_directory.then_some(path)
    })
}
