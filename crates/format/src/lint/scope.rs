//! Detects paths and globs that match no file that their author could have intended.

use pathrule_shared::WorkspacePath;
use pathrule_shared::scope::Glob;
use pathrule_workspace::diagnostic::Diagnostic;

use super::CURLY_QUOTES;

/// Extensions that are not also the name of a common hidden file or directory, as `env`, `vim` and `git` are.
const FILE_EXTENSIONS: &str = "astro bash c cc cjs clj cpp cs css csv cts dart erl ex exs go gql graphql h hpp hs htm \
    html ini ipynb java js json jsx kt kts less lua md mdx mjs mts php pl prisma proto ps1 py pyi rb rs rst sass scala \
    scss sh sql svelte svg swift tf toml ts tsx txt vue xml yaml yml zig";

/// Returns whether `name` is a well-known file extension, without its dot.
pub fn is_file_extension(name: &str) -> bool {
    FILE_EXTENSIONS.split(' ').any(|extension| extension.eq_ignore_ascii_case(name))
}

/// Returns the alternatives of the valid glob `pattern`: `*.ts` and `*.tsx` for `*.{ts,tsx}`. Returns only `pattern` if
/// its braces are nested.
pub fn expand_braces(pattern: &str) -> Vec<String> {
    let group = pattern.split_once('{').and_then(|(prefix, rest)| Some((prefix, rest.split_once('}')?)));
    let Some((prefix, (alternatives, suffix))) = group.filter(|(_, (alternatives, _))| !alternatives.contains('{'))
    else {
        return vec![pattern.into()];
    };
    let suffixes = expand_braces(suffix);
    alternatives
        .split(',')
        .flat_map(|name| suffixes.iter().map(move |suffix| [prefix, name, suffix].concat()))
        .collect()
}

/// Returns a diagnostic if `path` is enclosed in curly quotes.
pub(crate) fn lint_path(path: &WorkspacePath) -> Option<Diagnostic> {
    let text = path.as_relative_str();
    (text.starts_with(CURLY_QUOTES) && text.ends_with(CURLY_QUOTES))
        .then(|| Diagnostic::new(format!("the path `{text}` is in curly quotes"), "remove the quotes"))
}

/// Returns a diagnostic for the first of `globs` that is not written as a glob, or if they exclude every file.
pub(crate) fn lint_globs(globs: &[Glob]) -> Option<Diagnostic> {
    let (mut include_patterns, mut exclude_patterns) = (Vec::new(), Vec::new());
    for glob in globs {
        let pattern = glob.as_str().trim_start_matches(['!', ' ']);
        if let Some((reason, hint)) = lint_glob_pattern(pattern) {
            return Some(Diagnostic::new(format!("the glob `{glob}` {reason}"), hint));
        }
        let patterns = if glob.is_negated() { &mut exclude_patterns } else { &mut include_patterns };
        patterns.push(pattern.trim_start_matches("**/"));
    }
    let excludes_all = exclude_patterns.iter().any(|pattern| matches!(*pattern, "*" | "**"))
        || !include_patterns.is_empty() && include_patterns.iter().all(|pattern| exclude_patterns.contains(pattern));
    let hint = "remove the `!` glob; an exclusion takes precedence, whatever the order";
    excludes_all.then(|| Diagnostic::new("`globs` excludes every file that it includes", hint))
}

/// Returns the defect of the glob `pattern` as a verb phrase, with a hint.
pub(super) fn lint_glob_pattern(pattern: &str) -> Option<(&'static str, &'static str)> {
    let name = pattern.rsplit('/').next().unwrap_or(pattern);
    let is_bare_extension = |name: &String| {
        let extension = [".d.", ".test.", ".spec.", "."].iter().find_map(|prefix| name.strip_prefix(prefix));
        extension.is_some_and(is_file_extension)
    };
    if name.starts_with('.') && expand_braces(name).iter().any(is_bare_extension) {
        Some(("matches only a file with exactly that name", "put `*` before the extension, as in `*.ts`"))
    } else if pattern.starts_with(CURLY_QUOTES) || pattern.ends_with(CURLY_QUOTES) {
        Some(("has curly quotes, which are matched literally", "use straight quotes"))
    } else if pattern.contains('|') || pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains(r".*\.") {
        Some(("is written as a regex", "write globs like `**/*.{ts,tsx}`"))
    } else if pattern.split([' ', ';']).filter(|part| part.contains("*.") || part.contains("**")).count() > 1 {
        Some(("is several globs, which are matched as one", "separate the globs with commas"))
    } else {
        None
    }
}
