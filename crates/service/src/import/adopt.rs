//! Plans and writes the items that replace one external rule file. The external file is not modified.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pathrule_engine::external::get_short_name;
use pathrule_engine::snapshot::Snapshot;
use pathrule_shared::external::{ActivationMode, ExternalSource};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, Kind, Scope, WithHint, WorkspacePath, files};
use pathrule_workspace::discovery;
use pathrule_workspace::git::Git;
use pathrule_workspace::layout::is_ignored_file_name;
use pathrule_workspace::text_file::read_text;
use serde::Serialize;
use walkdir::WalkDir;

use super::pending_item::{PendingItem, write_pending_items};
use super::sections::split_sections;
use crate::api::WorkspaceService;
use crate::types::{Author, Change, Patch, WriteResult};

/// The changes that adopting one external rule file makes.
#[derive(Default, Serialize)]
pub struct AdoptionPlan {
    /// The path of the external rule file, relative to the workspace root.
    pub file: String,
    /// The items to create.
    #[serde(rename = "parts")]
    pub pending_items: Vec<PendingItem>,
    /// The total character count of the bodies of `pending_items`.
    #[serde(rename = "characters")]
    pub character_count: usize,
    /// The part of `character_count` in items whose scope is narrower than that of the external file.
    pub characters_saved: usize,
    /// The items from an earlier adoption that contain the current text of a section.
    #[serde(rename = "kept")]
    pub retained_items: Vec<RetainedItem>,
    /// The ids of the items from an earlier adoption that match no current section.
    #[serde(rename = "outdated")]
    pub outdated_ids: Vec<String>,
    /// The assets to copy with a skill, such as scripts, relative to the directory of `file`.
    #[serde(rename = "copies")]
    pub skill_assets: Vec<PathBuf>,
    /// The imported files and skill assets that git ignores. They are excluded, because items get committed.
    pub ignored: Vec<PathBuf>,
}

/// An item from an earlier adoption that is still current, so that only its `adopted` key is updated.
#[derive(Serialize)]
pub struct RetainedItem {
    /// The item id.
    pub id: String,
    #[serde(skip)]
    source_hash: ContentHash,
}

/// Plans the adoption of the external rule file `file`, and of the files that it imports. Nothing is written.
///
/// Fails if `snapshot` has not loaded `file` as an external rule, or if a resulting item would be invalid.
pub fn plan_adoption(snapshot: &Snapshot, file: &WorkspacePath) -> Result<AdoptionPlan> {
    let file = file.as_relative_str();
    let (item, source) = find_adoptable_item(snapshot, file)?;
    let root = snapshot.get_root();
    let directory = Path::new(file).parent().unwrap_or(Path::new(""));
    let needs_adoption =
        |source: &ExternalSource| !source.only_imports && !snapshot.external_index.is_adopted(source.scoped_text_hash);

    let mut plan = AdoptionPlan { file: file.into(), ..AdoptionPlan::default() };
    if item.kind == Kind::Skill && needs_adoption(source) {
        plan.skill_assets = list_skill_assets(&root.join(file))?;
    }
    let imported_files = source.imports.iter().map(|import| PathBuf::from(&import.file));
    let asset_files = plan.skill_assets.iter().map(|asset| directory.join(asset));
    plan.ignored = filter_git_ignored(root, imported_files.chain(asset_files).collect())?;
    plan.skill_assets.retain(|asset| !plan.ignored.contains(&directory.join(asset)));

    for external_item in std::iter::once(item).chain(source.imports.iter().map(Arc::as_ref)) {
        let Some(item_source) = external_item.external_source.as_deref() else { continue };
        if !needs_adoption(item_source) || plan.ignored.iter().any(|path| path == Path::new(&external_item.file)) {
            continue;
        }
        let mut pending_item = build_pending_item(external_item, item_source, source.activation_mode);
        // With the whole file as the body, the write path preserves a skill's other keys, such as `license`.
        if external_item.kind == Kind::Skill {
            (pending_item.body, _) = read_text(&root.join(file)).map_err(|diagnostic| anyhow!("{diagnostic}"))?;
        }
        let pending_items = if source.is_instructions {
            split_pending_item(root, &external_item.file, pending_item)
        } else {
            vec![pending_item]
        };
        plan.add_items(pending_items, list_adopted_items(snapshot, &external_item.file), source.is_instructions);
    }

    for pending_item in &plan.pending_items {
        pending_item
            .validate_content()
            .with_context(|| format!("cannot adopt \"{}\" in {file}", pending_item.title))?;
        let character_count = pending_item.body.chars().count();
        plan.character_count += character_count;
        if pending_item.scope != item.scope {
            plan.characters_saved += character_count;
        }
    }
    Ok(plan)
}

