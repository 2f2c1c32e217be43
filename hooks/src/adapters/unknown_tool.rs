//! Infers the actions of a tool that no adapter knows, such as an MCP tool, from its name and its argument names.
//!
//! The files are observed around every such call, so a missed write is still reported when the turn ends. A wrong
//! inference would deny a harmless call, so an action requires both a matching name and matching arguments.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use pathrule_shared::event::{FileEdit, Replacement, ShellDialect, ToolAction};

use super::lazy_json::LazyJsonObject;

// Words in a tool's name, including its server's.
const REMOTE_WORDS: &str = "github gitlab bitbucket gitea forgejo ssh sftp ftp scp remote s3 gcs blob bucket drive \
    gdrive dropbox onedrive sharepoint notion obsidian confluence slack figma docker container kubernetes k8s kubectl \
    pod e2b daytona sql db database postgres postgresql mysql sqlite redis mongo mongodb supabase memory";
const READ_WORDS: &str = "read get view list ls cat head tail open show search find grep glob tree stat info overview";
const LISTING_WORDS: &str = "list ls search glob tree stat info metadata exists size directory dir folder";
const CONTENT_WORDS: &str = "read cat content contents";
const SEARCHED_CONTENT_WORDS: &str = "content contents text code pattern regex";
const WRITE_WORDS: &str = "write create save overwrite put new update set rewrite";
const EDIT_WORDS: &str = "edit editor replace insert append prepend patch modify update apply";
const DELETE_WORDS: &str = "delete remove rm rmdir unlink trash";
const MOVE_WORDS: &str = "move rename mv";
const COPY_WORDS: &str = "copy cp duplicate";
const SHELL_WORDS: &str = "shell bash sh zsh powershell terminal exec execute run command cmd process";
const FILE_WORDS: &str = "file files directory directories dir folder path paths fs filesystem";
const FILE_PART_WORDS: &str = "line lines symbol block text content regex code string str diff patch";

// Argument names, in lowercase and without separators.
const REMOTE_KEYS: &str = "owner repo repository branch projectid bucket host hostname container containerid sandboxid \
    pod namespace connection connectionid connectionname database remotepath driveid vault";
const PATH_KEYS: &str = "path filepath relativepath pathinproject absolutepath targetfile file filename \
    directorypath dirpath directory";
const PATH_LIST_KEYS: &str = "paths filepaths files";
const BASE_DIRECTORY_KEYS: &str = "cwd workdir workingdirectory workingdir projectpath projectroot";
const SOURCE_KEYS: &str = "source sourcepath src from frompath oldpath path filepath";
const DESTINATION_KEYS: &str = "destination destinationpath dest dst to topath newpath target targetpath";
const CONTENT_KEYS: &str = "content contents filetext filecontent text data body code";
const OLD_TEXT_KEYS: &str = "oldtext oldstring oldstr oldcontent old search find needle";
const NEW_TEXT_KEYS: &str = "newtext newstring newstr newcontent new replace replacement repl inserttext codeedit";
const EDIT_LIST_KEYS: &str = "edits replacements changes patches";
const PATCH_KEYS: &str = "patch diff patchtext input";
const COMMAND_KEYS: &str = "command cmd commandline shellcommand";
const OPERATION_KEYS: &str = "command operation action mode";

/// Returns the actions of the tool named `tool`: none if it is in the space-separated `non_writing_tools`, and
/// otherwise those of [`infer_actions`].
pub fn parse_other_tool(tool: &str, input: &LazyJsonObject, non_writing_tools: &str) -> Vec<ToolAction> {
    if non_writing_tools.split_ascii_whitespace().any(|name| name == tool) {
        return Vec::new();
    }
    infer_actions(tool, input)
}

/// Returns [`ToolAction::Unknown`], followed by the local actions that the name `tool` and the arguments `input` show.
pub fn infer_actions(tool: &str, input: &LazyJsonObject) -> Vec<ToolAction> {
    let mut call = UnknownCall { words: split_words(tool), input };
    // A general editor tool takes its verb as an argument.
    for key in OPERATION_KEYS.split(' ') {
        if let Some(operation) = input.get_str(key).filter(|value| value.len() < 20 && !value.contains(' ')) {
            call.words.extend(split_words(&operation));
        }
    }
    let is_remote = has_any_word(&split_words(tool), REMOTE_WORDS) || call.has_key(REMOTE_KEYS);
    mark_unknown(tool, input, if is_remote { Vec::new() } else { call.infer_local_actions() })
}

/// Prepends [`ToolAction::Unknown`] to `actions`, which describe only part of what `tool` does with `input`.
pub fn mark_unknown(tool: &str, input: &LazyJsonObject, mut actions: Vec<ToolAction>) -> Vec<ToolAction> {
    let mut hasher = DefaultHasher::new();
    (tool, input).hash(&mut hasher);
    actions.insert(0, ToolAction::Unknown { call_hash: hasher.finish() });
    actions
}

