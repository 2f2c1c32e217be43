//! A data-flow analysis of exit statuses: which commands have certainly succeeded at each point of a script.
//!
//! Each set of commands is a node of a tree, and consists of the commands on the path to the root. Adding a command
//! creates a child, and the intersection of two sets is their lowest common ancestor.

use foldhash::HashMap;

use super::Interpreter;
use crate::command::contains_word;
use crate::command_status::{CommandStatus, StatusMarker};
use crate::parser::ast::{ListOperator, ShellWord, Statement, StatementKind, WordPart};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

/// Builtins that run their arguments in the current shell.
const CURRENT_SHELL_BUILTINS: &str = "eval source . builtin command";
/// Programs that can exit with status 0 although the command that they were given failed or did not run.
const STATUS_HIDING_PROGRAMS: &str = "find fd fdfind xargs parallel watch watchexec nodemon entr trap script setsid \
                                      coproc tmux screen at batch daemonize systemd-run ! if elif while until";
/// A call that prints more lines than this has no markers.
const MAX_MARKERS: usize = 64;

/// The node of the commands that have certainly succeeded, or `None` at a point that cannot be reached.
type Proof = Option<usize>;

const EMPTY_PROOF: Proof = Some(0);

/// What is proven if the last exit status is zero, and if it is not. The default is unreachable.
#[derive(Clone, Copy, Default)]
pub(super) struct Status {
    on_success: Proof,
    on_failure: Proof,
}

impl Status {
    pub(super) fn from_either(proof: Proof) -> Self {
        Self { on_success: proof, on_failure: proof }
    }

    fn from_success(proof: Proof) -> Self {
        Self { on_success: proof, on_failure: None }
    }

    fn from_failure(proof: Proof) -> Self {
        Self { on_success: None, on_failure: proof }
    }
}

/// The state that a child process does not pass back to its parent.
#[derive(Clone, Copy, Default)]
pub(super) struct ProcessState {
    has_errexit: bool,
    has_pipefail: bool,
    /// Whether the status is tested, as by `if` or `&&`, which suspends `errexit`.
    is_condition: bool,
    is_background: bool,
    pub is_piped: bool,
    /// The combined status of every `exit` so far.
    exits: Status,
    /// The combined status of every `return` of the current function.
    returns: Status,
    /// What is proven at every `break` and `continue` of the current loop.
    loop_jumps: Proof,
}

impl ProcessState {
    /// Applies the options of `set` or of a shell, such as `-euo pipefail`.
    fn apply_options(&mut self, words: &[String]) {
        let mut words = words.iter();
        while let Some(word) = words.next().filter(|word| word.starts_with(['-', '+']) && *word != "--") {
            if word.starts_with("--") {
                continue;
            }
            let name = if word.contains('o') { words.next().map_or("", String::as_str) } else { "" };
            if word.contains('e') || name == "errexit" {
                self.has_errexit = word.starts_with('-');
            }
            if name == "pipefail" {
                self.has_pipefail = word.starts_with('-');
            }
        }
    }
}

/// The state of the analysis.
pub(super) struct StatusTracker {
    /// The parent and the command index of each node. The first is the root, and a parent precedes its children.
    nodes: Vec<(usize, usize)>,
    pub current: Status,
    pub process: ProcessState,
    /// The commands of the dispatch calls that have not returned yet.
    pub running_commands: Vec<usize>,
    pub statement_index: usize,
    /// The status of each stage of the last pipeline.
    pipe_statuses: Vec<Status>,
    /// The variables that contain an exit status.
    status_variables: HashMap<String, Status>,
    /// Set if the last script was a branch of an `if`: what is proven if its condition failed.
    failed_condition: Option<Proof>,
    markers: Vec<(StatusMarker, Proof)>,
}

