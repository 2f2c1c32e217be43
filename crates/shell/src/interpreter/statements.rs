//! Simulates pipelines, redirects, assignments and control flow.

use super::dispatch::may_write_files;
use super::{Interpreter, MAX_LOOP_ITERATIONS, StandardInput, create_empty_output};
use crate::command::contains_word;
use crate::content_reads;
use crate::effects::{ContentRead, FileOperation};
use crate::limits::MAX_DEPTH;
use crate::parser::ast::{ListOperator, Loop, Redirect, Script, ShellWord, Statement, StatementKind, WordPart};
use crate::placeholder::UNKNOWN_PLACEHOLDER;
use crate::text_expression::TextExpression;

impl Interpreter<'_> {
    /// Simulates each pipeline of `script` in order.
    pub(super) fn interpret_script(&mut self, script: &Script, input: &mut StandardInput) -> TextExpression {
        let mut outputs = Vec::new();
        // The state before a `cd` that fails. The rest of its list is simulated as if it had succeeded.
        let mut state_before_failure = None;
        self.track_script(script, |shell, pipeline| {
            if pipeline.first().is_some_and(|statement| statement.control.operator.is_none())
                && let Some(state) = state_before_failure.take()
            {
                shell.directory_state = state;
            }
            let is_cd = matches!(pipeline, [statement] if contains_word(get_literal_name(statement), "cd pushd"));
            let initial_state = is_cd.then(|| shell.directory_state.clone());
            let (first_operation, first_command) = (shell.effects.operations.len(), shell.effects.commands.len());
            outputs.push(shell.interpret_pipeline(pipeline, input));
            shell.effects.attribute_operations(first_operation, first_command);
            let is_fallback =
                pipeline.first().is_some_and(|statement| statement.control.operator == Some(ListOperator::Or));
            if let Some(state) = initial_state
                && shell.is_working_directory_missing()
                && shell.file_system.is_directory(&state.current_directory)
            {
                state_before_failure.get_or_insert(state);
            } else if is_fallback && !contains_word(get_literal_name(&pipeline[0]), "true : echo") {
                // The line handles the failure, as in `cd a || exit`.
                state_before_failure = None;
            }
        });
        TextExpression::Concatenation(outputs)
    }

    /// Returns whether an unguarded `cd` named a directory that does not exist, and that no earlier command can create.
    fn is_working_directory_missing(&self) -> bool {
        let directory = &*self.directory_state.current_directory;
        let may_create_directory = |operation: &FileOperation| {
            operation.get_changed_paths().any(|path| directory.starts_with(path) || path.starts_with(directory))
        };
        !self.is_cd_guarded
            && !self.effects.has_unknown_writes
            && !self.directory_state.is_directory_unknown
            && !directory.to_string_lossy().contains(UNKNOWN_PLACEHOLDER)
            && !self.is_directory(directory)
            && !self.effects.operations.iter().any(may_create_directory)
    }

    fn interpret_pipeline(&mut self, pipeline: &[Statement], input: &mut StandardInput) -> TextExpression {
        if let [statement] = pipeline {
            // In `cd a || cd b`, only one of the two commands takes effect.
            if self.is_fallback_cd(statement) {
                let state = &self.directory_state;
                if self.is_directory(&state.current_directory) && !state.is_directory_unknown {
                    return create_empty_output();
                }
                self.undo_directory_change();
            }
            return self.run_with_depth_limit(|shell| shell.interpret_statement(statement, input));
        }
        let mut pipe = input.take();
        self.track_stages(pipeline, |shell, statement| {
            let output = shell.run_in_subshell(|shell| {
                shell.run_with_depth_limit(|shell| shell.interpret_statement(statement, &mut pipe))
            });
            pipe = Some(if output.get_depth() < MAX_DEPTH { output } else { TextExpression::create_unknown() });
        });
        pipe.unwrap_or_else(TextExpression::create_unknown)
    }

    /// Returns whether `statement` is the second command of `cd a || cd b`.
    fn is_fallback_cd(&self, statement: &Statement) -> bool {
        statement.control.operator == Some(ListOperator::Or)
            && get_literal_name(statement) == "cd"
            && self.effects.commands.last().is_some_and(|command| command.program == "cd")
    }

    /// Reverts the last command, which must be a `cd`.
    fn undo_directory_change(&mut self) {
        let state = &mut self.directory_state;
        if let Some(previous_directory) = &state.previous_directory {
            state.current_directory = previous_directory.clone();
        }
        state.is_directory_unknown = self.effects.commands.last().is_some_and(|command| command.is_directory_unknown);
    }

    fn interpret_statement(&mut self, statement: &Statement, input: &mut StandardInput) -> TextExpression {
        let mut redirected_input = None;
        let mut targets = Vec::new();
        for redirect in &statement.redirects {
            match redirect {
                Redirect::InlineInput(word) => redirected_input = Some(self.expand_to_string(word).as_str().into()),
                Redirect::Read(word) => {
                    let path = self.expand_to_fields(word).pop().unwrap_or_default();
                    let text = self.record_read(&path);
                    if let TextExpression::File(file) = &text
                        && content_reads::may_print_input(get_literal_name(statement))
                    {
                        self.effects.direct_reads.push(ContentRead::File(file.clone()));
                    }
                    redirected_input = Some(text);
                }
                Redirect::Write { file, appends, is_stdout } => {
                    for path in self.expand_to_fields(file) {
                        targets.push((self.resolve_write_target(&path), *appends, *is_stdout));
                    }
                }
            }
        }
        let input = if redirected_input.is_some() { &mut redirected_input } else { input };
        let mut output = Some(self.track_statement(statement, |shell| match &statement.kind {
            StatementKind::Simple(words) => shell.interpret_simple_statement(statement, words, input),
            kind => shell.interpret_statement_kind(kind, input),
        }));
        // The last redirect of stdout receives the output.
        for (file, appends, is_stdout) in targets.into_iter().rev() {
            let text = if is_stdout { output.take() } else { None };
            if let Some(file) = file {
                self.record_write(file, text.unwrap_or_else(TextExpression::create_unknown), appends);
            }
        }
        output.unwrap_or_else(create_empty_output)
    }

    /// Simulates the simple `statement`, whose `words` are expanded before its assignments take effect.
    fn interpret_simple_statement(
        &mut self,
        statement: &Statement,
        words: &[ShellWord],
        input: &mut StandardInput,
    ) -> TextExpression {
        if !words.is_empty() {
            return self.track_simple_statement(
                words,
                // `gh pr create --body "$(cat FILE)"` takes its message from the file.
                |shell| {
                    shell.expand_file_list(
                        words,
                        may_change_listed_files(statement) || get_literal_name(statement) == "gh",
                    )
                },
                |shell, words| {
                    shell.run_with_assignments(&statement.prefix_assignments, |shell| {
                        shell.interpret_command(words, input)
                    })
                },
            );
        }
        for assignment in &statement.prefix_assignments {
            self.interpret_statement_kind(assignment, &mut None);
        }
        // `$(< file)` prints the file.
        if statement.prefix_assignments.is_empty()
            && let Some(text) = input.take()
        {
            return text;
        }
        create_empty_output()
    }

    /// Simulates a statement without its redirects and prefix assignments.
    pub(super) fn interpret_statement_kind(
        &mut self,
        kind: &StatementKind,
        input: &mut StandardInput,
    ) -> TextExpression {
        match kind {
            StatementKind::Simple(words) => {
                let words = self.expand_words(words);
                self.interpret_command(&words, input)
            }
            StatementKind::Declaration(keyword, assignments, words) => {
                self.interpret_script(assignments, &mut None);
                let words = self.expand_words(words);
                self.simulate_declaration(keyword, &words)
            }
            StatementKind::Assignment(name, words) => {
                let values = match &words[..] {
                    [word] => vec![self.expand_to_string(word)],
                    words => self.expand_words(words),
                };
                self.set_variable(name, values);
                create_empty_output()
            }
            StatementKind::Group(script) => self.interpret_script(script, input),
            StatementKind::Subshell(script) => self.run_in_subshell(|shell| shell.interpret_script(script, input)),
            StatementKind::Branches(branches) => self.interpret_branches(branches, input),
            StatementKind::For(name, words, Loop { body, has_filter_condition }) => {
                let mut values = self.expand_file_list(words, body.iter().flatten().any(may_change_listed_files));
                if *has_filter_condition {
                    values = self.approximate_filtered_values(values);
                }
                self.run_loop(values, |shell, value| {
                    shell.set_variable(name, vec![value]);
                    shell.interpret_script(body, &mut None)
                })
            }
            StatementKind::While(Loop { body, has_filter_condition }) => {
                let text = match input.take() {
                    Some(text) if body.iter().flatten().any(may_change_listed_files) => {
                        self.evaluate_text_from_files(&text)
                    }
                    Some(text) => self.evaluate_text(&text),
                    None => String::new(),
                };
                let mut lines = text.lines().map(String::from).collect();
                if *has_filter_condition {
                    lines = self.approximate_filtered_values(lines);
                }
                self.run_loop(lines, |shell, line| shell.interpret_script(body, &mut Some(line.as_str().into())))
            }
            StatementKind::Function(name, body) => {
                self.functions.insert(name.clone(), body.clone());
                create_empty_output()
            }
        }
    }

    fn expand_words(&mut self, words: &[ShellWord]) -> Vec<String> {
        words.iter().flat_map(|word| self.expand_to_fields(word)).collect()
    }

    /// Expands `words`. If `reads_files`, a substitution such as `$(cat list)` expands to the content of its file.
    fn expand_file_list(&mut self, words: &[ShellWord], reads_files: bool) -> Vec<String> {
        let outer_value = std::mem::replace(&mut self.reads_substituted_files, reads_files);
        let fields = self.expand_words(words);
        self.reads_substituted_files = outer_value;
        fields
    }

    /// Simulates each branch from the same working directory, then continues in the first directory that differs.
    fn interpret_branches(&mut self, branches: &[Script], input: &mut StandardInput) -> TextExpression {
        let initial_state = self.directory_state.clone();
        let mut changed_state = None;
        let was_cd_guarded = std::mem::replace(&mut self.is_cd_guarded, true);
        let mut outputs = Vec::new();
        self.track_branches(branches, |shell, branch| {
            outputs.push(shell.interpret_script(branch, input));
            changed_state = changed_state.take().or(shell.restore_directory_state(&initial_state));
        });
        self.is_cd_guarded = was_cd_guarded;
        self.directory_state = changed_state.unwrap_or(initial_state);
        TextExpression::Concatenation(outputs)
    }

    /// Replaces `values` with one unknown name in their common directory, if they are several existing paths.
    ///
    /// A loop with a filter condition acts on an unknown subset of its files, so only that directory is known.
    pub(super) fn approximate_filtered_values(&self, values: Vec<String>) -> Vec<String> {
        let is_existing_path =
            |value: &String| self.to_absolute_path(value).is_some_and(|path| self.file_system.path_exists(&path));
        if values.len() < 2 || !values.iter().take(MAX_LOOP_ITERATIONS).all(is_existing_path) {
            return values;
        }
        let mut directories = values[0].match_indices('/').map(|(offset, _)| &values[0][..=offset]);
        let common_directory = directories.rfind(|directory| values.iter().all(|path| path.starts_with(directory)));
        vec![format!("{}{UNKNOWN_PLACEHOLDER}", common_directory.unwrap_or_default())]
    }
}

/// Returns the command name of `statement`, or an empty string unless it is a simple command with a literal name.
fn get_literal_name(statement: &Statement) -> &str {
    match &statement.kind {
        StatementKind::Simple(words) if let Some([WordPart::Unquoted(name)]) = words.first().map(Vec::as_slice) => name,
        _ => "",
    }
}

/// Returns whether `statement` may change the files that its arguments name.
fn may_change_listed_files(statement: &Statement) -> bool {
    may_write_files(&[get_literal_name(statement).into()])
}
