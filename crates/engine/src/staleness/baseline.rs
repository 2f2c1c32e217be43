//! Determines which files an item tracks, and encodes their state as the entries of its `baseline` key.

use std::path::Path;

use pathrule_format::baseline::ABSENT_MARKER;
use pathrule_shared::item::{ContentHash, FileState};
use pathrule_shared::{Item, WorkspacePath, files};
use pathrule_workspace::git::Git;
use xxhash_rust::xxh3::Xxh3Default;

const MAX_SOURCES: usize = 64;
const MAX_REFERENCED_FILES: usize = 64;
/// The maximum number of baseline entries that are checked for one item.
pub const MAX_ENTRIES: usize = MAX_SOURCES + MAX_REFERENCED_FILES;
/// The maximum size of a hashed file. For a larger file, only its existence is tracked.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// The state of each tracked file at the time that an item was written.
pub type Baseline = Vec<(WorkspacePath, FileState)>;

/// Builds the baseline entries of `item` from the current state of its tracked files.
///
/// A missing file gets an entry only if it is in `deleted_paths` or the item's baseline already records it as absent.
pub fn build_baseline_entries(root: &Path, item: &Item, deleted_paths: &[WorkspacePath]) -> Vec<String> {
    let tracked_paths = collect_tracked_paths(item);
    // Referenced files that git ignores, such as build output and local settings, are missing in every new clone.
    let referenced_paths =
        tracked_paths.iter().filter(|path| !item.sources.contains(path) && path.to_absolute_path(root).exists());
    let ignored_paths = Git::from_root(root).find_ignored_paths(referenced_paths);
    let mut entries = Vec::new();
    for path in tracked_paths.iter().filter(|path| !ignored_paths.contains(path)) {
        let name = path.as_relative_str();
        if !path.to_absolute_path(root).exists() {
            if deleted_paths.contains(path) || item.baseline.contains(&(path.clone(), FileState::Absent)) {
                entries.push(format!("{name}@{ABSENT_MARKER}"));
            }
        } else if item.sources.contains(path)
            && let FileState::Hashed(digest) = read_file_state(root, path)
        {
            entries.push(format!("{name}@{digest}"));
        } else {
            entries.push(name.into());
        }
    }
    entries
}

/// Returns the first [`MAX_SOURCES`] paths of the item's `sources` key.
pub fn iter_sources(item: &Item) -> impl Iterator<Item = &WorkspacePath> {
    item.sources.iter().take(MAX_SOURCES)
}

/// Returns the item's sources, the files in its scope paths, and each path that a file name in its text can refer to.
///
/// A name is resolved against both the root and the item's node, so many of the returned paths have never existed.
pub fn collect_tracked_paths(item: &Item) -> Vec<WorkspacePath> {
    let scope_files = item.scope.paths.iter().filter(|path| is_file_name(path.get_file_name())).cloned();
    let node = item.scope.get_node_path();
    let node_directory = (!node.is_root() && !is_file_name(node.get_file_name())).then_some(node);
    let referenced_paths = [&item.title, &item.body]
        .into_iter()
        .flat_map(|text| extract_file_names(text).chain(extract_quoted_paths(text)))
        .flat_map(|name| {
            let node_relative_path =
                node_directory.and_then(|directory| WorkspacePath::parse_path(&format!("{directory}/{name}")).ok());
            [WorkspacePath::parse_path(name).ok(), node_relative_path]
        })
        .flatten()
        .filter(|path| !path.is_root());
    let max_path_count = iter_sources(item).count() + MAX_REFERENCED_FILES;
    let mut tracked_paths = Vec::new();
    for path in iter_sources(item).cloned().chain(scope_files).chain(referenced_paths) {
        if tracked_paths.len() == max_path_count {
            break;
        }
        if !tracked_paths.contains(&path) {
            tracked_paths.push(path);
        }
    }
    tracked_paths
}