impl StatusTracker {
    pub(super) fn new() -> Self {
        Self {
            nodes: vec![(0, 0)],
            current: Status::from_success(EMPTY_PROOF),
            process: ProcessState::default(),
            running_commands: Vec::new(),
            statement_index: 0,
            pipe_statuses: Vec::new(),
            status_variables: HashMap::default(),
            failed_condition: None,
            markers: Vec::new(),
        }
    }

    fn intersect_proofs(&self, first: Proof, second: Proof) -> Proof {
        let (Some(mut first), Some(mut second)) = (first, second) else { return first.or(second) };
        while first != second {
            (first, second) = (self.nodes[first.max(second)].0, first.min(second));
        }
        Some(first)
    }

    /// Returns the status at a point that is reached with either `first` or `second`.
    pub(super) fn merge_statuses(&self, first: Status, second: Status) -> Status {
        Status {
            on_success: self.intersect_proofs(first.on_success, second.on_success),
            on_failure: self.intersect_proofs(first.on_failure, second.on_failure),
        }
    }

    /// Returns what is proven whatever the last exit status is.
    pub(super) fn get_current_proof(&self) -> Proof {
        self.intersect_proofs(self.current.on_success, self.current.on_failure)
    }

    fn list_commands(&self, proof: Proof) -> Vec<usize> {
        let nodes = std::iter::successors(proof, |&node| Some(self.nodes[node].0));
        nodes.take_while(|&node| node != 0).map(|node| self.nodes[node].1).collect()
    }

    /// Registers the command at `index` with the running dispatch call, and returns its initial status.
    pub(super) fn start_command(&mut self, index: usize) -> CommandStatus {
        self.running_commands.push(index);
        CommandStatus {
            is_proven_by_exit_status: false,
            is_awaited: !self.process.is_background && self.get_current_proof().is_some(),
            is_background: self.process.is_background,
            is_piped: self.process.is_piped,
            statement_index: self.statement_index,
            preceding_success: self.get_current_proof().filter(|&node| node != 0).map(|node| self.nodes[node].1),
            implied_success: None,
        }
    }

    /// Ends the running commands after the first `running_count`. Their success adds them to `proof`.
    pub(super) fn end_commands(&mut self, running_count: usize, mut proof: Proof, on_failure: Proof) {
        for index in self.running_commands.drain(running_count..) {
            if let Some(parent_node) = proof {
                proof = Some(self.nodes.len());
                self.nodes.push((parent_node, index));
            }
        }
        self.current = Status { on_success: proof, on_failure };
    }

    /// Restricts the current status to the case in which the pipeline after `operator` runs. Returns the other case.
    pub(super) fn apply_operator(&mut self, operator: Option<ListOperator>) -> Status {
        match operator {
            Some(ListOperator::And) => Status::from_failure(self.current.on_failure.take()),
            Some(ListOperator::Or) => Status::from_success(self.current.on_success.take()),
            None => Status::default(),
        }
    }

    /// Makes the current status independent of the last command.
    pub(super) fn hide_status(&mut self) {
        self.current = Status::from_either(self.get_current_proof());
    }

    /// Records that the process may exit with `status`.
    pub(super) fn record_exit(&mut self, status: Status) {
        self.process.exits = self.merge_statuses(self.process.exits, status);
    }

    /// Starts a child process, and returns the state to pass to [`Self::end_process`].
    pub(super) fn start_process(&mut self) -> ProcessState {
        let parent = self.process;
        (self.process.exits, self.process.returns) = Default::default();
        parent
    }

    /// Sets the current status to that of the child process, and restores the state of its `parent`.
    pub(super) fn end_process(&mut self, parent: ProcessState) {
        let early_exits = self.merge_statuses(self.process.exits, self.process.returns);
        self.current = self.merge_statuses(self.current, early_exits);
        self.process = parent;
    }

