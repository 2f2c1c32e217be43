//! Converts the path argument of a file tool to the path that the tool really uses. Clients and MCP servers correct
//! the model's path after the hook has seen it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use pathrule_shared::event::PathConvention;
use percent_encoding::percent_decode_str;

use crate::file_system::FileSystem;

/// The number of directories that Gemini CLI searches for a misplaced file.
const MAX_SEARCHED_DIRECTORIES: usize = 50;

/// The inputs that determine which file a path argument denotes.
pub(crate) struct ToolPathResolver<'a> {
    pub convention: PathConvention,
    pub cwd: &'a Path,
    pub file_system: &'a dyn FileSystem,
}

impl ToolPathResolver<'_> {
    /// Returns the absolute path that `path` denotes, with symlinks unresolved.
    pub fn to_absolute_path(&self, path: &Path) -> PathBuf {
        match self.convention {
            PathConvention::Standard => self.cwd.join(self.expand_path(path)),
            PathConvention::McpServer => self.join_to_server_directory(&self.expand_path(path)),
            PathConvention::Gemini => decode_percent_escapes(self.cwd.join(self.sanitize_gemini_path(path))),
        }
    }

    /// Returns whether a replacement in `path` makes the client search for the file.
    pub fn requires_search(&self, path: &Path) -> bool {
        self.convention == PathConvention::Gemini
            && path.is_relative()
            && !self.file_system.path_exists(&self.to_absolute_path(path))
    }

    /// Returns the only file whose path ends with `path`, from a breadth-first search like Gemini CLI's.
    pub fn find_unique_file(&self, path: &Path) -> Option<PathBuf> {
        let suffix = self.sanitize_gemini_path(path);
        let (file_name, suffix) = (Path::new(&suffix).file_name()?, suffix.replace('\\', "/"));
        let mut directories = VecDeque::from([self.cwd.to_path_buf()]);
        let mut matches = Vec::new();
        for _ in 0..MAX_SEARCHED_DIRECTORIES {
            let Some(directory) = directories.pop_front() else { break };
            let mut entries: Vec<_> = self.file_system.walk_for_search(&directory, 1, true).skip(1).collect();
            entries.sort_by(|left, right| left.path.cmp(&right.path));
            for entry in entries {
                if entry.is_directory {
                    directories.push_back(entry.path);
                } else if entry.path.file_name() == Some(file_name)
                    && entry.path.to_string_lossy().replace('\\', "/").ends_with(&suffix)
                {
                    matches.push(entry.path);
                }
            }
        }
        if matches.len() == 1 { matches.pop() } else { None }
    }

    /// Converts a `file://` URI to a path, and expands a leading `~`.
    fn expand_path(&self, path: &Path) -> PathBuf {
        if let Some(uri_path) = path.to_str().and_then(|text| text.strip_prefix("file://")) {
            let decoded = percent_decode_str(uri_path.trim_start_matches("localhost")).decode_utf8_lossy();
            let has_drive_letter = cfg!(windows) && decoded.get(2..3) == Some(":");
            return PathBuf::from(if has_drive_letter { &decoded[1..] } else { &decoded });
        }
        if let Ok(relative_path) = path.strip_prefix("~")
            && let Some(home_directory) = self.file_system.get_home_directory()
        {
            return home_directory.join(relative_path);
        }
        path.into()
    }

    /// Joins `path` to `cwd`, or to the workspace root if it fits only there. An MCP server stays in the directory in
    /// which the client started it, whereas `cwd` follows the agent's `cd`.
    fn join_to_server_directory(&self, path: &Path) -> PathBuf {
        if path.is_relative()
            && let Some(root) = self.file_system.find_workspace_root(self.cwd)
        {
            for ancestor in path.ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty()) {
                let mut directories = [self.cwd, root].into_iter();
                if let Some(base) = directories.find(|base| self.file_system.path_exists(&base.join(ancestor))) {
                    return base.join(path);
                }
            }
        }
        self.cwd.join(path)
    }

    /// Removes NUL characters, and a leading `@` unless the first component exists with it.
    fn sanitize_gemini_path(&self, path: &Path) -> String {
        let text = path.to_string_lossy().replace('\0', "");
        let Some(rest) = text.strip_prefix('@') else { return text };
        let stripped = rest.trim_start_matches(['/', '\\']);
        let literal_prefix = if stripped == rest { text.split(['/', '\\']).next().unwrap_or_default() } else { &text };
        if stripped.is_empty() || self.file_system.path_exists(&self.cwd.join(literal_prefix)) {
            return text;
        }
        stripped.into()
    }
}

/// Decodes `path` like `decodeURIComponent`. Returns it unchanged if any escape is malformed.
fn decode_percent_escapes(path: PathBuf) -> PathBuf {
    let Some(text) = path.to_str().filter(|text| text.contains('%')) else { return path };
    let is_escape =
        |rest: &str| rest.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if text.split('%').skip(1).all(is_escape) => PathBuf::from(&*decoded),
        _ => path,
    }
}