/// Returns the words in `text` that are file names or paths with an extension.
fn extract_file_names(text: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |c: char| !c.is_ascii_graphic() || "`'\"(),;<>|".contains(c);
    let words = text.split(is_boundary).filter(|word| word.contains('.') && !word.contains("://"));
    let names = words.filter_map(|word| word.split([':', '#']).next());
    let names = names.map(|name| name.trim_start_matches(['[', '*']).trim_end_matches(['.', '!', '?', ']', '*']));
    names.filter(|name| !name.contains(['*', '{', '$', '=']) && name.rsplit('/').next().is_some_and(is_file_name))
}

/// Returns the code spans in `text` that are paths. This includes paths that are recognizable only in backticks:
/// directories, names such as `Makefile`, and names with spaces or non-ASCII characters.
fn extract_quoted_paths(text: &str) -> impl Iterator<Item = &str> {
    let spans = text.lines().flat_map(|line| line.split('`').skip(1).step_by(2));
    spans.filter(|span| {
        let is_relative_path = span.split_once('/').is_some_and(|(first, _)| !first.is_empty() && !first.contains(' '));
        let is_name = !span.contains(' ') && (span.ends_with("file") && *span != "file" || is_file_name(span));
        (is_relative_path || is_name) && !span.contains(|c: char| "*{$=:<(\"'".contains(c))
    })
}

/// Returns whether `name` has a stem and an extension. A dotfile such as `.env` is excluded, because it often exists on
/// one machine and in no clone.
fn is_file_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, extension)| {
        let is_extension =
            (1..=8).contains(&extension.len()) && extension.starts_with(|c: char| c.is_ascii_alphabetic());
        !stem.is_empty() && !stem.starts_with('.') && is_extension
    })
}

/// Reads `file` if it resolves to a regular file of at most [`MAX_FILE_BYTES`] inside `root` and outside `.git`.
pub fn read_source_file(root: &Path, file: &WorkspacePath) -> Option<Vec<u8>> {
    let resolved_path = files::resolve_path(&file.to_absolute_path(root));
    if WorkspacePath::from_absolute_path(root, &resolved_path)?.iter_components().any(|name| name == ".git") {
        return None;
    }
    let metadata = resolved_path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    std::fs::read(resolved_path).ok()
}

/// Returns the digest of the existing `file`, or [`FileState::Present`] if [`read_source_file`] rejects it.
pub fn read_file_state(root: &Path, file: &WorkspacePath) -> FileState {
    read_source_file(root, file).map_or(FileState::Present, |content| FileState::Hashed(compute_digest(&content)))
}

/// Hashes `content` without its carriage returns, so that LF and CRLF checkouts have the same digest.
pub fn compute_digest(content: &[u8]) -> ContentHash {
    let mut hasher = Xxh3Default::new();
    for part in content.split(|&byte| byte == b'\r') {
        hasher.update(part);
    }
    ContentHash(hasher.digest())
}

#[cfg(test)]
mod tests {
    use pathrule_format::baseline::parse_baseline_entry;

    use super::*;

    #[test]
    fn extract_file_names_strips_markup_and_skips_urls_and_globs() {
        let text = "See `src/db.ts:12`, [docs](docs/a.md#b) and **Cargo.toml**. 設定はapp/x.ymlにある。\
                    Not https://a.com/b.js, *.ts, src/*.rs, .env, v1.2 or a sentence.";
        assert_eq!(extract_file_names(text).collect::<Vec<_>>(), ["src/db.ts", "docs/a.md", "Cargo.toml", "app/x.yml"]);
    }

    #[test]
    fn extract_quoted_paths_returns_only_code_spans_that_are_paths() {
        let text =
            "`src/api/`, `Makefile`, `src/日本.ts`, `docs/my file.md`; not `/users`, `a / b`, `f(a/b)` or `file`.";
        assert_eq!(
            extract_quoted_paths(text).collect::<Vec<_>>(),
            ["src/api/", "Makefile", "src/日本.ts", "docs/my file.md"]
        );
    }

    #[test]
    fn parse_baseline_entry_accepts_at_sign_in_file_name() {
        assert_eq!(
            parse_baseline_entry("img/a@2x.png").unwrap(),
            (WorkspacePath::parse_path("img/a@2x.png").unwrap(), FileState::Present)
        );
        assert_eq!(parse_baseline_entry("@ui/a.ts@00000000000000ff").unwrap().1, FileState::Hashed(ContentHash(255)));
    }
}