/// Returns the command line in `input`, with the words under `args` appended. The command may be an array of words.
pub fn parse_command_line(input: &LazyJsonObject) -> Option<String> {
    let key = input.find_similar_key(COMMAND_KEYS);
    let quote_word = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
    let mut words: Vec<_> = match input.get_string(key) {
        Some(command) => vec![command],
        None => input.iter_strings(key).map(|word| quote_word(&word)).collect(),
    };
    if words.is_empty() {
        return None;
    }
    let arguments_key = input.find_similar_key("args arguments");
    match input.get_string(arguments_key) {
        Some(arguments) => words.push(arguments),
        None => words.extend(input.iter_strings(arguments_key).map(|word| quote_word(&word))),
    }
    Some(words.join(" "))
}

struct UnknownCall<'a> {
    /// The lowercase words of the tool's name and of its operation argument.
    words: Vec<String>,
    input: &'a LazyJsonObject<'a>,
}

impl UnknownCall<'_> {
    fn has_word(&self, words: &str) -> bool {
        has_any_word(&self.words, words)
    }

    fn has_key(&self, keys: &str) -> bool {
        !self.input.find_similar_key(keys).is_empty()
    }

    fn get_base_directory(&self) -> Option<PathBuf> {
        self.input.get_path(self.input.find_similar_key(BASE_DIRECTORY_KEYS))
    }

    /// Returns the paths in `object` under the first of `keys`, joined to the call's base directory.
    fn list_paths(&self, object: &LazyJsonObject, keys: &str) -> Vec<PathBuf> {
        let base_directory = self.get_base_directory().unwrap_or_default();
        let paths = object.iter_strings(object.find_similar_key(keys));
        paths.filter(|path| !path.trim().is_empty()).map(|path| base_directory.join(path.trim())).collect()
    }

    /// Returns whether `path` denotes a file or directory, and not a page, a key or a route.
    fn is_file_path(&self, path: &Path) -> bool {
        self.has_word(FILE_WORDS) || path.extension().is_some()
    }

    fn infer_local_actions(&self) -> Vec<ToolAction> {
        let mut paths = self.list_paths(self.input, PATH_KEYS);
        paths.extend(self.list_paths(self.input, PATH_LIST_KEYS));
        if !self.input.get_bool(self.input.find_similar_key("dryrun preview previewonly")) {
            let changes = self.infer_changes(&paths);
            if !changes.is_empty() {
                return changes;
            }
        }
        if !self.has_word(READ_WORDS) && !self.has_word(FILE_WORDS) {
            return Vec::new();
        }
        if self.has_word("grep") || self.has_word("search") && self.has_word(SEARCHED_CONTENT_WORDS) {
            let listings = paths.into_iter().map(ToolAction::List).collect();
            return self.input.append_content_search(listings, self.input.find_similar_key(PATH_KEYS), "content");
        }
        let shows_content = self.has_word(CONTENT_WORDS) || !self.has_word(LISTING_WORDS);
        paths.into_iter().map(if shows_content { ToolAction::Read } else { ToolAction::List }).collect()
    }

    fn infer_changes(&self, paths: &[PathBuf]) -> Vec<ToolAction> {
        if let Some(action) = self.infer_patch(paths).or_else(|| self.infer_transfer()) {
            return vec![action];
        }
        let mut actions = Vec::new();
        for path in paths {
            actions.extend(self.infer_edit(self.input, path).map(|edit| ToolAction::Edit(path.clone(), edit)));
        }
        if paths.is_empty() {
            // A batch tool has one object per file.
            let key = self.input.find_similar_key("files edits changes replacements");
            for object in self.input.iter_objects(key) {
                for path in self.list_paths(&object, PATH_KEYS) {
                    actions.extend(self.infer_edit(&object, &path).map(|edit| ToolAction::Edit(path, edit)));
                }
            }
        }
        if actions.is_empty() {
            actions.extend(self.infer_shell_command());
        }
        actions
    }

    fn infer_shell_command(&self) -> Option<ToolAction> {
        if !self.has_word(SHELL_WORDS) {
            return None;
        }
        let is_shell = self.has_word("shell bash sh terminal process");
        let command = match parse_command_line(self.input) {
            Some(command) => command,
            None if is_shell => self.input.get_string(self.input.find_similar_key("script input"))?,
            None => return None,
        };
        let working_directory = self.get_base_directory().or_else(|| self.input.get_path("directory"));
        Some(ToolAction::Shell { command, working_directory, dialect: ShellDialect::PLATFORM_DEFAULT })
    }

    /// Returns a patch that names its own files. A patch of a single file in `paths` is an edit instead.
    fn infer_patch(&self, paths: &[PathBuf]) -> Option<ToolAction> {
        if !self.has_word("apply patch edit") || paths.iter().any(|path| path.extension().is_some()) {
            return None;
        }
        let patch = self.input.get_string(self.input.find_similar_key(PATCH_KEYS))?;
        (patch.contains("*** Begin Patch") || patch.contains("\n+++ ")).then_some(ToolAction::Patch(patch))
    }

    fn infer_transfer(&self) -> Option<ToolAction> {
        let from = self.list_paths(self.input, SOURCE_KEYS).pop()?;
        let to = self.list_paths(self.input, DESTINATION_KEYS).pop()?;
        if !self.is_file_path(&from) || self.has_word(FILE_PART_WORDS) && !self.has_word(FILE_WORDS) {
            None
        } else if self.has_word(MOVE_WORDS) {
            Some(ToolAction::Move { from, to })
        } else {
            self.has_word(COPY_WORDS).then_some(ToolAction::Copy { from, to })
        }
    }

    /// Returns the change that the arguments in `object` make to `path`.
    fn infer_edit(&self, object: &LazyJsonObject, path: &Path) -> Option<FileEdit> {
        if !self.is_file_path(path) {
            return None;
        }
        let get_text = |keys| object.get_string(object.find_similar_key(keys));
        let is_edit = self.has_word(EDIT_WORDS);
        // A name such as `create_comment` or `remove_breakpoint` acts on something other than the file.
        let ends_with = |words| has_any_word(&self.words[self.words.len().saturating_sub(1)..], words);
        let is_file_the_object =
            [FILE_WORDS, FILE_PART_WORDS, WRITE_WORDS, EDIT_WORDS, DELETE_WORDS].into_iter().any(ends_with)
                || self.has_word("write overwrite save edit replace insert append");
        if is_edit || self.has_word(WRITE_WORDS) {
            let edits: Vec<_> = object.iter_objects(object.find_similar_key(EDIT_LIST_KEYS)).collect();
            let edits = if edits.is_empty() { std::slice::from_ref(object) } else { &edits };
            if object.is_truncated() && is_file_the_object {
                return Some(FileEdit::TooLarge);
            }
            if let Some(replacements) = edits.iter().map(|edit| self.parse_replacement(edit)).collect() {
                return Some(FileEdit::Replace(replacements));
            }
            if !is_file_the_object {
                return None;
            }
            let is_partial = self.has_word("edit replace insert prepend patch modify apply")
                || self.has_word("line lines symbol block");
            if !is_partial && let Some(new_text) = get_text(CONTENT_KEYS) {
                if self.has_word("append") || object.get_bool("append") {
                    let appended = Replacement { old_text: String::new(), new_text, replace_all: false };
                    return Some(FileEdit::Replace(vec![appended]));
                }
                return Some(FileEdit::Write(new_text));
            }
            let fragments: Vec<_> = edits.iter().filter_map(parse_fragment).collect();
            if !fragments.is_empty() {
                return Some(FileEdit::Fragment(fragments.join("\n")));
            }
        }
        if self.has_word(READ_WORDS) || !is_file_the_object {
            None
        } else if self.has_word(DELETE_WORDS) {
            let is_partial = self.has_word("line lines symbol block text content regex code string");
            Some(if is_partial { FileEdit::Fragment(String::new()) } else { FileEdit::Delete })
        } else {
            let changes_file = ends_with("file") && self.has_word("write create edit modify patch");
            changes_file.then(|| FileEdit::Fragment(String::new()))
        }
    }

    /// Parses `edit` as a literal replacement. Returns `None` if it lacks either text or searches by regex.
    fn parse_replacement(&self, edit: &LazyJsonObject) -> Option<Replacement> {
        if self.has_word("regex") || edit.get_bool(edit.find_similar_key("regex isregex useregex")) {
            return None;
        }
        let expected_count = edit.get_integer(edit.find_similar_key("expectedreplacements"));
        Some(Replacement {
            old_text: edit.get_string(edit.find_similar_key(OLD_TEXT_KEYS))?,
            new_text: edit.get_string(edit.find_similar_key(NEW_TEXT_KEYS))?,
            replace_all: edit.get_bool(edit.find_similar_key("replaceall allowmultiple allowmultipleoccurrences"))
                || expected_count.is_some_and(|count| count > 1),
        })
    }
}

