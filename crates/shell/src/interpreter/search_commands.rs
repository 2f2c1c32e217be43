//! Simulates the programs that list files for another program: `find`, `grep -l`, `rg -l`, `git grep -l` and
//! `git ls-files`.

use std::sync::Arc;

use super::Interpreter;
use super::dispatch::may_write_files;
use super::expansion::expand_braces;
use crate::command::{contains_word, get_program_name};
use crate::file_search::{self, FilePredicate, FileSearch, PredicateGroups};
use crate::options::{Argument, ParsedArguments};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::stream_edit;
use crate::text_expression::TextExpression;

// The supported options of each program. With any other option, its output is unknown.
const GREP_OPTIONS: &str =
    "-l -r -R -E -F -i -w -e -I -s -Z -0 -- --null --files-with-matches --include --exclude --exclude-dir";
const RIPGREP_OPTIONS: &str = "-l -F -i -w -e -0 -g -- --null --files-with-matches --glob";
const GIT_GREP_OPTIONS: &str = "-l -E -F -i -w -e -I -z -- --null --name-only --files-with-matches";
const GIT_LS_FILES_OPTIONS: &str = "-z -c --cached --";

/// Commands whose exit status, in `find -exec`, selects the files for the following actions.
const FILTER_COMMANDS: &str = "grep rg test [ cmp diff git sh bash";
/// Excludes hidden files and directories, as ripgrep does by default.
pub(super) const HIDDEN_FILE_FILTER: &str = "!*/.[!./]*";

