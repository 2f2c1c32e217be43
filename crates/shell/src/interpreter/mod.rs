//! Simulates a parsed command, tracking its working directory, variables and pipes.
//!
//! Every command except a `cd` to a missing directory is assumed to succeed, and every branch is simulated. Each
//! `interpret_*` and `simulate_*` method records its effects and returns the stdout of what it simulates. This file
//! defines the state and its limits, and the submodules add the methods for statements, expansions and programs.

mod command_prompt;
mod dispatch;
mod exit_status;
mod expansion;
mod fd_command;
mod file_access;
mod launchers;
mod powershell;
mod read_commands;
mod search_commands;
mod statements;
mod variables;
mod windows_paths;
mod write_commands;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use pathrule_shared::{Deadline, memory};

use self::exit_status::StatusTracker;
use crate::command::BranchChange;
use crate::effects::Effects;
use crate::file_system::FileSystem;
use crate::limits::{DEPTH_LIMIT_MESSAGE, EXPANSION_LIMIT_MESSAGE, MAX_DEPTH, MAX_EXPANSION_BYTES, TIMEOUT_MESSAGE};
use crate::parser;
use crate::parser::ast::Script;
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// File searches may use this fraction of the remaining time, so that a slow one is not reported as a timeout.
const FILE_SEARCH_TIME_DIVISOR: u32 = 4;
/// The total number of iterations of all loops in one command.
const MAX_LOOP_ITERATIONS: usize = 1000;
/// The timeout applies only after this many steps, so that a short command does not time out on a loaded machine.
const MIN_STEPS_BEFORE_TIMEOUT: usize = 200;
/// Parsing this many bytes counts as one step.
const CODE_BYTES_PER_STEP: usize = 64;
/// The bytes charged to the expansion budget for each string, in addition to its length.
const STRING_OVERHEAD_BYTES: usize = 32;

/// The content of stdin. The first command that reads it takes the value.
type StandardInput = Option<TextExpression>;

/// The state of a simulated shell.
pub(crate) struct Interpreter<'a> {
    /// The time after which wildcard expansions and file searches stop traversing directories.
    pub search_deadline: Deadline,
    effects: &'a mut Effects,
    file_system: &'static dyn FileSystem,
    home_directory: Option<Arc<Path>>,
    directory_state: WorkingDirectoryState,
    /// Each variable's values. A scalar has one, and `@` contains the positional parameters.
    variables: Rc<HashMap<String, Rc<[String]>>>,
    /// The names of the variables that child processes receive.
    exported_names: Rc<BTreeSet<String>>,
    /// The changes of branch so far. They outlast a subshell.
    branch_changes: Arc<Vec<BranchChange>>,
    /// Whether the next commands run only if a `cd` succeeds, as after `set -e` or within an `if`.
    is_cd_guarded: bool,
    /// Whether `$(cat FILE)` reads the file, which is the case where its lines name the files to change.
    reads_substituted_files: bool,
    functions: HashMap<String, Rc<Script>>,
    status: StatusTracker,
    /// The directories that the command has created so far.
    created_directories: Vec<PathBuf>,
    /// The output of each `<(…)`, indexed by the N of the `/dev/fd/N` that replaces it.
    process_substitutions: Vec<TextExpression>,
    /// The number of bytes that expansions may still produce.
    remaining_bytes: usize,
    remaining_iterations: usize,
    step_count: usize,
    nesting_depth: usize,
}

/// The working directory and the related state that a subshell restores on exit.
#[derive(Clone)]
struct WorkingDirectoryState {
    /// The resolved working directory. If `is_directory_unknown`, the last one that was known.
    current_directory: Rc<Path>,
    is_directory_unknown: bool,
    is_in_project_environment: bool,
    /// The target of `cd -`.
    previous_directory: Option<Rc<Path>>,
    /// The targets of `popd`.
    directory_stack: Vec<Rc<Path>>,
}

impl<'a> Interpreter<'a> {
    /// Creates a shell in `working_directory` that reads `file_system` and appends to `effects`.
    pub(crate) fn new(
        working_directory: &Path,
        file_system: &'static dyn FileSystem,
        effects: &'a mut Effects,
    ) -> Self {
        Self {
            search_deadline: effects.deadline.divide_remaining_time(FILE_SEARCH_TIME_DIVISOR),
            effects,
            file_system,
            home_directory: file_system.get_home_directory().map(Arc::from),
            directory_state: WorkingDirectoryState {
                current_directory: file_system.resolve_path(working_directory).into(),
                is_directory_unknown: false,
                is_in_project_environment: false,
                previous_directory: None,
                directory_stack: Vec::new(),
            },
            variables: Rc::default(),
            exported_names: Rc::default(),
            branch_changes: Arc::default(),
            is_cd_guarded: false,
            reads_substituted_files: false,
            functions: HashMap::default(),
            status: StatusTracker::new(),
            created_directories: Vec::new(),
            process_substitutions: Vec::new(),
            remaining_bytes: MAX_EXPANSION_BYTES,
            remaining_iterations: MAX_LOOP_ITERATIONS,
            step_count: 0,
            nesting_depth: 0,
        }
    }