    /// Returns the status to which `words` refer, if they have exactly one reference such as `$?`.
    fn find_referenced_status(&self, words: &[ShellWord]) -> Option<Status> {
        let get_stage = |name: &str, array: &str, first_index: usize| {
            let index: usize = name.strip_prefix(array)?.strip_suffix(']')?.parse().ok()?;
            self.pipe_statuses.get(index.checked_sub(first_index)?).copied()
        };
        let mut statuses = words.iter().flatten().filter_map(|part| match part {
            WordPart::Variable { name, .. } if name == "?" => Some(self.current),
            WordPart::Variable { name, .. } => get_stage(name, "PIPESTATUS[", 0)
                .or_else(|| get_stage(name, "pipestatus[", 1))
                .or_else(|| self.status_variables.get(name).copied()),
            _ => None,
        });
        statuses.next().filter(|_| statuses.next().is_none())
    }

    /// Records the last line of `text`, which is printed when `proof` holds and may contain the `referenced` status.
    pub(super) fn record_marker(&mut self, text: &str, proof: Proof, referenced: Option<Status>) {
        let line = text.trim().lines().next_back().unwrap_or_default().trim();
        let (prefix, suffix, proof) = match (line.split_once(UNKNOWN_PLACEHOLDER), referenced) {
            (Some((prefix, suffix)), Some(status)) => (prefix, Some(suffix.into()), status.on_success),
            (None, _) if !line.is_empty() => (line, None, proof),
            _ => return,
        };
        if self.markers.len() <= MAX_MARKERS {
            self.markers.push((StatusMarker { prefix: prefix.into(), suffix, proven_commands: Vec::new() }, proof));
        }
    }
}

