//! Determines which files a git command prints or stages, as a read-only git command that lists their names.

use std::path::PathBuf;

use super::{ContentRead, resolve_operand};
use crate::command::{SimpleCommand, contains_word};
use crate::effects::GitListing;
use crate::options::{self, Argument, ParsedArguments};
use crate::placeholder::UNKNOWN_PLACEHOLDER;

const PATCH_OPTIONS: &str = "-p -u -U -L --patch --unified --cc --word-diff --color-words --patch-with-stat";
/// The options that replace the default patch with a summary.
const SUMMARY_OPTIONS: &str = "--stat --numstat --shortstat --dirstat --summary --compact-summary --raw";
/// The options that suppress a patch.
const NO_PATCH_OPTIONS: &str = "-s --no-patch --quiet --name-only --name-status";
// Only these options are copied from the agent's command. None of them writes a file or runs a program.
const REVISION_OPTIONS: &str = "-- -n -S -G --cached --staged --merge-base --all --branches --max-count --skip --since \
    --until --author --grep --follow --first-parent --no-merges --diff-filter";
const GREP_OPTIONS: &str = "-- -e -i -E -F -P -w -v --ignore-case --extended-regexp --fixed-strings --perl-regexp \
    --word-regexp --invert-match --cached --untracked --no-index --exclude-standard --no-exclude-standard";
const GREP_NAME_ONLY_OPTIONS: &str =
    "-l -L -c -q --name-only --files-with-matches --files-without-match --count --quiet";
const DIFF_LISTING_OPTIONS: &str = "--name-only -z --no-renames --no-relative --no-ext-diff --no-textconv";

/// Returns the subcommand of the git `command`, and the words after it.
fn split_subcommand(command: &SimpleCommand) -> Option<(&str, &[String])> {
    let words = ParsedArguments::parse_leading_options(&command.arguments, options::get_options_with_values("git")).1;
    let (subcommand, words) = words.split_first()?;
    (command.program == "git" && !command.is_directory_unknown).then_some((subcommand.as_str(), words))
}

/// Returns what the git `command` shows.
pub(super) fn parse_git_reads(command: &SimpleCommand) -> Vec<ContentRead> {
    let Some((subcommand, words)) = split_subcommand(command) else { return Vec::new() };
    let value_options =
        if subcommand == "grep" { "-e -A -B -C -m" } else { "-S -G -n -L -U? --grep --author --since --until" };
    let mut arguments = ParsedArguments::parse_with_options(words, value_options);
    let operands = arguments.get_operands();
    let read_files =
        || operands.iter().filter_map(|operand| resolve_operand(command, operand)).map(ContentRead::File).collect();
    let mut reads = Vec::new();
    if contains_word(subcommand, "show cat-file") && !arguments.has_option("-e -t -s") {
        reads.extend(operands.iter().filter_map(|operand| resolve_blob_path(command, operand)).map(ContentRead::File));
        arguments.0.retain(
            |argument| !matches!(argument, Argument::Operand(word) if resolve_blob_path(command, word).is_some()),
        );
        if !reads.is_empty() && arguments.get_operands().is_empty() {
            return reads;
        }
    }
    let has_default_patch = contains_word(subcommand, "diff show") && !arguments.has_option(SUMMARY_OPTIONS);
    let has_patch =
        (has_default_patch || arguments.has_option(PATCH_OPTIONS)) && !arguments.has_option(NO_PATCH_OPTIONS);
    let (prefix, copied_options) = match subcommand {
        "blame" | "annotate" => return read_files(),
        "diff" if has_patch && arguments.has_option("--no-index") => return read_files(),
        "log" if arguments.has_option("-L") => {
            let paths = arguments.get_option_values("-L").into_iter().filter_map(|range| range.rsplit(':').next());
            return paths.filter_map(|path| resolve_operand(command, path)).map(ContentRead::File).collect();
        }
        "diff" if has_patch => (format!("diff {DIFF_LISTING_OPTIONS}"), REVISION_OPTIONS),
        "show" | "log" if has_patch => {
            (format!("{subcommand} --format= --no-show-signature {DIFF_LISTING_OPTIONS}"), REVISION_OPTIONS)
        }
        "stash" if has_patch && operands.first() == Some(&"show") => {
            arguments.0.retain(|argument| *argument != Argument::Operand("show"));
            (format!("stash show {DIFF_LISTING_OPTIONS}"), "--include-untracked")
        }
        "status" if arguments.has_option("-v --verbose") => (format!("diff --cached {DIFF_LISTING_OPTIONS}"), "--"),
        "grep" if !arguments.has_option(GREP_NAME_ONLY_OPTIONS) => {
            ("grep -l -z --full-name --no-color".into(), GREP_OPTIONS)
        }
        _ => return reads,
    };
    reads.push(ContentRead::Git(create_listing(command, &prefix, &arguments, copied_options)));
    reads
}

