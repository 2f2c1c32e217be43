//! Determines which files `grep`, `rg` and similar programs print lines of.

use pathrule_shared::event::ContentSearch;

use super::{ContentRead, resolve_operand};
use crate::command::SimpleCommand;
use crate::options::{self, Argument, ParsedArguments};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::stream_edit;

/// The options with which a search prints no line of a file.
const NAME_ONLY_OPTIONS: &str = "-l -c -q --files --files-with-matches --files-without-match --count --count-matches \
    --quiet --silent --type-list --help --version";
/// The options with which a search prints lines that its pattern arguments do not describe.
const ANY_LINE_OPTIONS: &str = "-v -f --invert-match --file --passthru --passthrough";
const EXTRA_VALUE_OPTIONS: &str = "--after-context --before-context --context --max-columns --max-filesize";

/// Returns what the search `command` shows. A file operand counts whatever it contains, unless `has_listed_operands`.
pub(super) fn parse_search(command: &SimpleCommand, has_listed_operands: bool) -> Vec<ContentRead> {
    let program = command.program.as_str();
    let is_grep = program.ends_with("grep");
    let value_options = options::get_options_with_values(if is_grep { "grep" } else { "rg" });
    let arguments =
        ParsedArguments::parse_with_options(&command.arguments, &format!("{value_options} {EXTRA_VALUE_OPTIONS}"));
    if arguments.has_option(NAME_ONLY_OPTIONS) || program != "rg" && arguments.has_option("-L") {
        return Vec::new();
    }
    let mut operands = arguments.get_operands();
    let mut patterns = arguments.get_option_values("-e --regexp");
    if !arguments.has_option("-e -f --regexp --file") && !operands.is_empty() {
        patterns.push(operands.remove(0));
    }
    let is_recursive = !is_grep
        || arguments.has_option("-r -R --recursive --dereference-recursive")
        || arguments.get_option_value("-d --directories") == Some("recurse");
    if operands.is_empty() && is_recursive && (is_grep || !command.has_input) {
        operands.push(".");
    }
    let mut search = ContentSearch {
        pattern: build_regex(program, &patterns, &arguments),
        max_depth: if is_recursive { None } else { Some(0) },
        ..ContentSearch::default()
    };
    if is_grep {
        search.globs.extend(arguments.get_option_values("--include").into_iter().map(String::from));
        search.globs.extend(arguments.get_option_values("--exclude").iter().map(|glob| format!("!{glob}")));
        let directories = arguments.get_option_values("--exclude-dir");
        search.globs.extend(directories.iter().map(|glob| format!("!{}/", glob.trim_end_matches('/'))));
    } else {
        apply_ripgrep_options(&arguments, &mut search);
    }
    let mut reads = Vec::new();
    for path in operands.iter().filter_map(|operand| resolve_operand(command, operand)) {
        reads.push(if has_listed_operands || command.file_system.is_directory(&path) {
            ContentRead::Search(ContentSearch { path, ..search.clone() })
        } else {
            ContentRead::File(path)
        });
    }
    reads
}

fn apply_ripgrep_options(arguments: &ParsedArguments, search: &mut ContentSearch) {
    let is_unrestricted = |argument: &&Argument| matches!(argument, Argument::Option(name, _) if name == "-u" || name == "--unrestricted");
    let unrestricted_count = arguments.0.iter().filter(is_unrestricted).count();
    search.skips_ignored =
        unrestricted_count == 0 && !arguments.has_option("--no-ignore --no-ignore-vcs --skip-vcs-ignores");
    search.skips_hidden = unrestricted_count < 2 && !arguments.has_option("--hidden -.");
    search.max_depth = arguments.get_option_value("-d --max-depth").and_then(|depth| depth.parse().ok());
    search.globs.extend(arguments.get_option_values("-g --glob --iglob").into_iter().map(String::from));
    search.file_types.extend(arguments.get_option_values("-t --type").into_iter().map(String::from));
    search.file_types.extend(arguments.get_option_values("-T --type-not").iter().map(|name| format!("!{name}")));
}

/// Returns a regex that matches every line that `program` prints for `patterns`, or `None` if it is unknown.
fn build_regex(program: &str, patterns: &[&str], arguments: &ParsedArguments) -> Option<String> {
    if arguments.has_option(ANY_LINE_OPTIONS) || patterns.iter().any(|pattern| pattern.contains(UNKNOWN_PLACEHOLDER)) {
        return None;
    }
    let translate_pattern = |pattern: &str| {
        if program == "fgrep" || arguments.has_option("-F --fixed-strings") {
            regex::escape(pattern)
        } else if !program.ends_with("grep") || arguments.has_option("-P --perl-regexp") {
            pattern.into()
        } else {
            stream_edit::translate_posix_regex(
                pattern,
                program == "egrep" || arguments.has_option("-E --extended-regexp"),
            )
        }
    };
    let alternatives: Vec<_> = patterns.iter().flat_map(|pattern| pattern.split('\n')).map(translate_pattern).collect();
    let ignores_case = program == "ag" || arguments.has_option("-i -S --ignore-case --smart-case");
    Some(format!("{}{}", if ignores_case { "(?i)" } else { "" }, alternatives.join("|")))
}