impl Interpreter<'_> {
    /// Stores the results of the analysis in the effects, once the whole call is simulated.
    pub(crate) fn record_proven_commands(&mut self) {
        if self.effects.exceeded_limit.is_some() {
            return;
        }
        self.status.end_process(ProcessState::default());
        for &(parent, index) in self.status.nodes.iter().skip(1).filter(|(parent, _)| *parent != 0) {
            self.effects.commands[index].status.implied_success = Some(self.status.nodes[parent].1);
        }
        for index in self.status.list_commands(self.status.current.on_success) {
            self.effects.commands[index].status.is_proven_by_exit_status = true;
        }
        if self.status.markers.len() <= MAX_MARKERS {
            for (marker, proof) in std::mem::take(&mut self.status.markers) {
                let proven_commands = self.status.list_commands(proof);
                self.effects.status_markers.push(StatusMarker { proven_commands, ..marker });
            }
        }
    }

    /// Calls `simulate` for each pipeline of `script`, with the status on which its operator depends.
    pub(super) fn track_script(
        &mut self,
        script: &[Vec<Statement>],
        mut simulate: impl FnMut(&mut Self, &[Statement]),
    ) {
        let get_control = |pipeline: &Vec<Statement>| pipeline.first().map(|first| first.control).unwrap_or_default();
        let branch_index = script.iter().position(|pipeline| get_control(pipeline).starts_branch);
        let mut failed_condition = None;
        for (index, pipeline) in script.iter().enumerate() {
            let control = get_control(pipeline);
            if control.starts_branch {
                failed_condition = Some(self.status.current.on_failure.take());
            }
            let skipped = self.status.apply_operator(control.operator);
            let next = script.get(index + 1).map(get_control).unwrap_or_default();
            let was_condition = self.status.process.is_condition;
            let is_condition =
                was_condition || control.is_negated || next.operator.is_some() || Some(index) < branch_index;
            self.status.process.is_condition = is_condition;
            simulate(self, pipeline);

            let status = &mut self.status;
            status.process.is_condition = was_condition;
            if pipeline.len() == 1 {
                status.pipe_statuses.clear();
                status.pipe_statuses.push(status.current);
            }
            // Other compound commands do not trigger `errexit` themselves.
            let is_command = pipeline.len() > 1
                || pipeline
                    .iter()
                    .all(|only| matches!(only.kind, StatementKind::Simple(_) | StatementKind::Subshell(_)));
            if control.is_negated {
                std::mem::swap(&mut status.current.on_success, &mut status.current.on_failure);
            } else if status.process.has_errexit && !is_condition && is_command {
                let failure = Status::from_failure(status.current.on_failure.take());
                status.record_exit(failure);
            }
            status.current = status.merge_statuses(status.current, skipped);
        }
        self.status.failed_condition = failed_condition;
    }

    /// Calls `simulate` for each stage of `pipeline`, and combines their statuses.
    pub(super) fn track_stages(&mut self, pipeline: &[Statement], mut simulate: impl FnMut(&mut Self, &Statement)) {
        let (entry, was_piped) = (self.status.get_current_proof(), self.status.process.is_piped);
        let mut statuses = Vec::new();
        let mut proof = entry;
        for statement in pipeline {
            self.status.current = Status::from_either(proof);
            simulate(self, statement);
            statuses.push(self.status.current);
            self.status.process.is_piped = true;
            if self.status.process.has_pipefail {
                proof = self.status.current.on_success;
            }
        }
        self.status.process.is_piped = was_piped;
        self.status.current.on_failure = entry;
        // With `pipefail`, the proof of a stage assumes that the earlier stages succeeded.
        if self.status.process.has_pipefail {
            statuses.truncate(1);
        }
        self.status.pipe_statuses = statuses;
    }

    /// Calls `simulate` for `statement`, and sets its status.
    pub(super) fn track_statement(
        &mut self,
        statement: &Statement,
        simulate: impl FnOnce(&mut Self) -> TextExpression,
    ) -> TextExpression {
        let (entry, outer) = (self.status.get_current_proof(), self.status.process);
        let is_loop = matches!(statement.kind, StatementKind::For(..) | StatementKind::While(_));
        for assignment in &statement.prefix_assignments {
            let StatementKind::Assignment(name, words) = assignment else { continue };
            match self.status.find_referenced_status(words) {
                Some(status) if statement.control.operator.is_none() => {
                    self.status.status_variables.insert(name.clone(), status);
                }
                _ => _ = self.status.status_variables.remove(name),
            }
        }
        self.status.process.is_condition |= matches!(statement.kind, StatementKind::While(_));
        self.status.process.is_background |= statement.control.is_background;
        if is_loop {
            self.status.process.loop_jumps = None;
        }
        let output = simulate(self);

        let status = &mut self.status;
        let is_literal = |part: &WordPart| matches!(part, WordPart::Unquoted(_) | WordPart::Quoted(_));
        status.current = match &statement.kind {
            _ if statement.control.is_background => Status::from_success(entry),
            // Any other list of values may be empty.
            StatementKind::For(_, words, _) if !words.is_empty() && words.iter().flatten().all(is_literal) => {
                status.merge_statuses(status.current, Status::from_either(status.process.loop_jumps))
            }
            StatementKind::Group(script) | StatementKind::Subshell(script) if !script.is_empty() => status.current,
            StatementKind::Simple(words) if !words.is_empty() => status.current,
            StatementKind::Branches(_) => status.current,
            _ => Status::from_either(entry),
        };
        (status.process.is_condition, status.process.is_background) = (outer.is_condition, outer.is_background);
        if is_loop {
            status.process.loop_jumps = outer.loop_jumps;
        }
        output
    }

    /// Calls `simulate` for each branch of an `if` or a `case`, and combines their statuses.
    pub(super) fn track_branches<T>(&mut self, branches: &[T], mut simulate: impl FnMut(&mut Self, &T)) {
        let mut entry = self.status.get_current_proof();
        let mut combined = Status::default();
        let (mut has_condition, mut has_else) = (false, false);
        for branch in branches {
            self.status.current = Status::from_either(entry);
            simulate(self, branch);
            combined = self.status.merge_statuses(combined, self.status.current);
            match self.status.failed_condition {
                Some(proof) => (entry, has_condition) = (proof, true),
                None => has_else = has_condition,
            }
        }
        let no_branch = Status::from_success(if has_else { None } else { entry });
        self.status.current = self.status.merge_statuses(combined, no_branch);
    }

    /// Calls `expand` and `simulate` for the simple command `source_words`, and sets its status.
    pub(super) fn track_simple_statement(
        &mut self,
        source_words: &[ShellWord],
        expand: impl FnOnce(&mut Self) -> Vec<String>,
        simulate: impl FnOnce(&mut Self, &[String]) -> TextExpression,
    ) -> TextExpression {
        let (before, entry) = (self.status.current, self.status.get_current_proof());
        let referenced = self.status.find_referenced_status(source_words);
        let words = expand(self);
        let name = words.first().map_or("", String::as_str);
        let is_function = self.functions.contains_key(name);
        let outer_returns = std::mem::take(&mut self.status.process.returns);
        let outer_index = std::mem::replace(&mut self.status.statement_index, self.effects.commands.len());
        self.status.current = Status::from_either(entry);
        let output = simulate(self, &words);
        self.status.statement_index = outer_index;
        if !is_function && matches!(name, "echo" | "printf") && entry.is_some() {
            let text = self.evaluate_text(&output);
            self.status.record_marker(&text, entry, referenced);
        }

        let status = &mut self.status;
        let returns = std::mem::replace(&mut status.process.returns, outer_returns);
        status.current = status.merge_statuses(status.current, returns);
        let get_operand_status = || match words.get(1).map(|operand| operand.parse::<u8>()) {
            _ if entry.is_none() => Status::default(),
            None => before,
            Some(Ok(0)) => Status::from_success(entry),
            Some(Ok(_)) => Status::from_failure(entry),
            Some(Err(_)) => referenced.unwrap_or(Status::from_either(entry)),
        };
        match name {
            _ if is_function => {}
            "true" | ":" | "echo" => status.current.on_failure = None,
            "false" => status.current.on_success = None,
            "set" => status.process.apply_options(&words[1..]),
            "exit" | "exec" if name == "exit" || words.len() > 1 => {
                let own_status = std::mem::take(&mut status.current);
                let exit_status = if name == "exit" { get_operand_status() } else { own_status };
                status.record_exit(exit_status);
            }
            "return" => {
                status.process.returns = status.merge_statuses(outer_returns, get_operand_status());
                status.current = Status::default();
            }
            "break" | "continue" => {
                status.process.loop_jumps = status.intersect_proofs(status.process.loop_jumps, entry)
            }
            // The handler can replace the exit status.
            "trap" if words.get(1).is_some_and(|handler| handler.contains("exit 0")) => {
                status.record_exit(Status::from_success(entry));
            }
            _ => {}
        }
        output
    }

    /// Calls `dispatch` for `program`. Its success proves its own, and what the commands that it wraps have proven.
    pub(super) fn track_command(
        &mut self,
        program: &str,
        arguments: &[String],
        dispatch: impl FnOnce(&mut Self) -> TextExpression,
    ) -> TextExpression {
        let (entry, running_count) = (self.status.get_current_proof(), self.status.running_commands.len());
        let mut parent = None;
        if !contains_word(program, CURRENT_SHELL_BUILTINS) {
            parent = Some(self.status.start_process());
            let process = &mut self.status.process;
            (process.has_errexit, process.has_pipefail, process.is_condition) = (false, false, false);
            if program.ends_with("sh") {
                process.apply_options(arguments);
            }
        }
        self.status.current = Status::from_either(entry);
        let output = dispatch(self);

        let status = &mut self.status;
        if let Some(parent) = parent {
            status.end_process(parent);
        }
        let proof =
            if contains_word(program, STATUS_HIDING_PROGRAMS) { entry } else { status.current.on_success.or(entry) };
        status.end_commands(running_count, proof, entry);
        output
    }
}
