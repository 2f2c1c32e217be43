//! Resolves imports: `@path` in the text of a rule file includes the text of that file.

use std::path::Path;
use std::sync::Arc;

use pathrule_format::markdown;
use pathrule_shared::{Item, WorkspacePath, files};
use pathrule_workspace::file_stamp::StampedPath;
use pathrule_workspace::text_file::read_text;

use super::formats::PERSONAL_FILE;
use super::location::RuleLocation;
use super::parse;

/// The maximum length of an import chain. It equals Claude Code's limit.
const MAX_IMPORT_DEPTH: usize = 5;
const MAX_IMPORTED_FILES: usize = 64;

/// Returns whether `file_name` has a Markdown extension.
///
/// Imports and symlinks lead only to Markdown, so that a repository cannot send a file such as `.env` to a model.
pub fn is_markdown(file_name: &str) -> bool {
    let extension = file_name.rsplit_once('.').unwrap_or_default().1;
    ["md", "mdc", "mdx", "markdown"].iter().any(|candidate| candidate.eq_ignore_ascii_case(extension))
}

fn is_personal_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(PERSONAL_FILE))
}

/// Loads the transitive imports of the external `item` into its source.
///
/// Appends every import target to `stamped_paths`, including a missing one, so that its creation is detected.
pub fn resolve_imports(root: &Path, item: &mut Item, stamped_paths: &mut Vec<StampedPath>) {
    let Some(source) = &item.external_source else { return };
    let location = RuleLocation::from_instructions_file(source.format, "");
    let mut imports: Vec<Item> = Vec::new();
    let mut visited_files = vec![item.file.clone()];
    let mut pending_targets: Vec<_> = find_import_targets(item).collect();
    for _ in 0..MAX_IMPORT_DEPTH {
        for target in std::mem::take(&mut pending_targets) {
            let file = target.as_relative_str();
            if visited_files.len() > MAX_IMPORTED_FILES || visited_files.iter().any(|visited| visited == file) {
                continue;
            }
            visited_files.push(file.into());
            let path = target.to_absolute_path(root);
            stamped_paths.push(StampedPath::from_path(path.clone()));
            let Some(text) = read_import(root, &path) else { continue };
            let (mut import, _) = parse::parse_external_item(&location, &source.directory, file, &text);
            if let Some(import_source) = &mut import.external_source {
                import_source.scoped_text_hash =
                    parse::compute_scoped_text_hash(import_source.text_hash, source.activation_mode, &item.scope);
            }
            pending_targets.extend(find_import_targets(&import));
            imports.push(Item { scope: item.scope.clone(), ..import });
        }
    }
    let loaded_files: Vec<_> = imports.iter().chain([&*item]).map(|part| part.file.clone()).collect();
    for part in imports.iter_mut().chain([&mut *item]) {
        let is_resolved_import = |word| {
            parse_import_target(&part.file, word)
                .is_some_and(|target| loaded_files.iter().any(|file| file == target.as_relative_str()))
        };
        if let Some(part_source) = &mut part.external_source {
            part_source.only_imports = !part.body.is_empty() && part.body.split_whitespace().all(is_resolved_import);
        }
    }
    if let Some(source) = &mut item.external_source {
        source.imports = imports.into_iter().filter(|import| !import.body.is_empty()).map(Arc::new).collect();
    }
}

/// Reads `path` if it resolves to a regular, non-personal Markdown file inside `root`.
fn read_import(root: &Path, path: &Path) -> Option<String> {
    let resolved_path = files::resolve_path(path);
    let is_allowed = resolved_path.starts_with(root)
        && is_markdown(&resolved_path.to_string_lossy())
        && !is_personal_file(path)
        && !is_personal_file(&resolved_path)
        && resolved_path.is_file();
    if !is_allowed {
        return None;
    }
    read_text(&resolved_path).ok().map(|(text, _)| text)
}

/// Returns the targets of the `@path` words in the body of `item`, outside code blocks and code spans.
fn find_import_targets(item: &Item) -> impl Iterator<Item = WorkspacePath> {
    markdown::classify_code_lines(&item.body)
        .filter(|(line, is_code)| !is_code && line.contains('@'))
        .flat_map(|(line, _)| line.split('`').step_by(2))
        .flat_map(str::split_whitespace)
        .filter_map(|word| parse_import_target(&item.file, word))
}

/// Parses `word` as `@path`, relative to `importing_file`. Returns `None` for an absolute or non-Markdown path.
fn parse_import_target(importing_file: &str, word: &str) -> Option<WorkspacePath> {
    let target = word.strip_prefix('@')?.split('#').next()?.trim_end_matches(['.', ',', ';', ':', ')']);
    if target.starts_with(['/', '\\', '~']) || !is_markdown(target) {
        return None;
    }
    WorkspacePath::parse_path(&format!("{importing_file}/../{target}")).ok()
}
