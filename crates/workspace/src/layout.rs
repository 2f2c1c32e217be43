//! The layout of an item directory: `memories/ID.md`, `rules/ID.md` and `skills/ID/SKILL.md`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use pathrule_shared::Kind;

use crate::diagnostic::{Diagnostic, find_closest_match};

/// The name of the item file in a skill's directory.
pub const SKILL_FILE: &str = "SKILL.md";

/// The purpose of a file in an item directory.
#[derive(Debug, PartialEq)]
pub enum FileRole<'a> {
    /// `config.toml`.
    Config,
    /// The file of the item with this kind and id.
    Item(Kind, &'a str),
    /// A file in a subdirectory of `skills/`. It is an asset if that skill has a `SKILL.md`.
    SkillAsset,
    /// A file that appears to be an item, but has the wrong name or location.
    Misnamed(Diagnostic),
    /// Any other file.
    Ignored,
}

/// Returns the path of the item's file, relative to its item directory.
pub fn get_item_relative_path(kind: Kind, id: &str) -> String {
    match kind {
        Kind::Skill => format!("{}/{id}/{SKILL_FILE}", kind.get_directory_name()),
        _ => format!("{}/{id}.md", kind.get_directory_name()),
    }
}

/// Returns the path of the item's file in `item_directory`, or `None` if a component of `id` is empty, starts with `.`,
/// or contains `\`, `:` or a NUL.
pub fn get_item_absolute_path(item_directory: &Path, kind: Kind, id: &str) -> Option<PathBuf> {
    let is_valid_name = |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains(['\\', ':', '\0']);
    if !id.split('/').all(is_valid_name) {
        return None;
    }
    let mut path = item_directory.to_path_buf();
    path.extend(get_item_relative_path(kind, id).split('/'));
    Some(path)
}

/// Returns whether `name` is hidden, or is an artifact of an editor, a merge tool, a package manager or the operating
/// system.
pub fn is_ignored_file_name(name: &str) -> bool {
    const IGNORED_SUFFIXES: &[&str] = &["~", ".swp", ".tmp", ".bak", ".orig", ".rej", ":Zone.Identifier"];
    const IGNORED_NAMES: &[&str] = &["node_modules", "__pycache__", "Thumbs.db", "desktop.ini", "4913"];
    name.starts_with('.')
        || name.starts_with('#') && name.ends_with('#')
        || IGNORED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || IGNORED_NAMES.contains(&name)
}

/// Returns the role of the file at `relative_path` in an item directory.
pub fn classify_file(relative_path: &str) -> FileRole<'_> {
    let Some((directory, rest)) = relative_path.split_once('/') else {
        if relative_path == "config.toml" {
            return FileRole::Config;
        }
        return match strip_markdown_extension(relative_path) {
            Some(stem) if !stem.eq_ignore_ascii_case("readme") => {
                create_misnamed_role("move it into rules/ or memories/")
            }
            _ => FileRole::Ignored,
        };
    };
    match Kind::ALL.iter().find(|kind| kind.get_directory_name().eq_ignore_ascii_case(directory)) {
        Some(Kind::Skill) => match rest.rsplit_once('/') {
            Some((id, name)) if name.eq_ignore_ascii_case(SKILL_FILE) => FileRole::Item(Kind::Skill, id),
            Some(_) => FileRole::SkillAsset,
            None => {
                let id = strip_markdown_extension(rest).unwrap_or("NAME");
                create_misnamed_role(&format!("move it to {}", get_item_relative_path(Kind::Skill, id)))
            }
        },
        Some(&kind) => match strip_markdown_extension(rest) {
            Some(id) => FileRole::Item(kind, id),
            None if is_attachment(rest) => FileRole::Ignored,
            None => create_misnamed_role("give it a name that ends in .md"),
        },
        None if strip_markdown_extension(rest).is_none() => FileRole::Ignored,
        None => match suggest_directory_name(&directory.to_lowercase()) {
            Some(name) => create_misnamed_role(&format!("rename the directory to {name}/")),
            None => create_misnamed_role("items live in rules/, memories/ and skills/"),
        },
    }
}

fn create_misnamed_role(hint: &str) -> FileRole<'static> {
    FileRole::Misnamed(Diagnostic::new("this file is not read, because of its name or location", hint))
}

/// Returns the kind directory of which the lowercase `name` is the singular or a typo.
fn suggest_directory_name(name: &str) -> Option<&'static str> {
    match Kind::ALL.iter().find(|kind| kind.as_str() == name) {
        Some(kind) => Some(kind.get_directory_name()),
        None => find_closest_match(name, Kind::ALL.iter().map(|kind| kind.get_directory_name())),
    }
}

/// Returns whether `path` ends in `.md`, in any letter case.
pub fn has_markdown_extension(path: impl AsRef<OsStr>) -> bool {
    path.as_ref().as_encoded_bytes().last_chunk::<3>().is_some_and(|suffix| suffix.eq_ignore_ascii_case(b".md"))
}

fn strip_markdown_extension(name: &str) -> Option<&str> {
    has_markdown_extension(name).then(|| &name[..name.len() - ".md".len()])
}

fn is_attachment(name: &str) -> bool {
    const ATTACHMENT_EXTENSIONS: &[&str] = &["png", "jpg", "jpeg", "gif", "svg", "webp", "pdf"];
    name.rsplit_once('.')
        .is_some_and(|(_, actual)| ATTACHMENT_EXTENSIONS.iter().any(|extension| actual.eq_ignore_ascii_case(extension)))
}