impl AdoptionPlan {
    /// Returns whether there is nothing to write, because the file is already adopted.
    pub fn is_empty(&self) -> bool {
        self.pending_items.is_empty() && self.retained_items.is_empty()
    }

    /// Creates the pending items, updates the retained items, and copies a skill's assets in the workspace at `root`.
    /// Returns the results for the created items.
    pub fn write_items(
        &self,
        root: &Path,
        service: &dyn WorkspaceService,
        author: &Author,
    ) -> Result<Vec<WriteResult>> {
        let results = write_pending_items(service, author, &self.pending_items)?;
        for RetainedItem { id, source_hash } in &self.retained_items {
            let patch = Patch::default().with_key("adopted", source_hash.to_string());
            service.apply_change(Change::Update { id: id.clone(), expected: None, patch }, author)?;
        }
        for skill in &results {
            for asset in &self.skill_assets {
                let source = root.join(&self.file).with_file_name(asset);
                let destination = root.join(&skill.file).with_file_name(asset);
                if let Some(directory) = destination.parent() {
                    fs::create_dir_all(directory)?;
                }
                fs::copy(&source, destination).with_context(|| format!("cannot copy {}", source.display()))?;
            }
        }
        Ok(results)
    }

    /// Adds the `pending_items` of one external file, except those whose body is in one of the `adopted_items` from
    /// that file. A matched adopted item is retained, and the others are outdated.
    fn add_items(&mut self, pending_items: Vec<PendingItem>, mut adopted_items: Vec<&Item>, is_instructions: bool) {
        for pending_item in pending_items {
            let matching_index = adopted_items.iter().position(|adopted| {
                // The scope of a section was inferred and the user may have corrected it, so it is not compared.
                let is_compatible =
                    is_instructions || (adopted.kind == pending_item.kind && adopted.scope == pending_item.scope);
                is_compatible && !pending_item.body.is_empty() && adopted.body.contains(pending_item.body.trim())
            });
            if let Some(index) = matching_index {
                let id = adopted_items.remove(index).id.clone();
                self.retained_items.push(RetainedItem { id, source_hash: pending_item.source_hash });
            } else {
                self.pending_items.push(pending_item);
            }
        }
        self.outdated_ids.extend(adopted_items.iter().map(|adopted| adopted.id.clone()));
    }
}

/// Returns the item that `snapshot` loaded from the external rule file `file`, and its source metadata.
fn find_adoptable_item<'a>(snapshot: &'a Snapshot, file: &str) -> Result<(&'a Item, &'a ExternalSource)> {
    let diagnostic = snapshot.iter_diagnostics().find(|diagnostic| diagnostic.file == file);
    // A diagnostic on a manually activated file may mean that its scope was misparsed, which adoption would hide.
    if let Some(item) = snapshot.get_item(file)
        && let Some(source) = item.external_source.as_deref()
        && (diagnostic.is_none() || source.activation_mode != ActivationMode::Manual)
    {
        return Ok((item, source));
    }
    match diagnostic {
        Some(diagnostic) => Err(anyhow!("{diagnostic}")).with_hint(diagnostic.hint),
        None => Err(anyhow!("{file} is not a rule file of another tool, or is empty or turned off"))
            .with_hint("`pathrule list` shows those that are read"),
    }
}

/// Lists the items that were adopted from the external rule file `file`, sorted by id.
fn list_adopted_items<'a>(snapshot: &'a Snapshot, file: &str) -> Vec<&'a Item> {
    let mut items: Vec<_> =
        snapshot.iter_items().map(Arc::as_ref).filter(|item| item.adopted_from.as_deref() == Some(file)).collect();
    items.sort_by(|left, right| left.id.cmp(&right.id));
    items
}

