//! Converts a tool's arguments to actions. Argument names differ between clients, so each adapter passes the keys.

use std::path::PathBuf;

use pathrule_shared::event::{ContentSearch, FileEdit, Replacement, ShellDialect, ToolAction};

use super::lazy_json::LazyJsonObject;

/// The keys of the old text, the new text and the flag that replaces every match.
pub type ReplaceKeys = [&'static str; 3];

impl LazyJsonObject<'_> {
    /// Returns a read of each nonempty path under `paths_key`, which contains a string or an array.
    pub fn parse_read(&self, paths_key: &str) -> Vec<ToolAction> {
        self.iter_strings(paths_key)
            .filter(|path| !path.is_empty())
            .map(|path| ToolAction::Read(PathBuf::from(&*path)))
            .collect()
    }

    /// Returns a listing of each nonempty path under `paths_key`, which contains a string or an array.
    pub fn parse_listing(&self, paths_key: &str) -> Vec<ToolAction> {
        let paths = self.iter_strings(paths_key).filter(|path| !path.is_empty());
        paths.map(|path| ToolAction::List(PathBuf::from(&*path))).collect()
    }

    /// Appends to `actions` a search of each path under `paths_key`, unless a ripgrep-based tool with these arguments
    /// shows only names. `default_mode` applies if there is no `output_mode`.
    pub fn append_content_search(
        &self,
        mut actions: Vec<ToolAction>,
        paths_key: &str,
        default_mode: &str,
    ) -> Vec<ToolAction> {
        let get_flag = |names| self.get_bool(self.find_similar_key(names));
        let list_values = |names| self.iter_strings(self.find_similar_key(names)).filter(|value| !value.is_empty());
        if self.get_str("output_mode").as_deref().unwrap_or(default_mode) != "content" || get_flag("namesonly") {
            return actions;
        }
        let is_literal = get_flag("fixedstrings") || self.get_raw_value("isRegexp") == Some("false");
        let pattern = list_values("pattern query regex substringpattern searchtext").next();
        let escape_pattern =
            |pattern: &str| pattern.chars().map(|c| format!("\\x{{{:x}}}", u32::from(c))).collect::<String>();
        let mut globs = Vec::new();
        for glob in list_values("glob include includepattern") {
            // A comma outside braces separates globs.
            let is_separator = |c: char| c == ' ' || c == ',' && !glob.contains('{');
            globs.extend(glob.split(is_separator).filter(|glob| !glob.is_empty()).map(String::from));
        }
        globs.extend(list_values("exclude").map(|glob| format!("!{glob}")));
        let search = ContentSearch {
            // Several tools ignore case by default.
            pattern: pattern
                .map(|pattern| format!("(?i){}", if is_literal { escape_pattern(&pattern) } else { pattern.into() })),
            globs,
            file_types: list_values("type").map(String::from).collect(),
            skips_ignored: !get_flag("noignore includeignoredfiles"),
            ..ContentSearch::default()
        };
        let mut paths: Vec<_> = self.iter_strings(paths_key).map(|path| PathBuf::from(&*path)).collect();
        if paths.is_empty() {
            paths.push(".".into());
        }
        actions.extend(paths.into_iter().map(|path| ToolAction::Search(ContentSearch { path, ..search.clone() })));
        actions
    }

    /// Returns a listing of the directory under `path_key`, joined with the literal leading directories of the glob.
    pub fn parse_search(&self, path_key: &str, glob_key: &str) -> Vec<ToolAction> {
        let glob = self.get_str(glob_key).unwrap_or_default();
        let literal_prefix = glob.split(['*', '?', '[', '{', '!']).next().unwrap_or_default();
        match literal_prefix.rsplit_once('/') {
            Some((directory, _)) => vec![ToolAction::List(self.get_path(path_key).unwrap_or_default().join(directory))],
            None => self.parse_listing(path_key),
        }
    }

    /// Returns the edit from `build_edit` for the file under `path_key`, or `TooLarge` if the arguments are truncated.
    pub fn parse_edit(&self, path_key: &str, build_edit: impl FnOnce() -> FileEdit) -> Vec<ToolAction> {
        match self.get_path(path_key) {
            Some(path) if self.is_truncated() => vec![ToolAction::Edit(path, FileEdit::TooLarge)],
            Some(path) => vec![ToolAction::Edit(path, build_edit())],
            None if self.is_truncated() => vec![ToolAction::TooLarge],
            None => Vec::new(),
        }
    }

    /// Returns an edit that overwrites the file with the text under `content_key`.
    pub fn parse_write(&self, path_key: &str, content_key: &str) -> Vec<ToolAction> {
        self.parse_edit(path_key, || FileEdit::Write(self.get_string(content_key).unwrap_or_default()))
    }

    /// Returns an edit with one replacement.
    pub fn parse_replace(&self, path_key: &str, keys: ReplaceKeys) -> Vec<ToolAction> {
        self.parse_edit(path_key, || FileEdit::Replace(vec![self.parse_replacement(keys)]))
    }

    /// Returns one edit with the replacements in the `edits` array.
    pub fn parse_multi_replace(&self, path_key: &str, keys: ReplaceKeys) -> Vec<ToolAction> {
        self.parse_edit(path_key, || {
            FileEdit::Replace(self.iter_objects("edits").map(|edit| edit.parse_replacement(keys)).collect())
        })
    }

    /// Parses this object as a replacement. A missing text is empty.
    pub fn parse_replacement(&self, [old_text_key, new_text_key, replace_all_key]: ReplaceKeys) -> Replacement {
        Replacement {
            old_text: self.get_string(old_text_key).unwrap_or_default(),
            new_text: self.get_string(new_text_key).unwrap_or_default(),
            replace_all: self.get_bool(replace_all_key),
        }
    }

    /// Returns a notebook cell edit. The value of `mode_key` is `insert`, `delete`, or anything else for a replacement.
    pub fn parse_cell_edit(&self, path_key: &str, [mode_key, cell_id_key, source_key]: [&str; 3]) -> Vec<ToolAction> {
        self.parse_edit(path_key, || {
            let mode = self.get_str(mode_key).unwrap_or_default();
            let replaced_cell_id = if mode == "insert" { None } else { self.get_nonempty_string(cell_id_key) };
            let lines = if mode == "delete" { Vec::new() } else { self.iter_strings(source_key).collect() };
            FileEdit::Cell { replaced_cell_id, source: lines.join("\n") }
        })
    }

    /// Returns the application of the patch under `patch_key`.
    pub fn parse_patch(&self, patch_key: &str) -> Vec<ToolAction> {
        self.parse_string_action(patch_key, ToolAction::Patch)
    }

    /// Returns the shell command under `command_key`, with the working directory under `directory_key`.
    pub fn parse_shell_command(&self, command_key: &str, directory_key: Option<&str>) -> Vec<ToolAction> {
        self.parse_command_as(ShellDialect::PLATFORM_DEFAULT, command_key, directory_key)
    }

    /// Like [`Self::parse_shell_command`], for a tool that uses `dialect` on every platform.
    pub fn parse_command_as(
        &self,
        dialect: ShellDialect,
        command_key: &str,
        directory_key: Option<&str>,
    ) -> Vec<ToolAction> {
        self.parse_string_action(command_key, |command| ToolAction::Shell {
            command,
            dialect,
            working_directory: directory_key.and_then(|key| self.get_path(key)),
        })
    }

    /// Returns whether these arguments ask for a command to run in the background, in any client's spelling.
    pub fn has_background_flag(&self) -> bool {
        self.get_bool(self.find_similar_key("runinbackground isbackground background detach"))
            || self.get_raw_value("mode") == Some("\"async\"")
            || self.get_integer("block_until_ms") == Some(0)
    }

    fn parse_string_action(&self, key: &str, build_action: impl FnOnce(String) -> ToolAction) -> Vec<ToolAction> {
        match self.get_string(key) {
            Some(text) => vec![build_action(text)],
            None if self.is_truncated() => vec![ToolAction::TooLarge],
            None => Vec::new(),
        }
    }
}
