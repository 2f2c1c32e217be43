//! Finds the files that a wildcard, `find` or `grep -l` would list.

use std::path::{Path, PathBuf};

use pathrule_shared::Deadline;
use regex::bytes::Regex;

use crate::escapes::unescape_pattern;
use crate::file_system::{DirectoryEntry, FileSystem};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

/// The number of directory entries that one search may visit. The scan at the end of the turn covers the rest.
const MAX_ENTRIES: usize = 20_000;
/// The deadline applies only after this many entries, so that a small search completes on a loaded machine.
const MIN_ENTRIES_BEFORE_TIMEOUT: usize = 256;
/// The maximum number of predicate groups in a search, and of predicates in a group.
pub(crate) const MAX_PREDICATES: usize = 64;
/// The maximum nesting depth of parentheses in a `find` expression.
const MAX_FIND_NESTING: u8 = 8;

/// Predicates in disjunctive normal form: a file matches if it satisfies all predicates of any one group.
pub(crate) type PredicateGroups = Vec<Vec<FilePredicate>>;

/// Returns whether `pattern` contains an unescaped `*`, `?` or `[`.
pub(crate) fn has_wildcard(pattern: &str) -> bool {
    let mut is_escaped = false;
    for c in pattern.chars() {
        if !is_escaped && matches!(c, '*' | '?' | '[') {
            return true;
        }
        is_escaped = !is_escaped && c == '\\';
    }
    false
}

/// Returns whether `name` matches the shell pattern `wildcard`, in which braces, `!` and `/` are not special.
pub(crate) fn matches_wildcard(wildcard: &str, name: &str) -> bool {
    let glob = wildcard.replace('/', "\0").replace("\\{", "{").replace('{', "\\{");
    fast_glob::glob_match(format!("_{glob}"), format!("_{}", name.replace('/', "\0")))
}

/// Returns the sorted paths that `pattern` matches in `directory`, formatted as the shell would, and whether the
/// traversal stopped early.
///
/// `**/` matches any number of directories, as in zsh. The traversal stops at `deadline` or after [`MAX_ENTRIES`].
pub(crate) fn expand_wildcards(
    directory: &Path,
    pattern: &str,
    deadline: Deadline,
    file_system: &dyn FileSystem,
) -> (Vec<String>, bool) {
    let mut remaining_entries = MAX_ENTRIES;
    let mut paths = vec![String::new()];
    for segment in pattern.split_inclusive('/') {
        let (wildcard, separator) = segment.split_at(segment.trim_end_matches('/').len());
        if !has_wildcard(wildcard) {
            let literal = unescape_pattern(segment);
            for path in &mut paths {
                path.push_str(&literal);
            }
            continue;
        }
        let depth_range = if segment == "**/" { 0..=usize::MAX } else { 1..=1 };
        for prefix in std::mem::take(&mut paths) {
            let start = directory.join(&prefix);
            for entry in file_system.walk_for_wildcard(&start, *depth_range.end(), wildcard.starts_with('.')) {
                if is_search_exhausted(remaining_entries, deadline) {
                    break;
                }
                remaining_entries -= 1;
                let name = entry.path.file_name().unwrap_or(entry.path.as_os_str()).to_string_lossy();
                if depth_range.contains(&entry.depth) && matches_wildcard(wildcard, &name) {
                    let separator = if entry.depth == 0 { "" } else { separator };
                    paths.push([prefix.as_str(), &to_relative_path(&start, &entry.path), separator].concat());
                }
            }
        }
    }
    paths.retain(|path| file_system.get_file_type_no_follow(&directory.join(path)).is_some());
    paths.sort();
    (paths, is_search_exhausted(remaining_entries, deadline))
}

fn is_search_exhausted(remaining_entries: usize, deadline: Deadline) -> bool {
    remaining_entries == 0 || remaining_entries < MAX_ENTRIES - MIN_ENTRIES_BEFORE_TIMEOUT && deadline.has_expired()
}

