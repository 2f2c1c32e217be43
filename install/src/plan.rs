//! Computes the file changes of an installation or removal in memory, then writes them.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pathrule_shared::{StateDirectory, files};
use serde::Serialize;
use similar::TextDiff;

use crate::backups::ConfigBackup;
use crate::entry::{ConfigEntry, ConfigEntryContent, read_text};
use crate::target::InstallTarget;

/// The file changes of one installation or removal.
pub struct InstallPlan<'a> {
    target: &'a InstallTarget,
    state_directory: &'a StateDirectory,
    file_changes: Vec<ConfigFileChange>,
    /// The files that could not be edited or written, and are unchanged.
    pub errors: Vec<ConfigFileError>,
    /// The instructions and notices to show to the user.
    pub next_steps: Vec<String>,
}

/// The reason that one file was not changed.
#[derive(Serialize)]
pub struct ConfigFileError {
    /// The path of the file.
    pub file: PathBuf,
    /// The cause of the failure.
    pub message: String,
    /// How the user can fix it.
    pub hint: &'static str,
}

/// The combined change to one file.
pub struct ConfigFileChange {
    /// The path with symlinks resolved, so that two names for one file produce one change.
    pub file: PathBuf,
    /// `None` if the file does not exist.
    old_text: Option<String>,
    /// `None` if the file must not exist after the change.
    new_text: Option<String>,
    is_user_level: bool,
    /// The entries that `old_text` did not contain.
    added_entries: Vec<ConfigEntryContent>,
    /// The text after Pathrule's entries were removed, which is part of the backup key.
    text_after_removal: Option<String>,
}

impl<'a> InstallPlan<'a> {
    /// Creates an empty plan. Backups are stored in `state_directory`.
    pub(crate) fn new(target: &'a InstallTarget, state_directory: &'a StateDirectory) -> Self {
        Self { target, state_directory, file_changes: Vec::new(), errors: Vec::new(), next_steps: Vec::new() }
    }

    /// Plans to add or update `entry`. A failure is recorded in `errors`.
    pub(crate) fn add_entry(&mut self, entry: ConfigEntry) {
        self.edit_file(entry, |change, content| {
            let text = change.new_text.as_deref().unwrap_or_default();
            let is_new = content.remove_from_text(text)? == text;
            change.new_text = Some(content.add_to_text(text)?);
            if is_new {
                change.added_entries.push(content);
            }
            Ok(())
        });
    }

    /// Plans to remove `entry`, restoring the backup if one matches. A failure is recorded in `errors`.
    pub(crate) fn remove_entry(&mut self, entry: ConfigEntry) {
        if !entry.is_present() {
            return;
        }
        let state_directory = self.state_directory;
        self.edit_file(entry, |change, content| {
            let text = change.new_text.as_deref().unwrap_or_default();
            let remaining = content.remove_from_text(text)?;
            if remaining != text {
                let original = ConfigBackup::new(state_directory, &change.file, &remaining).read_original();
                change.new_text = original.or_else(|| (!remaining.is_empty()).then(|| remaining.clone()));
                change.text_after_removal = Some(remaining);
            }
            Ok(())
        });
    }

    /// Applies `edit` to the change for the file of `entry`. On failure, discards every change to that file and records
    /// the error.
    fn edit_file(
        &mut self,
        entry: ConfigEntry,
        edit: impl FnOnce(&mut ConfigFileChange, ConfigEntryContent) -> Result<()>,
    ) {
        let file = files::resolve_path(&entry.file);
        if self.errors.iter().any(|error| error.file == entry.file) {
            return;
        }
        if let Ok(Some(text)) = read_text(&file)
            && entry.content.is_user_modified(&text)
        {
            let step =
                format!("{}: a hand-written call of Pathrule stays as it is.", self.target.format_path(&entry.file));
            if !self.next_steps.contains(&step) {
                self.next_steps.push(step);
            }
        }
        if let Err(error) = self.get_or_load_file_change(&entry, &file).and_then(|change| edit(change, entry.content)) {
            self.file_changes.retain(|change| change.file != file);
            let hint = "the file was not changed; fix it and run this again";
            self.errors.push(ConfigFileError { file: entry.file, message: format!("{error:#}"), hint });
        }
    }

