//! Recognizes a run of a required command that does not test the agent's changes.

use pathrule_shell::command::{SimpleCommand, contains_word};
use pathrule_shell::options::ParsedArguments;

/// Options with which a program exits with status 0 without doing its work.
const NO_RUN_OPTIONS: &str = "--no-run --list -list --list-tests --listTests --collect-only --collectonly --co \
    --fixtures --setup-plan --help -help --version --dry-run --showConfig --print-config \
    -DskipTests -DskipTests=true -Dmaven.test.skip -Dmaven.test.skip=true";

/// Returns whether an option that `raw_pattern` does not require keeps `command` from doing its work.
pub fn is_no_run(command: &SimpleCommand, raw_pattern: &str) -> bool {
    let program_options = match command.program.as_str() {
        "go" => "-n -c",
        "ctest" => "-N",
        _ => "",
    };
    command.arguments.iter().enumerate().any(|(index, word)| {
        let name = word.split_once('=').filter(|(name, _)| !name.starts_with("-D")).map_or(&**word, |(name, _)| name);
        // With a value, `-h` names a host.
        let is_help = word == "-h" && index + 1 == command.arguments.len();
        (is_help || contains_word(name, NO_RUN_OPTIONS) || contains_word(word, program_options))
            && !raw_pattern.split([' ', '|', '=']).any(|required| required == name)
    })
}

/// Returns whether `earlier_commands` leave the agent's changes in a stash.
pub fn is_stashed(earlier_commands: &[SimpleCommand]) -> bool {
    let mut stash_count = 0_usize;
    for command in earlier_commands.iter().filter(|command| command.program == "git") {
        match ParsedArguments::parse_for_program("git", &command.arguments).get_operands()[..] {
            ["stash", "pop" | "apply" | "branch", ..] => stash_count = stash_count.saturating_sub(1),
            ["stash", "list" | "show" | "drop" | "clear" | "create" | "store", ..] => {}
            ["stash", ..] => stash_count += 1,
            _ => {}
        }
    }
    stash_count > 0
}