/// Returns `path` relative to `start`, with `/` as the separator.
fn to_relative_path(start: &Path, path: &Path) -> String {
    let components = path.strip_prefix(start).unwrap_or(path).iter();
    components.map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// A file search that runs only when its output is evaluated.
#[derive(Debug)]
pub struct FileSearch {
    pub(crate) file_system: &'static dyn FileSystem,
    pub(crate) working_directory: PathBuf,
    /// The paths to search, as written in the command.
    pub(crate) start_paths: Vec<String>,
    /// The inclusive minimum and maximum depth below a start path.
    pub(crate) depth_range: (usize, usize),
    /// `None` if the command uses an unsupported predicate.
    pub(crate) predicate_groups: Option<PredicateGroups>,
    /// Whether the search omits files that git ignores.
    pub(crate) skips_ignored: bool,
    pub(crate) deadline: Deadline,
}

/// A condition on one directory entry.
#[derive(Clone, Debug)]
pub(crate) enum FilePredicate {
    /// The file name matches the wildcard.
    Name(String),
    /// The file name matches the wildcard, ignoring case.
    CaseInsensitiveName(String),
    /// The path, as the search prints it, matches the wildcard.
    Path(String),
    /// The entry is a directory (`true`) or is not (`false`).
    IsDirectory(bool),
    /// The file's content matches the regex.
    ContentMatches(String),
    Not(Box<FilePredicate>),
}

impl FileSearch {
    /// Runs the search and returns the matching paths as the command would print them.
    ///
    /// If a predicate is unsupported, returns one unknown name in each start path. If the search reaches its deadline
    /// or [`MAX_ENTRIES`], the last element is an [`UNKNOWN_PLACEHOLDER`].
    pub(crate) fn find_matching_paths(&self) -> Vec<String> {
        let Some(groups) = &self.predicate_groups else {
            return self.start_paths.iter().map(|start| format!("{start}/{UNKNOWN_PLACEHOLDER}")).collect();
        };
        let (min_depth, max_depth) = self.depth_range;
        let mut paths = Vec::new();
        let mut remaining_entries = MAX_ENTRIES;
        let mut cached_regex = None;
        for start_path in &self.start_paths {
            let start = self.working_directory.join(start_path);
            for entry in self.file_system.walk_for_search(&start, max_depth, self.skips_ignored) {
                if is_search_exhausted(remaining_entries, self.deadline) {
                    break;
                }
                remaining_entries -= 1;
                let path = match entry.depth {
                    0 => start_path.clone(),
                    _ => format!("{}/{}", start_path.trim_end_matches('/'), to_relative_path(&start, &entry.path)),
                };
                let mut is_satisfied = |predicate| self.evaluate_predicate(predicate, &entry, &path, &mut cached_regex);
                if entry.depth >= min_depth && groups.iter().any(|group| group.iter().all(&mut is_satisfied)) {
                    paths.push(path);
                }
            }
        }
        if is_search_exhausted(remaining_entries, self.deadline)
            || remaining_entries == MAX_ENTRIES && self.deadline.has_expired()
        {
            paths.push(UNKNOWN_PLACEHOLDER.into());
        }
        paths
    }

    /// Evaluates `predicate` for `entry`, which the search prints as `path`.
    ///
    /// A search has at most one content regex. `cached_regex` stores the result of compiling it.
    fn evaluate_predicate(
        &self,
        predicate: &FilePredicate,
        entry: &DirectoryEntry,
        path: &str,
        cached_regex: &mut Option<Option<Regex>>,
    ) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        match predicate {
            FilePredicate::Name(wildcard) => matches_wildcard(wildcard, name),
            FilePredicate::CaseInsensitiveName(wildcard) => {
                matches_wildcard(&wildcard.to_lowercase(), &name.to_lowercase())
            }
            FilePredicate::Path(wildcard) => matches_wildcard(wildcard, path),
            FilePredicate::IsDirectory(expected) => entry.is_directory == *expected,
            FilePredicate::Not(operand) => !self.evaluate_predicate(operand, entry, path, cached_regex),
            FilePredicate::ContentMatches(pattern) => {
                let Some(regex) = cached_regex.get_or_insert_with(|| Regex::new(pattern).ok()) else { return false };
                self.file_system.read_small_file(&entry.path).is_some_and(|content| regex.is_match(&content))
            }
        }
    }
}