/// Converts the external `item` to an item of the kind whose delivery is equivalent to `activation_mode`.
fn build_pending_item(item: &Item, source: &ExternalSource, activation_mode: ActivationMode) -> PendingItem {
    let (kind, title) = match (item.kind, activation_mode) {
        (Kind::Rule, ActivationMode::Described) => (Kind::Memory, item.title.as_str()),
        (Kind::Rule, ActivationMode::Manual) => (Kind::Skill, get_short_name(&item.file)),
        (kind, _) => (kind, item.title.as_str()),
    };
    PendingItem {
        kind,
        title: title.into(),
        scope: item.scope.clone(),
        body: item.body.clone(),
        source_hash: source.scoped_text_hash,
        source_file: Some(item.file.clone()),
        description: item.description.clone(),
        ..PendingItem::default()
    }
}

/// Splits `item`, converted from the instruction file `file`, into one item per section. Only the first has the
/// description.
fn split_pending_item(root: &Path, file: &str, mut item: PendingItem) -> Vec<PendingItem> {
    let body = std::mem::take(&mut item.body);
    let mut description = item.description.take();
    let mut section_items = Vec::new();
    for section in split_sections(root, item.scope.get_node_path(), &body) {
        let scope = if section.paths.is_empty() {
            item.scope.clone()
        } else {
            Scope { paths: section.paths, globs: Vec::new() }
        };
        section_items.push(PendingItem {
            title: section.title.unwrap_or(file).into(),
            scope,
            body: section.text.trim_end().into(),
            description: description.take(),
            ..item.clone()
        });
    }
    section_items
}

/// Recursively lists the other regular files in the directory of `skill_file`, relative to it. Symlinks are skipped.
fn list_skill_assets(skill_file: &Path) -> Result<Vec<PathBuf>> {
    let Some(directory) = skill_file.parent() else { return Ok(Vec::new()) };
    let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter();
    let mut assets = Vec::new();
    for entry in entries.filter_entry(|entry| !is_ignored_file_name(&entry.file_name().to_string_lossy())) {
        let entry = entry?;
        if entry.file_type().is_file() && entry.path() != skill_file {
            assets.push(entry.path().strip_prefix(directory)?.to_path_buf());
        }
    }
    Ok(assets)
}

/// Returns the `candidates`, which are relative to `root`, that resolve to a file that git ignores.
fn filter_git_ignored(root: &Path, mut candidates: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    if candidates.is_empty() || discovery::find_repository_root(root).is_none() {
        return Ok(Vec::new());
    }
    let get_query_path = |file: &PathBuf| {
        let resolved_file = files::resolve_path(&root.join(file));
        // Git rejects a path inside a submodule, so the outermost nested repository represents its files.
        let nested_directories = resolved_file.ancestors().take_while(|ancestor| *ancestor != root);
        let nested_repository = nested_directories.filter(|directory| directory.join(".git").exists()).last();
        WorkspacePath::from_absolute_path(root, nested_repository.unwrap_or(&resolved_file))
    };
    let query_paths: Vec<_> = candidates.iter().filter_map(get_query_path).collect();
    let ignored_paths = Git::from_root(root).query_ignored_paths(query_paths.iter())?;
    candidates.retain(|file| get_query_path(file).is_some_and(|path| ignored_paths.contains(&path)));
    Ok(candidates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filter_git_ignored_omits_tracked_files_and_files_in_submodules() {
        let directory = tempfile::tempdir().unwrap();
        let root = files::resolve_path(directory.path());
        let candidates = ["local/notes.md", "local/tracked.md", "module/notes.md", "notes.md"];
        for file in candidates.iter().chain(&["module/.git"]) {
            files::write_atomically(&root.join(file), b"").unwrap();
        }
        fs::write(root.join(".gitignore"), "local/\n").unwrap();
        let git = Git::from_root(&root);
        git.run_for_text(&["init", "-q", "--object-format=sha1"]).unwrap();
        git.run_for_text(&["add", "--force", "local/tracked.md"]).unwrap();
        let submodule_entry = format!("160000,{},module", "1".repeat(40));
        git.run_for_text(&["update-index", "--add", "--cacheinfo", &submodule_entry]).unwrap();
        let ignored_files = filter_git_ignored(&root, candidates.map(PathBuf::from).into()).unwrap();
        assert_eq!(ignored_files, [Path::new("local/notes.md")]);
    }
}