    fn get_or_load_file_change(&mut self, entry: &ConfigEntry, file: &Path) -> Result<&mut ConfigFileChange> {
        let is_user_level = entry.is_user_level;
        let is_allowed_target = is_user_level
            || self.target.project.as_ref().is_none_or(|project| project.contains_write_target(&entry.file, file));
        ensure!(is_allowed_target, "a symlink leads out of the project, to {}", file.display());
        if let Some(index) = self.file_changes.iter().position(|change| change.file == file) {
            return Ok(&mut self.file_changes[index]);
        }
        let old_text = read_text(file)?;
        let new_text = old_text.clone();
        let change = ConfigFileChange {
            file: file.into(),
            old_text,
            new_text,
            is_user_level,
            added_entries: Vec::new(),
            text_after_removal: None,
        };
        Ok(self.file_changes.push_mut(change))
    }

    /// Iterates over the changes that modify a file.
    pub fn iter_changes(&self) -> impl Iterator<Item = &ConfigFileChange> {
        self.file_changes.iter().filter(|change| change.old_text != change.new_text)
    }

    /// Writes the changes. A change that fails is moved to `errors`, and the others are still written.
    pub fn apply_changes(&mut self) {
        for change in std::mem::take(&mut self.file_changes) {
            if change.old_text != change.new_text
                && let Err(error) = change.write_to_disk(self.state_directory)
            {
                let hint = "check that you may write there, and run this again";
                self.errors.push(ConfigFileError { file: change.file, message: error.to_string(), hint });
            } else {
                self.file_changes.push(change);
            }
        }
    }
}

impl ConfigFileChange {
    /// Returns `created`, `removed` or `updated`.
    pub fn get_action_label(&self) -> &'static str {
        match (&self.old_text, &self.new_text) {
            (None, _) => "created",
            (_, None) => "removed",
            _ => "updated",
        }
    }

    /// Formats the change as a unified diff, with `name` in the header.
    pub fn format_diff(&self, name: &str) -> String {
        let [old_text, new_text] = [&self.old_text, &self.new_text].map(|text| text.as_deref().unwrap_or_default());
        TextDiff::from_lines(old_text, new_text).unified_diff().header(name, name).to_string()
    }

    fn write_to_disk(&self, state_directory: &StateDirectory) -> io::Result<()> {
        if read_text(&self.file)? != self.old_text {
            return Err(io::Error::other("another program changed the file after it was read"));
        }
        match &self.new_text {
            Some(text) => {
                self.store_backups(state_directory, text)?;
                if self.old_text.is_none() && self.is_user_level {
                    create_private_file(&self.file)?;
                }
                files::write_atomically(&self.file, text.as_bytes())?;
            }
            None => {
                fs::remove_file(&self.file)?;
                remove_created_directories(&self.file, state_directory)?;
            }
        }
        if let Some(text) = &self.text_after_removal {
            ConfigBackup::new(state_directory, &self.file, text).remove_file();
        }
        Ok(())
    }

    /// Stores the backups that are needed to undo writing `text`: the original text if removing the added entries would
    /// not restore it, and a marker if the nearest existing ancestor directory is empty.
    fn store_backups(&self, state_directory: &StateDirectory, text: &str) -> io::Result<()> {
        if self.added_entries.is_empty() {
            return Ok(());
        }
        let text_without_entries =
            self.added_entries.iter().try_fold(text.to_owned(), |text, entry| entry.remove_from_text(&text));
        let text_without_entries = text_without_entries.map_err(io::Error::other)?;
        let backup = ConfigBackup::new(state_directory, &self.file, &text_without_entries);
        match &self.old_text {
            Some(old_text) if *old_text != text_without_entries || text_without_entries.is_empty() => {
                backup.store_original(old_text)?
            }
            _ => _ = backup.remove_file(),
        }
        for directory in self.file.ancestors().skip(1) {
            let Ok(mut children) = directory.read_dir() else { continue };
            if children.next().is_none() {
                ConfigBackup::new(state_directory, directory, "").store_original("")?;
            }
            break;
        }
        Ok(())
    }
}

/// Creates `file` with owner-only permissions, because users later add tokens to these files.
fn create_private_file(file: &Path) -> io::Result<()> {
    if let Some(directory) = file.parent() {
        fs::create_dir_all(directory)?;
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(file).map(drop)
}

/// Removes the empty ancestors of the deleted `file`. Stops at the home directory, and at a directory whose backup
/// shows that it existed before the installation.
fn remove_created_directories(file: &Path, state_directory: &StateDirectory) -> io::Result<()> {
    let home_directory = dirs::home_dir().map(|directory| files::resolve_path(&directory));
    for directory in file.ancestors().skip(1) {
        let is_empty = directory.read_dir().is_ok_and(|mut children| children.next().is_none());
        if !is_empty || home_directory.as_deref() == Some(directory) {
            break;
        }
        let existed_before = ConfigBackup::new(state_directory, directory, "").remove_file();
        if existed_before {
            break;
        }
        fs::remove_dir(directory)?;
    }
    Ok(())
}
