//! A search that prints lines of the files in a directory tree.

use std::path::PathBuf;

/// The files that a search tool or a recursive `grep` reads, and the lines that it prints.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct ContentSearch {
    /// The file or directory to search.
    pub path: PathBuf,
    /// A regex that matches every printed line, or `None` if any line may be printed.
    pub pattern: Option<String>,
    /// Globs as for `rg --glob`: a file must match one if there are any, and a leading `!` excludes.
    pub globs: Vec<String>,
    /// File types as for `rg --type`. A leading `!` excludes.
    pub file_types: Vec<String>,
    /// Whether the search omits files that match an ignore file, such as `.gitignore`.
    pub skips_ignored: bool,
    /// Whether the search omits files and directories whose name starts with a dot.
    pub skips_hidden: bool,
    /// The maximum depth below `path`, if there is one.
    pub max_depth: Option<usize>,
}