/// Returns the listing of the untracked files that `command` stages, or `None` if it is not such a `git add`.
pub fn parse_git_add(command: &SimpleCommand) -> Option<GitListing> {
    let (_, words) = split_subcommand(command).filter(|(subcommand, _)| contains_word(subcommand, "add stage"))?;
    let arguments = ParsedArguments::parse_with_options(words, "");
    let mut pathspecs = arguments.get_operands();
    if pathspecs.is_empty() && arguments.has_option("-A --all") {
        pathspecs.push(":/");
    }
    pathspecs.retain(|pathspec| !pathspec.contains(UNKNOWN_PLACEHOLDER));
    if pathspecs.is_empty() || arguments.has_option("-n -u -p --dry-run --update --patch") {
        return None;
    }
    let mut words = vec!["ls-files", "-z", "--full-name", "--others"];
    if !arguments.has_option("-f --force") {
        words.push("--exclude-standard");
    }
    words.push("--");
    Some(GitListing {
        working_directory: command.working_directory.clone(),
        arguments: Some(words.iter().chain(&pathspecs).map(|word| word.to_string()).collect()),
        pathspecs: pathspecs.into_iter().map(String::from).collect(),
    })
}

/// Returns the file that `operand` names if it has the form `REVISION:PATH`.
fn resolve_blob_path(command: &SimpleCommand, operand: &str) -> Option<PathBuf> {
    let (_, path) = operand
        .rsplit_once(':')
        .filter(|_| !operand.starts_with(":!") && !operand.starts_with(":^") && !operand.starts_with(":("))?;
    let directory = command.working_directory.as_path();
    let is_relative = path.starts_with("./") || path.starts_with("../");
    let repository_root = command.file_system.find_repository_root(directory).filter(|_| !is_relative);
    Some(repository_root.unwrap_or(directory).join(path))
}

/// Creates a listing from the space-separated `prefix`, the operands in `arguments`, and its `copied_options`.
fn create_listing(
    command: &SimpleCommand,
    prefix: &str,
    arguments: &ParsedArguments,
    copied_options: &str,
) -> GitListing {
    let mut words: Vec<String> = prefix.split(' ').map(String::from).collect();
    let mut pathspecs = Vec::new();
    let mut has_separator = false;
    for argument in &arguments.0 {
        match argument {
            Argument::Operand(word) if has_separator => {
                pathspecs.push(word.to_string());
                words.push(word.to_string());
            }
            // Git would parse such an operand as an option.
            Argument::Operand(word) if word.starts_with('-') => words.push(UNKNOWN_PLACEHOLDER.into()),
            Argument::Operand(word) => words.push(word.to_string()),
            Argument::Option(name, value) => {
                let is_commit_count = copied_options == REVISION_OPTIONS && options::is_number(&name[1..]);
                if !contains_word(name, copied_options) && !is_commit_count {
                    continue;
                }
                has_separator |= name == "--";
                match value {
                    Some(value) if name.starts_with("--") => words.push(format!("{name}={value}")),
                    Some(value) if contains_word(name, "-n -S -G -e") => {
                        words.extend([name.clone(), value.to_string()])
                    }
                    _ => words.push(name.clone()),
                }
            }
        }
    }
    if pathspecs.iter().any(|pathspec| pathspec.contains(UNKNOWN_PLACEHOLDER)) {
        pathspecs.clear();
    }
    let is_known = !words.iter().any(|word| word.contains(UNKNOWN_PLACEHOLDER));
    GitListing { working_directory: command.working_directory.clone(), arguments: is_known.then_some(words), pathspecs }
}