    /// Parses and simulates `code` with `input` as its stdin, and returns its stdout.
    pub(crate) fn interpret_source(&mut self, code: &str, input: &mut StandardInput) -> TextExpression {
        self.step_count += code.len() / CODE_BYTES_PER_STEP;
        match parser::parse_script(code, self.nesting_depth, self.effects.deadline) {
            Ok(script) => self.interpret_script(&script, input),
            Err(message) => self.record_limit_exceeded(message),
        }
    }

    /// Returns the working directory, or `None` if it is unknown.
    pub(crate) fn get_known_directory(&self) -> Option<PathBuf> {
        (!self.directory_state.is_directory_unknown).then(|| self.directory_state.current_directory.to_path_buf())
    }

    /// Marks the analysis as incomplete, and returns unknown output. Only the first `message` is reported.
    fn record_limit_exceeded(&mut self, message: &'static str) -> TextExpression {
        self.effects.exceeded_limit.get_or_insert(message);
        self.effects.has_unknown_writes = true;
        TextExpression::create_unknown()
    }

    /// Counts one step and checks the timeout. Returns false if any limit has been exceeded.
    fn check_budget(&mut self) -> bool {
        self.step_count += 1;
        if self.step_count > MIN_STEPS_BEFORE_TIMEOUT && self.effects.deadline.has_expired() {
            self.record_limit_exceeded(TIMEOUT_MESSAGE);
        }
        self.effects.exceeded_limit.is_none()
    }

    /// Subtracts `byte_count` from the expansion budget. Returns false if the budget is exhausted.
    fn consume_byte_budget(&mut self, byte_count: usize) -> bool {
        self.remaining_bytes = self.remaining_bytes.saturating_sub(byte_count);
        if self.remaining_bytes == 0 {
            self.record_limit_exceeded(EXPANSION_LIMIT_MESSAGE);
        } else if !memory::reserve_memory(byte_count, self.effects.deadline) {
            self.record_limit_exceeded(TIMEOUT_MESSAGE);
            return false;
        }
        self.remaining_bytes > 0
    }

    /// Subtracts the size of a copy of `strings` from the expansion budget. Returns false if it is exhausted.
    fn consume_budget_for_strings(&mut self, strings: &[String]) -> bool {
        self.consume_byte_budget(strings.iter().map(|string| string.len() + STRING_OVERHEAD_BYTES).sum())
    }

    /// Calls `simulate` one nesting level deeper. Returns unknown output instead if a limit is exceeded.
    fn run_with_depth_limit(&mut self, simulate: impl FnOnce(&mut Self) -> TextExpression) -> TextExpression {
        if self.nesting_depth >= MAX_DEPTH {
            return self.record_limit_exceeded(DEPTH_LIMIT_MESSAGE);
        }
        if !self.check_budget() {
            return TextExpression::create_unknown();
        }
        self.nesting_depth += 1;
        let output = simulate(self);
        self.nesting_depth -= 1;
        output
    }

    /// Calls `simulate`, then restores the working directory and the variables, as after a child process.
    fn run_in_subshell(&mut self, simulate: impl FnOnce(&mut Self) -> TextExpression) -> TextExpression {
        let saved_state = (self.directory_state.clone(), self.variables.clone(), self.exported_names.clone());
        let parent_process = self.status.start_process();
        let output = simulate(self);
        self.status.end_process(parent_process);
        (self.directory_state, self.variables, self.exported_names) = saved_state;
        output
    }

    /// Calls `simulate_iteration` for each of `values`.
    ///
    /// One iteration with an unknown value represents an empty list, or all values beyond [`MAX_LOOP_ITERATIONS`].
    fn run_loop(
        &mut self,
        mut values: Vec<String>,
        mut simulate_iteration: impl FnMut(&mut Self, String) -> TextExpression,
    ) -> TextExpression {
        if self.reserve_iterations(&mut values) {
            values.push(UNKNOWN_PLACEHOLDER.into());
        }
        TextExpression::Concatenation(values.into_iter().map(|value| simulate_iteration(self, value)).collect())
    }

    /// Truncates `values` to the remaining loop iterations. Returns whether the caller must add an unknown value.
    fn reserve_iterations<T>(&mut self, values: &mut Vec<T>) -> bool {
        let needs_unknown_value = values.is_empty() || values.len() > self.remaining_iterations;
        values.truncate(self.remaining_iterations);
        self.remaining_iterations -= self.remaining_iterations.min(values.len() + usize::from(needs_unknown_value));
        needs_unknown_value
    }

    /// Restores `initial_state` after a branch. Returns the branch's state if it changed the working directory.
    fn restore_directory_state(&mut self, initial_state: &WorkingDirectoryState) -> Option<WorkingDirectoryState> {
        let state = std::mem::replace(&mut self.directory_state, initial_state.clone());
        (state.current_directory != initial_state.current_directory || state.is_directory_unknown).then_some(state)
    }

    fn set_variable(&mut self, name: &str, values: Vec<String>) {
        Rc::make_mut(&mut self.variables).insert(name.into(), values.into());
    }
}

fn create_empty_output() -> TextExpression {
    TextExpression::Concatenation(Vec::new())
}