impl Interpreter<'_> {
    /// Creates a search of unlimited depth. Returns `None` if the working directory is unknown.
    pub(super) fn create_file_search(
        &self,
        start_paths: Vec<String>,
        predicate_groups: Option<PredicateGroups>,
    ) -> Option<FileSearch> {
        if self.directory_state.is_directory_unknown {
            return None;
        }
        Some(FileSearch {
            file_system: self.file_system,
            working_directory: self.directory_state.current_directory.to_path_buf(),
            start_paths,
            depth_range: (0, usize::MAX),
            predicate_groups,
            skips_ignored: false,
            deadline: self.search_deadline,
        })
    }

    /// Simulates `find`, including its `-exec` and `-delete` actions.
    pub(super) fn simulate_find(&mut self, arguments: &[String]) -> TextExpression {
        let arguments = &arguments[arguments.iter().take_while(|word| contains_word(word, "-H -L -P")).count()..];
        let start_count = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let start_paths = if start_count == 0 { vec![".".into()] } else { arguments[..start_count].to_vec() };
        self.record_operand_accesses(start_paths.iter().map(String::as_str));
        let create_search = |shell: &Self, expression: &[&str], is_for_action| {
            let mut depth_range = (0, usize::MAX);
            let mut words = expression.iter().copied();
            let groups = file_search::parse_find_predicates(&mut words, &mut depth_range, 0, is_for_action);
            Some(FileSearch { depth_range, ..shell.create_file_search(start_paths.clone(), groups)? })
        };
        let find_action_paths = |shell: &Self, expression: &[&str]| match create_search(shell, expression, true) {
            Some(search) => search.find_matching_paths(),
            None => vec![UNKNOWN_PLACEHOLDER.into()],
        };

        let mut expression = Vec::new();
        let mut printed_search = None;
        let mut has_exec_action = false;
        let mut words = arguments[start_count..].iter();
        while let Some(word) = words.next()
            && self.check_budget()
        {
            match word.as_str() {
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command: Vec<_> =
                        words.by_ref().take_while(|word| !contains_word(word, "; +")).cloned().collect();
                    let paths = if may_write_files(&command) {
                        find_action_paths(self, &expression)
                    } else {
                        let list = to_search_output(create_search(self, &expression, true));
                        self.effects.operand_lists.push((self.effects.commands.len(), list));
                        vec![UNKNOWN_PLACEHOLDER.into()]
                    };
                    self.interpret_for_each_value(&command, "{}", paths);
                    if command.first().is_some_and(|name| contains_word(get_program_name(name), FILTER_COMMANDS)) {
                        // An unsupported predicate makes the paths of the following actions unknown.
                        expression.push("-exec");
                    }
                    has_exec_action = true;
                }
                "-delete" => {
                    for path in find_action_paths(self, &expression) {
                        self.record_delete(&path, false);
                    }
                }
                "-print" | "-print0" => printed_search = create_search(self, &expression, true),
                word => expression.push(word),
            }
        }
        if has_exec_action {
            return TextExpression::create_unknown();
        }
        to_search_output(printed_search.or_else(|| create_search(self, &expression, false)))
    }

    /// Simulates `grep` or a similar `program`. The output is known only if it is a list of paths.
    pub(super) fn simulate_grep(
        &mut self,
        program: &str,
        arguments: &ParsedArguments,
        has_input: bool,
    ) -> TextExpression {
        let (pattern, mut paths) = split_pattern_and_paths(arguments);
        if paths.is_empty() && !has_input {
            paths.push(".");
        }
        self.record_operand_accesses(paths.iter().copied());
        let is_ripgrep = program == "rg";
        let supported_options = if is_ripgrep { RIPGREP_OPTIONS } else { GREP_OPTIONS };
        let Some(content_predicate) = build_content_predicate(program, pattern, arguments, supported_options) else {
            return TextExpression::create_unknown();
        };
        let globs = arguments.get_option_values("-g --glob").into_iter().flat_map(|glob| expand_braces(glob.into()));
        let mut filters: Vec<String> = globs.collect();
        filters.extend(arguments.get_option_values("--include").into_iter().map(String::from));
        filters.extend(arguments.get_option_values("--exclude --exclude-dir").iter().map(|glob| format!("!{glob}")));
        if is_ripgrep {
            filters.push(HIDDEN_FILE_FILTER.into());
        }
        let groups = build_predicate_groups(&filters, build_glob_predicates, &content_predicate);
        let max_depth = if is_ripgrep || program == "ag" || arguments.has_option("-r -R") { usize::MAX } else { 0 };
        let search = self.create_file_search(paths.into_iter().map(String::from).collect(), Some(groups));
        to_search_output(search.map(|search| FileSearch {
            depth_range: (0, max_depth),
            skips_ignored: !program.ends_with("grep"),
            ..search
        }))
    }

    /// Returns the output of `git grep` or `git ls-files`, which is known only if it is a list of paths.
    pub(super) fn simulate_git_listing(&self, subcommand: &str, arguments: &ParsedArguments) -> TextExpression {
        let (predicate, pathspecs) = if subcommand == "grep" {
            let (pattern, pathspecs) = split_pattern_and_paths(arguments);
            (build_content_predicate("grep", pattern, arguments, GIT_GREP_OPTIONS), pathspecs)
        } else {
            let is_supported = has_only_options(arguments, GIT_LS_FILES_OPTIONS);
            (is_supported.then_some(FilePredicate::IsDirectory(false)), arguments.get_operands())
        };
        to_search_output(predicate.and_then(|predicate| self.create_git_search(&pathspecs, &predicate)))
    }

    /// Creates a search for the files that match git's `pathspecs` and satisfy `predicate`.
    pub(super) fn create_git_search(&self, pathspecs: &[&str], predicate: &FilePredicate) -> Option<FileSearch> {
        let to_filter = |pathspec: &&str| {
            let excluded = [":!", ":^", ":(exclude)"].iter().find_map(|prefix| pathspec.strip_prefix(prefix));
            excluded.map_or_else(|| pathspec.to_string(), |path| format!("!{path}"))
        };
        let filters: Vec<_> = pathspecs.iter().map(to_filter).collect();
        let groups = build_predicate_groups(&filters, build_pathspec_predicates, predicate);
        Some(FileSearch { skips_ignored: true, ..self.create_file_search(vec![".".into()], Some(groups))? })
    }
}

