//! Resolves the path parameters of cmdlets, and lists directories.

use std::path::PathBuf;

use super::signatures::BoundParameters;
use super::value::{Value, Values};
use super::{PipelineInput, PowerShellSession};
use crate::command::contains_word;
use crate::file_search::{FilePredicate, FileSearch, has_wildcard, matches_wildcard};
use crate::interpreter::windows_paths::normalize_windows_path;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// The drives whose items are not files.
const NON_FILE_DRIVES: &str = "env variable function alias hkcu hklm cert wsman registry";

impl PowerShellSession<'_, '_> {
    /// Converts `values` to paths with forward slashes and without `~`. Omits the paths that are not files.
    pub(super) fn evaluate_paths(&mut self, values: &[Value]) -> Vec<String> {
        let mut paths = Vec::new();
        for value in values {
            paths.extend(match value {
                Value::Lines(text) => self.shell.evaluate_text_from_files(text).lines().map(String::from).collect(),
                value => self.evaluate_strings(std::slice::from_ref(value)),
            });
        }
        paths.retain(|path| {
            !path.split_once(':').is_some_and(|(drive, _)| contains_word(&drive.to_lowercase(), NON_FILE_DRIVES))
        });
        for path in &mut paths {
            *path = normalize_windows_path(path);
            if path == "~" || path.starts_with("~/") {
                let home_directory = self.get_variable("home");
                path.replace_range(..1, &self.evaluate_string(&home_directory));
            }
        }
        paths
    }

    /// Returns the paths in `-LiteralPath`, or else in `-Path` or `input` with their wildcards expanded.
    pub(super) fn resolve_path_parameters(
        &mut self,
        parameters: &BoundParameters,
        input: PipelineInput,
    ) -> Vec<String> {
        if let Some(values) = parameters.get_values("LiteralPath") {
            return self.evaluate_paths(values);
        }
        let values = parameters.get_values("Path").or(parameters.get_values("FilePath")).or(input.as_deref());
        let mut paths = Vec::new();
        for value in values.unwrap_or_default() {
            for path in self.evaluate_paths(std::slice::from_ref(value)) {
                match value {
                    Value::FileItem(_) => paths.push(path),
                    _ => paths.extend(self.shell.expand_windows_wildcards(path)),
                }
            }
        }
        paths
    }

    /// Returns a file item for each of `paths`.
    pub(super) fn get_file_items(&self, paths: &[String]) -> Values {
        let create_item = |path: &String| match self.shell.to_absolute_path(path) {
            Some(path) => {
                let path: PathBuf = path.components().collect();
                Value::FileItem(path.to_string_lossy().replace('\\', "/"))
            }
            None => Value::create_unknown(),
        };
        paths.iter().map(create_item).collect()
    }

    /// Removes from `paths` those whose names `-Filter`, `-Include` or `-Exclude` rejects.
    pub(super) fn apply_name_filters(&mut self, paths: &mut Vec<String>, parameters: &BoundParameters) {
        for (parameter, is_match_retained) in [("Filter", true), ("Include", true), ("Exclude", false)] {
            let Some(values) = parameters.get_values(parameter) else { continue };
            let wildcards: Vec<_> = self.evaluate_strings(values).iter().map(|text| text.to_lowercase()).collect();
            if wildcards.iter().any(|wildcard| wildcard.contains(UNKNOWN_PLACEHOLDER)) {
                self.shell.effects.has_unknown_writes = true;
                *paths = self.shell.approximate_filtered_values(std::mem::take(paths));
                continue;
            }
            paths.retain(|path| {
                let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
                name.contains(UNKNOWN_PLACEHOLDER)
                    || wildcards.iter().any(|wildcard| matches_wildcard(wildcard, &name)) == is_match_retained
            });
        }
    }

    /// Returns the entries of `start_paths` within `depth_range`, where a start path itself has depth 0.
    pub(super) fn find_entries(
        &mut self,
        start_paths: Vec<String>,
        depth_range: (usize, usize),
        predicates: Vec<FilePredicate>,
    ) -> Vec<String> {
        let is_unknown = start_paths.iter().any(|path| path.contains(UNKNOWN_PLACEHOLDER));
        match self.shell.create_file_search(start_paths, Some(vec![predicates])) {
            Some(search) if !is_unknown => FileSearch { depth_range, ..search }.find_matching_paths(),
            _ => vec![UNKNOWN_PLACEHOLDER.into()],
        }
    }

    /// Simulates `Get-ChildItem`.
    pub(super) fn list_child_items(&mut self, parameters: &BoundParameters, input: PipelineInput) -> Values {
        let start_paths = match parameters.get_values("LiteralPath").or(parameters.get_values("Path")) {
            Some(values) => self.evaluate_paths(values),
            None => input.map_or_else(|| vec![".".into()], |values| self.evaluate_paths(&values)),
        };
        let is_recursive = parameters.has_parameter("Recurse") || parameters.has_parameter("Depth");
        let depth = parameters.get_values("Depth").and_then(|depth| self.evaluate_string(depth).parse::<usize>().ok());
        let max_depth = if is_recursive { depth.map_or(usize::MAX, |depth| depth.saturating_add(1)) } else { 1 };
        let mut paths = Vec::new();
        for start_path in start_paths {
            let mut predicates = Vec::new();
            if parameters.has_parameter("File") || parameters.has_parameter("Directory") {
                predicates.push(FilePredicate::IsDirectory(parameters.has_parameter("Directory")));
            }
            // A wildcard in the last component selects entries by name, at every depth of a recursive listing.
            let (mut directory, name) = start_path.rsplit_once('/').unwrap_or((".", &start_path));
            if has_wildcard(name) && !parameters.has_parameter("LiteralPath") {
                predicates.push(FilePredicate::CaseInsensitiveName(name.to_lowercase()));
            } else {
                directory = &start_path;
            }
            for directory in self.shell.expand_windows_wildcards(directory.into()) {
                self.shell.record_operand_accesses([directory.as_str()]);
                if self.lists_files && self.shell.check_budget() {
                    let is_directory =
                        self.shell.is_directory(&self.shell.directory_state.current_directory.join(&directory));
                    paths.extend(self.find_entries(
                        vec![directory],
                        (usize::from(is_directory), max_depth),
                        predicates.clone(),
                    ));
                } else {
                    paths.push(UNKNOWN_PLACEHOLDER.into());
                }
            }
        }
        self.apply_name_filters(&mut paths, parameters);
        let items = self.get_file_items(&paths);
        if parameters.has_parameter("Name") { self.get_property(&items, "name") } else { items }
    }

    /// Returns whether `path` exists before the call.
    pub(super) fn is_existing_path(&self, path: &str) -> bool {
        self.shell.to_absolute_path(path).is_some_and(|path| self.shell.file_system.path_exists(&path))
    }

    /// Records that `text` replaces the content of each of `paths`, or is appended to it.
    pub(super) fn write_files(&mut self, paths: &[String], text: &TextExpression, appends: bool) {
        self.shell.record_writes(&paths.iter().map(String::as_str).collect::<Vec<_>>(), text, appends);
    }
}
