//! Simulates `fd`: the paths that it prints, and the commands that `-x` and `-X` run.

use std::path::Path;

use super::Interpreter;
use super::dispatch::may_write_files;
use super::search_commands::{
    HIDDEN_FILE_FILTER, build_glob_predicates, build_predicate_groups, has_only_options, to_search_output,
};
use crate::command::contains_word;
use crate::file_search::{FilePredicate, FileSearch, PredicateGroups};
use crate::options::ParsedArguments;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// With any other option, the matching paths are unknown.
const SUPPORTED_OPTIONS: &str = "-e --extension -t --type -E --exclude -d --max-depth -g --glob -F --fixed-strings -H \
                                 --hidden -I --no-ignore -u -0 --print0 -i --ignore-case --";
const PATH_MARKERS: [&str; 5] = ["{}", "{/}", "{//}", "{.}", "{/.}"];

impl Interpreter<'_> {
    /// Simulates `fd` with the arguments `words`.
    pub(super) fn simulate_fd(&mut self, words: &[String]) -> TextExpression {
        let (mut search_words, mut commands) = (Vec::new(), Vec::new());
        let mut rest = words.iter().cloned();
        while let Some(word) = rest.next() {
            let is_bundle = word.strip_prefix('-').is_some_and(|letters| {
                letters.ends_with(['x', 'X']) && letters.chars().all(|letter| "HIugFixX".contains(letter))
            });
            if is_bundle || contains_word(&word, "--exec --exec-batch") {
                if is_bundle && word.len() > 2 {
                    search_words.push(word[..word.len() - 1].into());
                }
                commands.push(rest.by_ref().take_while(|word| word != ";").collect::<Vec<_>>());
            } else {
                search_words.push(word);
            }
        }
        let arguments = ParsedArguments::parse_for_program("fd", &search_words);
        let operands = arguments.get_operands();
        let start_paths = if operands.len() > 1 { &operands[1..] } else { &["."] };
        self.record_operand_accesses(start_paths.iter().copied());
        let groups = build_fd_predicates(operands.first().copied().unwrap_or_default(), &arguments);
        let max_depth = arguments.get_option_value("-d --max-depth").and_then(|depth| depth.parse().ok());
        let search = self.create_file_search(start_paths.iter().map(|path| path.to_string()).collect(), groups);
        let search = search.map(|search| FileSearch {
            depth_range: (1, max_depth.unwrap_or(usize::MAX)),
            skips_ignored: !arguments.has_option("-I --no-ignore -u"),
            ..search
        });
        if commands.is_empty() {
            return to_search_output(search);
        }
        for mut command in commands.into_iter().filter(|command| !command.is_empty()) {
            if !command.iter().any(|word| PATH_MARKERS.iter().any(|marker| word.contains(marker))) {
                command.push("{}".into());
            }
            let paths = match &search {
                Some(search) if may_write_files(&command) => search.find_matching_paths(),
                _ => vec![UNKNOWN_PLACEHOLDER.into()],
            };
            self.run_loop(paths, |shell, path| {
                let words: Vec<_> = command.iter().map(|word| replace_path_markers(word, &path)).collect();
                shell.run_in_subshell(|shell| shell.interpret_command(&words, &mut None))
            });
        }
        TextExpression::create_unknown()
    }
}

/// Replaces each of [`PATH_MARKERS`] in `word` with its part of `path`.
fn replace_path_markers(word: &str, path: &str) -> String {
    let remove_extension = |path: &str| Path::new(path).with_extension("").to_string_lossy().into_owned();
    let (directory, name) = path.rsplit_once('/').unwrap_or((".", path));
    let values = [path.into(), name.into(), directory.into(), remove_extension(path), remove_extension(name)];
    let mut word = word.to_owned();
    for (marker, value) in PATH_MARKERS.iter().zip(values) {
        word = word.replace(marker, &value);
    }
    word
}

/// Returns the predicates for `pattern` and the options in `arguments`, or `None` if one of them is unsupported.
fn build_fd_predicates(pattern: &str, arguments: &ParsedArguments) -> Option<PredicateGroups> {
    if !has_only_options(arguments, SUPPORTED_OPTIONS) || pattern.contains(UNKNOWN_PLACEHOLDER) {
        return None;
    }
    let wildcard = if arguments.has_option("-g --glob") {
        pattern.into()
    } else if arguments.has_option("-F --fixed-strings") {
        format!("*{pattern}*")
    } else {
        convert_regex_to_wildcard(pattern)?
    };
    let name_predicate = if pattern.contains(char::is_uppercase) && !arguments.has_option("-i --ignore-case") {
        FilePredicate::Name(wildcard)
    } else {
        FilePredicate::CaseInsensitiveName(wildcard)
    };
    let extensions = arguments.get_option_values("-e --extension");
    let mut filters: Vec<_> = extensions.iter().map(|name| format!("*.{}", name.trim_start_matches('.'))).collect();
    filters.extend(arguments.get_option_values("-E --exclude").iter().map(|glob| format!("!{glob}")));
    if !arguments.has_option("-H --hidden -u") {
        filters.push(HIDDEN_FILE_FILTER.into());
    }
    let mut groups = build_predicate_groups(&filters, build_glob_predicates, &name_predicate);
    let is_directory = match arguments.get_option_values("-t --type")[..] {
        [] => return Some(groups),
        ["f" | "file"] => false,
        ["d" | "dir" | "directory"] => true,
        _ => return None,
    };
    for group in &mut groups {
        group.push(FilePredicate::IsDirectory(is_directory));
    }
    Some(groups)
}

/// Converts an unanchored `regex`. Returns `None` if it has syntax other than `^`, `$`, `.`, `.*` and `\.`.
fn convert_regex_to_wildcard(regex: &str) -> Option<String> {
    let body = regex.trim_start_matches('^').trim_end_matches('$');
    let mut parts = Vec::new();
    for part in body.split("\\.") {
        if part.replace(".*", "").contains(['\\', '*', '+', '?', '(', '[', '{', '|', '^', '$']) {
            return None;
        }
        parts.push(part.replace(".*", "*").replace('.', "?"));
    }
    let prefix = if regex.starts_with('^') { "" } else { "*" };
    let suffix = if regex.ends_with('$') { "" } else { "*" };
    Some(format!("{prefix}{}{suffix}", parts.join(".")))
}