/// Returns the paths that `search` prints, or unknown output if there is no search.
pub(super) fn to_search_output(search: Option<FileSearch>) -> TextExpression {
    search.map_or_else(TextExpression::create_unknown, |search| TextExpression::SearchOutput(Arc::new(search)))
}

/// Returns whether every option in `arguments` is one of the space-separated `names`.
pub(super) fn has_only_options(arguments: &ParsedArguments, names: &str) -> bool {
    arguments.0.iter().all(|argument| match argument {
        Argument::Option(name, _) => contains_word(name, names),
        Argument::Operand(_) => true,
    })
}

/// Returns the search pattern and the path operands. `-e` or `-f` can supply the pattern.
fn split_pattern_and_paths<'a>(arguments: &ParsedArguments<'a>) -> (Option<&'a str>, Vec<&'a str>) {
    let mut operands = arguments.get_operands();
    if operands.is_empty() || arguments.has_option("-e -f --regexp --file --files") {
        return (arguments.get_option_value("-e --regexp"), operands);
    }
    (Some(operands.remove(0)), operands)
}

/// Returns the predicate for the files that a grep `program` lists.
///
/// Returns `None` if it does not list files, if `pattern` is unknown, or if an option is not in `supported_options`.
fn build_content_predicate(
    program: &str,
    pattern: Option<&str>,
    arguments: &ParsedArguments,
    supported_options: &str,
) -> Option<FilePredicate> {
    let pattern = pattern?;
    if !arguments.has_option("-l --files-with-matches --name-only")
        || !has_only_options(arguments, supported_options)
        || pattern.contains(UNKNOWN_PLACEHOLDER)
    {
        return None;
    }
    let regex = if program == "fgrep" || arguments.has_option("-F") {
        regex::escape(pattern)
    } else {
        stream_edit::translate_posix_regex(pattern, program != "grep" || arguments.has_option("-E"))
    };
    let case_flag = if arguments.has_option("-i") { "i" } else { "" };
    let boundary = if arguments.has_option("-w") { r"\b" } else { "" };
    Some(FilePredicate::ContentMatches(format!("(?m{case_flag}){boundary}(?:{regex}){boundary}")))
}

/// Converts the `glob` of an option such as `--include`. A glob without `/` matches the file name.
pub(super) fn build_glob_predicates(glob: &str) -> Vec<FilePredicate> {
    let glob = glob.trim_end_matches('/').trim_start_matches("**/");
    if glob.contains('/') {
        vec![FilePredicate::Path(format!("*{}", glob.trim_start_matches('/').replace("/**/", "/*")))]
    } else {
        vec![FilePredicate::Name(glob.into())]
    }
}

/// Converts a git `pathspec` to one predicate for the path itself and one for its descendants.
fn build_pathspec_predicates(pathspec: &str) -> Vec<FilePredicate> {
    let path = match pathspec.trim_start_matches("./").trim_end_matches('/') {
        "." => "*",
        path => path,
    };
    vec![FilePredicate::Path(format!("./{path}")), FilePredicate::Path(format!("./{path}/*"))]
}

/// Builds the groups for the files that satisfy `predicate` and `filters`.
///
/// A file must match no filter that starts with `!`, and one of the other filters if there are any. `convert_filter`
/// returns the alternative predicates for one filter.
pub(super) fn build_predicate_groups(
    filters: &[String],
    convert_filter: fn(&str) -> Vec<FilePredicate>,
    predicate: &FilePredicate,
) -> PredicateGroups {
    let filters = &filters[..filters.len().min(file_search::MAX_PREDICATES)];
    let excluded = filters.iter().filter_map(|filter| filter.strip_prefix('!')).flat_map(convert_filter);
    let required: Vec<_> = excluded.flat_map(file_search::build_prune_predicates).chain([predicate.clone()]).collect();
    let included = filters.iter().filter(|filter| !filter.starts_with('!')).flat_map(|filter| convert_filter(filter));
    let groups: Vec<_> = included.map(|inclusion| [&[inclusion], &required[..]].concat()).collect();
    if groups.is_empty() { vec![required] } else { groups }
}
