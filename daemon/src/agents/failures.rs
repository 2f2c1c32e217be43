//! Detects a command that succeeds after repeated failures.

use pathrule_shell::command::{SimpleCommand, contains_word};

const MIN_FAILURES_BEFORE_FIX: u8 = 2;
const MAX_TRACKED_COMMANDS: usize = 16;
const MAX_WORD_CHARACTERS: usize = 64;
/// Programs whose non-zero exit status is a result, or that only prepare another command.
const IGNORED_COMMANDS: &str = "[ [[ cat cd cmp command diff echo env export find grep head ls rg sed set sleep source \
                                stat tail tee test time timeout true which";

/// One agent's recently failed commands with their failure counts, newest first.
#[derive(Default)]
pub struct CommandFailureTracker(Vec<(String, u8)>);

impl CommandFailureTracker {
    /// Records the result of a shell call. Returns true if it succeeded after repeated failures.
    pub fn record_and_detect_fix(&mut self, commands: &[SimpleCommand], succeeded: bool) -> bool {
        // The last command identifies the call, since a fix is often a command in front of it.
        let Some(command) = commands.iter().rfind(|command| !contains_word(&command.program, IGNORED_COMMANDS)) else {
            return false;
        };
        let key = build_command_key(command);
        let failure_count = match self.0.iter().position(|(tracked_key, _)| *tracked_key == key) {
            Some(index) => self.0.remove(index).1,
            None => 0,
        };
        if !succeeded {
            self.0.insert(0, (key, failure_count.saturating_add(1)));
            self.0.truncate(MAX_TRACKED_COMMANDS);
        }
        succeeded && failure_count >= MIN_FAILURES_BEFORE_FIX
    }
}

/// Joins the program and up to two leading operands. Options are omitted, since a fix is often a new option.
fn build_command_key(command: &SimpleCommand) -> String {
    let operands = command.arguments.iter().take_while(|word| !word.starts_with('-')).take(2);
    let words = [&command.program].into_iter().chain(operands);
    words.flat_map(|word| word.chars().take(MAX_WORD_CHARACTERS).chain([' '])).collect()
}