/// Parses the `find` expression in `words`, and stores its `-mindepth` and `-maxdepth` in `depth_range`.
///
/// If `is_for_action`, an action follows `words` and applies only to their last `-o` alternative. Returns `None` if a
/// predicate is unsupported or the expression exceeds [`MAX_PREDICATES`] or [`MAX_FIND_NESTING`].
pub(crate) fn parse_find_predicates<'a>(
    words: &mut impl Iterator<Item = &'a str>,
    depth_range: &mut (usize, usize),
    nesting_depth: u8,
    is_for_action: bool,
) -> Option<PredicateGroups> {
    let mut groups = Vec::new();
    let mut current_groups = vec![Vec::new()];
    let mut prune_predicates = Vec::new();
    let mut is_negated = false;
    while let Some(word) = words.next() {
        let mut operand = match word {
            ")" => break,
            "(" if nesting_depth < MAX_FIND_NESTING => {
                parse_find_predicates(words, depth_range, nesting_depth + 1, false)?
            }
            "-name" => vec![vec![FilePredicate::Name(words.next()?.into())]],
            "-iname" => vec![vec![FilePredicate::CaseInsensitiveName(words.next()?.into())]],
            "-path" | "-wholename" => vec![vec![FilePredicate::Path(words.next()?.into())]],
            "-type" => match words.next()? {
                "d" => vec![vec![FilePredicate::IsDirectory(true)]],
                "f" => vec![vec![FilePredicate::IsDirectory(false)]],
                _ => return None,
            },
            _ => {
                match word {
                    "!" | "-not" => is_negated = !is_negated,
                    "-o" | "-or" => {
                        let alternative = std::mem::replace(&mut current_groups, vec![prune_predicates.clone()]);
                        if !is_for_action {
                            groups.extend(alternative);
                        }
                    }
                    "-mindepth" => depth_range.0 = words.next()?.parse().ok()?,
                    "-maxdepth" => depth_range.1 = words.next()?.parse().ok()?,
                    "-prune" => {
                        let pruned = current_groups.iter().flatten().cloned();
                        prune_predicates.extend(pruned.flat_map(build_prune_predicates));
                        prune_predicates.truncate(MAX_PREDICATES);
                    }
                    "-a" | "-and" | "-depth" => {}
                    _ => return None,
                }
                continue;
            }
        };
        if std::mem::take(&mut is_negated) {
            operand = negate_groups(operand)?;
        }
        current_groups = current_groups
            .iter()
            .flat_map(|left| operand.iter().map(move |right| [&left[..], right].concat()))
            .collect();
        if groups.len() + current_groups.len() > MAX_PREDICATES
            || current_groups.iter().any(|group| group.len() > MAX_PREDICATES)
        {
            return None;
        }
    }
    groups.extend(current_groups);
    Some(groups)
}

/// Negates `groups` by De Morgan's law. Returns `None` unless each group has exactly one predicate.
fn negate_groups(groups: PredicateGroups) -> Option<PredicateGroups> {
    let mut negated = Vec::new();
    for group in groups {
        let [predicate] = <[FilePredicate; 1]>::try_from(group).ok()?;
        negated.push(FilePredicate::Not(predicate.into()));
    }
    Some(vec![negated])
}

/// Returns the predicates that exclude the directories matching `pruned`, and their descendants.
pub(crate) fn build_prune_predicates(pruned: FilePredicate) -> Vec<FilePredicate> {
    let descendants = match &pruned {
        FilePredicate::Name(name) => format!("*/{name}/*"),
        FilePredicate::Path(path) => format!("{path}/*"),
        _ => return Vec::new(),
    };
    vec![FilePredicate::Not(pruned.into()), FilePredicate::Not(FilePredicate::Path(descendants).into())]
}
