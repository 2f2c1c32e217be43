//! Rejects a pattern that would match every command or can match none.

use super::words::{split_alternatives, strip_home_prefix};
use crate::command::{contains_word, get_program_name};

const REGEX_MESSAGE: &str = "it looks like a regex, but it is a command's words, such as `git push --force|-f`";
/// Programs whose subcommands and long options never contain a dot.
const SUBCOMMAND_PROGRAMS: &str = "git gh npm cargo go pip pip3 uv docker podman kubectl helm terraform aws gcloud";
/// Programs whose first argument is a subcommand or a script, whose name may contain a dot.
const SCRIPT_RUNNERS: &str = "pnpm yarn bun";

/// Validates `words`, the program and the arguments of `source`. Returns the reason if they are invalid.
///
/// `has_environment` is whether a variable assignment precedes them.
pub(super) fn validate_words(source: &str, words: &[String], has_environment: bool) -> Result<(), String> {
    if let Some(operator) = words.iter().find(|word| contains_word(word, "&& || ; |")) {
        return Err(format!(
            "`{operator}` joins commands, but a pattern is for one: list each, and write alternatives as `a|b`"
        ));
    }
    let program_word = words.first().filter(|word| !word.starts_with('-') && split_alternatives(word).next().is_some());
    let program_word = program_word.ok_or("it must start with a program's name")?;
    if program_word.starts_with(['^', '(']) || source.contains("\\s") || source.contains("\\b") {
        return Err(REGEX_MESSAGE.into());
    }
    if source.starts_with('/') && source.ends_with('/') && words.len() > 1 {
        return Err(REGEX_MESSAGE.into());
    }
    for program in split_alternatives(program_word) {
        validate_program(program)?;
    }
    let matches_any_word =
        |word: &String| split_alternatives(word).any(|alternative| alternative.chars().all(|c| c == '*'));
    if !has_environment && words.iter().all(matches_any_word) {
        return Err("it matches every command; name a program, a directory such as `bin/*`, or an argument".into());
    }
    for (index, word) in words.iter().enumerate() {
        if word.is_empty() {
            return Err("it has an empty word, which matches no argument; remove it".into());
        }
        // A quoted word can be an argument whatever it contains.
        if source.split_whitespace().any(|unquoted| unquoted == word) {
            validate_unquoted_word(words, index)?;
        }
    }
    Ok(())
}

fn validate_program(program: &str) -> Result<(), String> {
    let name = get_program_name(program);
    let reason = if name.is_empty() {
        format!("is a directory; write `{program}*` for the programs in it")
    } else if name.contains(char::is_whitespace) {
        "is read as one program's name; remove the quotes around it".into()
    } else if contains_word(name, "$ % >") {
        "is a shell prompt; start with the program's name".into()
    } else if contains_word(name, "for while until if case function") {
        "is shell syntax and not a program; name a command that it runs".into()
    } else if name.contains('(') {
        "is not a program's name; write only the command's words, such as `git push`".into()
    } else if name.contains(".+") || name.contains(".*") && !name.ends_with(".*") || name.ends_with('$') {
        return Err(REGEX_MESSAGE.into());
    } else if name.ends_with(',') {
        "ends with a comma; write several patterns as a list, such as `[npm, yarn]`".into()
    } else {
        return Ok(());
    };
    Err(format!("`{program}` {reason}"))
}

/// Returns whether `words[index]` has a `.*` or `.+` that cannot be part of a file name, as in `push.*--force`.
fn has_regex_wildcard(words: &[String], index: usize) -> bool {
    let is_program_in =
        |programs| split_alternatives(&words[0]).all(|name| contains_word(get_program_name(name), programs));
    split_alternatives(&words[index]).any(|word| {
        word.match_indices(".*").chain(word.match_indices(".+")).any(|(offset, wildcard)| {
            let (prefix, suffix) = (&word[..offset], &word[offset + wildcard.len()..]);
            let is_subcommand = index == 1 && !prefix.starts_with('-');
            let is_long_option = prefix.starts_with("--") && !prefix.contains('=');
            word == ".+"
                || suffix.starts_with("--")
                || prefix.is_empty() && suffix.starts_with('-') && is_program_in(SUBCOMMAND_PROGRAMS)
                || !prefix.contains('*') && (is_subcommand || is_long_option) && is_program_in(SUBCOMMAND_PROGRAMS)
                || is_subcommand && contains_word(prefix, "add install remove publish") && is_program_in(SCRIPT_RUNNERS)
        })
    })
}

/// Returns whether `words[index]` ends with a comma that separates patterns and is not a value, as in `cut -d,`.
fn ends_with_list_separator(words: &[String], index: usize) -> bool {
    let Some(prefix) = words[index].strip_suffix(',') else { return false };
    let is_delimiter_option =
        prefix.starts_with('-') && !prefix.starts_with("--") && prefix.ends_with(['d', 'F', 's', 't']);
    let is_value = prefix.is_empty() || prefix.ends_with(['=', '*']) || is_delimiter_option;
    // In an expression such as `s,a,b,`, the comma is a delimiter.
    !is_value && !prefix.contains(',') || words.get(index + 1) == words.first()
}

/// Validates `words[index]`, which is unquoted in the pattern.
fn validate_unquoted_word(words: &[String], index: usize) -> Result<(), String> {
    let word = words[index].as_str();
    let has_expansion = |alternative: &str| {
        let rest = strip_home_prefix(alternative).unwrap_or(alternative);
        rest.split('$').skip(1).any(|name| name.starts_with(|c: char| c.is_ascii_alphabetic() || "_{(".contains(c)))
    };
    let reason = if word.starts_with(['“', '‘']) || word.ends_with(['”', '’']) {
        "has a typographic quote, which the shell does not remove; write `\"` or `'`"
    } else if word.starts_with(['–', '—']) {
        "starts with a typographic dash; write `-` or `--`"
    } else if word.starts_with('<') && word.ends_with('>') || matches!(word, "..." | "…") {
        "is a placeholder, but it is compared literally; remove it or write `*`"
    } else if word.trim_start_matches(['1', '2', '&']).starts_with(['>', '<']) || word == "&" || word.ends_with(';') {
        "is shell syntax, which is not among a command's arguments; remove it"
    } else if word.contains('`') {
        "has a backtick, which is not among a command's arguments; remove it"
    } else if split_alternatives(word).any(has_expansion) {
        "is expanded by the shell before the comparison; write its value or `*`"
    } else if word.starts_with('(') && word.ends_with(')') && word.contains('|') {
        "has parentheses, but they are compared literally; write alternatives as `a|b`"
    } else if index > 0 && has_regex_wildcard(words, index) {
        "looks like a regex, but `*` is the only wildcard; write separate words, such as `git push --force`"
    } else if ends_with_list_separator(words, index) {
        "ends with a comma; write several patterns as a list, such as `[npm install, yarn add]`, or quote the word"
    } else {
        return Ok(());
    };
    Err(format!("`{word}` {reason}"))
}
