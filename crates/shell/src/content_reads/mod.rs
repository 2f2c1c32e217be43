//! Determines which file contents a tool call would show. It runs on demand, from the recorded effects.

mod git_reads;
mod search_reads;

use std::path::PathBuf;

use pathrule_shared::event::ContentSearch;

pub use self::git_reads::parse_git_add;
use crate::command::{SimpleCommand, contains_word, is_interpreter};
use crate::effects::{ContentRead, Effects};
use crate::options::ParsedArguments;
use crate::placeholder::UNKNOWN_PLACEHOLDER;

/// Programs that print the content of their operands. PowerShell's are in lowercase.
const PRINTING_PROGRAMS: &str = "cat tac head tail less more most bat batcat nl cut sort uniq diff sdiff colordiff comm \
    join rev od xxd hexdump hd strings column paste fold fmt pr expand unexpand base32 base64 iconv zcat gzcat bzcat \
    xzcat zless view get-content gc type format-hex import-csv";
/// Programs whose first operand is a script, unless an option supplies it, and which print their other operands.
const FILTER_PROGRAMS: &str = "sed gsed awk gawk mawk jq yq";
const SEARCH_PROGRAMS: &str = "grep egrep fgrep zgrep rg ag ack";
/// Programs that print their stdin, and take no file to read as an operand.
const STDIN_PROGRAMS: &str = "tr tee xargs envsubst dd";
const SCRIPT_READ_KEYWORDS: &str =
    "open( read_text read_bytes readFile readTextFile File.read file_get_contents dotenv_values";
const SCRIPT_PRINT_KEYWORDS: &str = "print console. puts stdout echo";

/// Returns whether `program` can print what it reads from stdin. An empty name stands for `$(< file)` or a loop.
pub(crate) fn may_print_input(program: &str) -> bool {
    let program_lists = [PRINTING_PROGRAMS, FILTER_PROGRAMS, SEARCH_PROGRAMS, STDIN_PROGRAMS];
    program.is_empty() || program_lists.iter().any(|programs| contains_word(program, programs))
}

/// Lists the file contents that the call with `effects` would show. May run the searches that supply a command's
/// operands, as in `find . -exec cat {} +`.
pub fn list_content_reads(effects: &Effects) -> Vec<ContentRead> {
    let mut reads = effects.direct_reads.clone();
    for command in &effects.commands {
        reads.extend(parse_command_reads(command));
    }
    for (index, list) in &effects.operand_lists {
        let Some(command) = effects.commands.get(*index).filter(|command| may_print_input(&command.program)) else {
            continue;
        };
        let text =
            list.evaluate_with_reader(effects.deadline, &mut |_| Ok(UNKNOWN_PLACEHOLDER.into())).unwrap_or_default();
        let mut command = command.clone();
        command.arguments.retain(|argument| !argument.contains(UNKNOWN_PLACEHOLDER));
        let fixed_count = command.arguments.len();
        command.arguments.extend(text.lines().map(String::from));
        if command.arguments.len() > fixed_count {
            // The agent did not name these files, so a search among them counts only for the lines that it matches.
            reads.extend(if contains_word(&command.program, SEARCH_PROGRAMS) {
                search_reads::parse_search(&command, true)
            } else {
                parse_command_reads(&command)
            });
        }
    }
    reads
}

fn parse_command_reads(command: &SimpleCommand) -> Vec<ContentRead> {
    let program = command.program.to_ascii_lowercase();
    let arguments = ParsedArguments::parse_for_program(&program, &command.arguments);
    let mut operands = arguments.get_operands();
    match program.as_str() {
        "git" => return git_reads::parse_git_reads(command),
        _ if contains_word(&program, SEARCH_PROGRAMS) => return search_reads::parse_search(command, false),
        "diff" if arguments.has_option("-q --brief") => return Vec::new(),
        "diff" => {
            let max_depth = if arguments.has_option("-r --recursive") { None } else { Some(1) };
            let paths = operands.iter().filter_map(|operand| resolve_operand(command, operand));
            return paths
                .map(|path| ContentRead::Search(ContentSearch { path, max_depth, ..ContentSearch::default() }))
                .collect();
        }
        "sed" | "gsed" | "yq" if arguments.has_option("-i --in-place --inplace") => return Vec::new(),
        "perl" | "ruby" if arguments.has_option("-n -p") && !arguments.has_option("-i") => {}
        "select-string" | "sls" | "findstr" => {}
        "dd" if !operands.iter().any(|operand| operand.starts_with("of=")) => {
            operands = operands.iter().filter_map(|operand| operand.strip_prefix("if=")).collect();
        }
        // `cp FILE /dev/stdout` prints the file.
        "cp" if operands.last().is_some_and(|target| contains_word(target, "/dev/stdout /dev/stderr /dev/tty")) => {}
        _ if contains_word(&program, FILTER_PROGRAMS) => {
            let has_script_option = arguments.has_option("-f --file --expression")
                || program.ends_with("sed") && arguments.has_option("-e");
            // `yq` accepts a file without a script.
            if !has_script_option && !operands.is_empty() && program != "yq" {
                operands.remove(0);
            }
        }
        _ if contains_word(&program, PRINTING_PROGRAMS) => {}
        _ if is_interpreter(&program) => operands = list_script_paths(command),
        _ => return Vec::new(),
    }
    operands.iter().filter_map(|operand| resolve_operand(command, operand)).map(ContentRead::File).collect()
}

/// Returns the string literals that may be paths in an inline script that reads a file and prints.
fn list_script_paths(command: &SimpleCommand) -> Vec<&str> {
    let has_keyword = |code: &str, keywords: &str| keywords.split(' ').any(|keyword| code.contains(keyword));
    let mut paths = Vec::new();
    for code in command.arguments.iter().chain(&command.stdin_script) {
        if !has_keyword(code, SCRIPT_PRINT_KEYWORDS) && !command.arguments.iter().any(|argument| argument == "-p") {
            continue;
        }
        for line in code.split(['\n', ';']).filter(|line| has_keyword(line, SCRIPT_READ_KEYWORDS)) {
            let literals: Vec<_> = line.split(['"', '\'']).skip(1).step_by(2).collect();
            if !literals.iter().any(|literal| contains_word(literal, "w a x wb ab")) {
                paths.extend(literals.into_iter().filter(|literal| literal.contains(['.', '/'])));
            }
        }
    }
    paths
}

/// Returns the absolute path that `operand` of `command` names, or `None` if it is unknown or stdin.
fn resolve_operand(command: &SimpleCommand, operand: &str) -> Option<PathBuf> {
    let is_unknown =
        operand.starts_with(UNKNOWN_PLACEHOLDER) || command.is_directory_unknown && !PathBuf::from(operand).has_root();
    (!is_unknown && !operand.is_empty() && operand != "-").then(|| command.working_directory.join(operand))
}