/// Returns the text that `edit` puts at an unknown position: its new text, or the added lines of its diff.
fn parse_fragment(edit: &LazyJsonObject) -> Option<String> {
    let get_text = |keys| edit.get_string(edit.find_similar_key(keys));
    get_text(NEW_TEXT_KEYS).or_else(|| get_text(CONTENT_KEYS)).or_else(|| {
        let diff = get_text(PATCH_KEYS)?;
        let added_lines =
            diff.lines().filter(|line| !line.starts_with("+++ ")).filter_map(|line| line.strip_prefix('+'));
        Some(added_lines.collect::<Vec<_>>().join("\n"))
    })
}

fn has_any_word(words: &[String], candidates: &str) -> bool {
    candidates.split_ascii_whitespace().any(|candidate| words.iter().any(|word| word == candidate))
}

/// Splits `name` into lowercase words, at punctuation and at camelCase boundaries. `GitHub` and `GitLab` are one word.
fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut is_after_lowercase = false;
    for character in name.replace("GitHub", "Github").replace("GitLab", "Gitlab").chars() {
        if character.is_ascii_uppercase() && is_after_lowercase {
            spaced.push(' ');
        }
        is_after_lowercase = character.is_ascii_lowercase();
        spaced.push(if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_ascii_whitespace().map(String::from).collect()
}
