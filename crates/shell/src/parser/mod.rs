//! Parses a command with tree-sitter-bash, and converts the result to an [`ast`] with the shell's grouping.
//!
//! The grammar attaches a redirect, and any words after it, to the whole preceding list, and sometimes joins two lines.
//! This module therefore flattens lists, and regroups words by the text that separates them.

pub(crate) mod ast;
mod heredocs;
pub(crate) mod powershell;

use std::ops::Range;
use std::rc::Rc;

use pathrule_shared::Deadline;
use tree_sitter::{Node, Tree};

use self::ast::{
    ControlFlow, ExpansionModifier, ListOperator, Loop, Redirect, Script, ShellWord, Statement, StatementKind, WordPart,
};
use self::heredocs::Heredoc;
use crate::limits::{DEPTH_LIMIT_MESSAGE, MAX_DEPTH, SYNTAX_SIZE_LIMIT_MESSAGE, TIMEOUT_MESSAGE};
use crate::syntax_tree::ParseLimitError;
use crate::{escapes, syntax_tree};

/// The error describes the limit that the command exceeds.
type ParseResult<T> = Result<T, &'static str>;

/// Parses `command`, which is nested `depth` levels deep in another command.
///
/// Fails only if `command` exceeds a limit. After a syntax error, the result contains the parts that could be parsed.
pub(crate) fn parse_script(command: &str, depth: usize, deadline: Deadline) -> ParseResult<Script> {
    let (code, heredocs, quoted_ranges) = heredocs::extract_heredocs(command);
    let tree = parse_bash_tree(&code, &quoted_ranges, deadline)?;
    ScriptParser { code: &code, heredocs: &heredocs, deadline }.parse_statements(get_children(tree.root_node()), depth)
}

/// Runs tree-sitter on a copy of `code` in which a dot replaces each byte that the grammar mishandles.
///
/// Its scanner reads out of bounds at `{` followed by a non-ASCII character. In a `case`, it ends a pattern at a space,
/// even within one of the `quoted_ranges`.
fn parse_bash_tree(code: &str, quoted_ranges: &[Range<usize>], deadline: Deadline) -> ParseResult<Tree> {
    let mut masked: Vec<u8> = code.bytes().map(|byte| if byte.is_ascii() { byte } else { b'.' }).collect();
    for range in quoted_ranges {
        for byte in &mut masked[range.clone()] {
            if *byte == b' ' {
                *byte = b'.';
            }
        }
    }
    syntax_tree::parse_within_limits(&masked, &tree_sitter_bash::LANGUAGE.into(), deadline)
        .map_err(describe_parse_limit)
}

fn describe_parse_limit(error: ParseLimitError) -> &'static str {
    match error {
        ParseLimitError::Timeout => TIMEOUT_MESSAGE,
        ParseLimitError::TooLarge => SYNTAX_SIZE_LIMIT_MESSAGE,
    }
}

fn get_children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

fn is_word_kind(kind: &str) -> bool {
    matches!(kind, "word" | "number" | "concatenation" | "command_name" | "brace_expression" | "regex" | "==" | "=~")
        || matches!(kind, "variable_name" | "extglob_pattern" | "test_operator" | "$" | "string")
        || ["_string", "expansion", "_substitution"].iter().any(|suffix| kind.ends_with(suffix))
}

/// Assembles a [`Script`] from a flat sequence of nodes.
#[derive(Default)]
struct ScriptBuilder {
    script: Script,
    /// Whether the next statement continues the last pipeline.
    is_piped: bool,
    /// The operators and keywords before the next statement.
    next_control: ControlFlow,
    /// The assignments that the next statement receives as its prefix.
    pending_assignments: Vec<StatementKind>,
    /// The end offset of the last of `pending_assignments`.
    pending_assignments_end: usize,
    /// The index in `script` of the first pipeline of the current `&&` or `||` list.
    list_start_index: usize,
    /// The end offset of the last statement, while words and redirects can still be added to it.
    open_statement_end: Option<usize>,
    /// Whether the last statement ends with a word, which an adjacent node would continue.
    ends_in_word: bool,
}

impl ScriptBuilder {
    fn push_statement(&mut self, kind: StatementKind) {
        let control = std::mem::take(&mut self.next_control);
        if control.operator.is_none() && !self.is_piped {
            self.list_start_index = self.script.len();
        }
        let prefix_assignments = std::mem::take(&mut self.pending_assignments);
        let statement = Statement { kind, redirects: Vec::new(), control, prefix_assignments };
        match self.script.last_mut() {
            Some(pipeline) if self.is_piped => pipeline.push(statement),
            _ => self.script.push(vec![statement]),
        }
        self.is_piped = false;
    }

    /// Ends the pending assignments as a statement without a command.
    fn flush_assignments(&mut self) {
        if !self.pending_assignments.is_empty() {
            self.push_statement(StatementKind::Simple(Vec::new()));
        }
    }

    fn get_last_statement(&mut self) -> Option<&mut Statement> {
        self.script.last_mut()?.last_mut()
    }
}

/// Converts tree-sitter nodes to [`ast`] types. Each `depth` parameter is the current nesting depth.
struct ScriptParser<'a> {
    code: &'a str,
    heredocs: &'a [Heredoc],
    deadline: Deadline,
}

impl ScriptParser<'_> {
    fn get_node_text(&self, node: Node) -> &str {
        self.code.get(node.byte_range()).unwrap_or_default()
    }

    fn get_field_text(&self, node: Node, name: &str) -> String {
        node.child_by_field_name(name).map_or("", |child| self.get_node_text(child)).into()
    }

    fn parse_statements(&self, mut stack: Vec<Node>, depth: usize) -> ParseResult<Script> {
        if depth > MAX_DEPTH {
            return Err(DEPTH_LIMIT_MESSAGE);
        }
        let mut builder = ScriptBuilder::default();
        stack.reverse();
        while let Some(node) = stack.pop() {
            if !builder.pending_assignments.is_empty() && !self.continues_assignments(&builder, node) {
                builder.flush_assignments();
            }
            match node.kind() {
                "list"
                | "pipeline"
                | "redirected_statement"
                | "negated_command"
                | "command"
                | "ERROR"
                | "do_group"
                | "variable_assignments"
                | "elif_clause"
                | "else_clause" => {
                    stack.extend(get_children(node).into_iter().rev());
                }
                "|" | "|&" => (builder.is_piped, builder.open_statement_end) = (true, None),
                "&&" => (builder.next_control.operator, builder.open_statement_end) = (Some(ListOperator::And), None),
                "||" => (builder.next_control.operator, builder.open_statement_end) = (Some(ListOperator::Or), None),
                "!" => (builder.next_control.is_negated, builder.open_statement_end) = (true, None),
                "then" => (builder.next_control.starts_branch, builder.open_statement_end) = (true, None),
                "comment" => builder.open_statement_end = None,
                // A background list runs in a subshell.
                "&" if builder.open_statement_end.take().is_some() => {
                    let mut list = builder.script.split_off(builder.list_start_index);
                    for statement in list.iter_mut().flatten() {
                        builder.next_control.starts_branch |= std::mem::take(&mut statement.control.starts_branch);
                    }
                    builder.next_control.is_background = true;
                    builder.push_statement(StatementKind::Subshell(list));
                }
                "file_redirect" | "herestring_redirect" => {
                    stack.extend(self.parse_redirect(node, &mut builder, depth)?.into_iter().rev());
                }
                kind if is_word_kind(kind) => self.add_word(node, &mut builder, depth)?,
                _ if !node.is_named() => builder.open_statement_end = None,
                "variable_assignment" => {
                    builder.pending_assignments.push(self.parse_compound_statement(node, depth + 1)?);
                    (builder.pending_assignments_end, builder.open_statement_end) = (node.end_byte(), None);
                }
                _ => {
                    builder.push_statement(self.parse_compound_statement(node, depth + 1)?);
                    (builder.open_statement_end, builder.ends_in_word) = (Some(node.end_byte()), false);
                }
            }
        }
        builder.flush_assignments();
        Ok(builder.script)
    }

    /// Returns whether `node` belongs to the same simple command as the pending assignments of `builder`.
    fn continues_assignments(&self, builder: &ScriptBuilder, node: Node) -> bool {
        let separator = self.code.get(builder.pending_assignments_end..node.start_byte()).unwrap_or_default();
        matches!(node.kind(), "variable_assignment" | "command_name" | "file_redirect" | "herestring_redirect")
            && !separator.contains('\n')
    }

    /// Parses `export`, `declare`, `local`, `readonly`, `typeset` or `unset` with its arguments.
    fn parse_declaration(&self, node: Node, depth: usize) -> ParseResult<StatementKind> {
        let children = get_children(node);
        let (mut statements, mut words) = (Vec::new(), Vec::new());
        for &child in children.iter().skip(1) {
            if is_word_kind(child.kind()) {
                words.push(self.parse_word(child, false, depth)?);
                continue;
            }
            if child.kind() == "variable_assignment" {
                words.push(vec![WordPart::Quoted(self.get_field_text(child, "name"))]);
            }
            statements.push(child);
        }
        let keyword = children.first().map_or("", |keyword| self.get_node_text(*keyword));
        Ok(StatementKind::Declaration(keyword.into(), self.parse_statements(statements, depth)?, words))
    }

    /// Parses the commands of the substitution `node`. Within backticks, an escaped backtick starts a nested one.
    fn parse_substitution_body(&self, node: Node, depth: usize) -> ParseResult<Script> {
        let text = self.get_node_text(node).trim_start();
        match text.strip_prefix('`') {
            Some(body) if body.contains("\\`") => {
                let body = body.strip_suffix('`').unwrap_or(body);
                parse_script(&escapes::remove_escapes(body, |c| "$`\\".contains(c)), depth + 1, self.deadline)
            }
            _ => self.parse_statements(get_children(node), depth + 1),
        }
    }

    /// Returns the text between the open statement and `node`, if both are on the same line.
    fn get_separator_text(&self, builder: &ScriptBuilder, node: Node) -> Option<&str> {
        self.code.get(builder.open_statement_end?..node.start_byte()).filter(|separator| !separator.contains('\n'))
    }

    fn add_word(&self, node: Node, builder: &mut ScriptBuilder, depth: usize) -> ParseResult<()> {
        let word = self.parse_word(node, false, depth)?;
        let (separator, ends_in_word) = (self.get_separator_text(builder, node), builder.ends_in_word);
        match (separator, builder.get_last_statement().map(|statement| &mut statement.kind)) {
            (Some(separator), Some(StatementKind::Simple(words))) => match words.last_mut() {
                Some(last) if separator.is_empty() && ends_in_word => last.extend(word),
                _ => words.push(word),
            },
            _ => builder.push_statement(StatementKind::Simple(vec![word])),
        }
        (builder.open_statement_end, builder.ends_in_word) = (Some(node.end_byte()), true);
        Ok(())
    }

    /// Adds the redirect `node` to `builder`. Returns the nodes after its target, which are the command's arguments.
    fn parse_redirect<'t>(
        &self,
        node: Node<'t>,
        builder: &mut ScriptBuilder,
        depth: usize,
    ) -> ParseResult<Vec<Node<'t>>> {
        let mut parts = get_children(node).into_iter().peekable();
        let descriptor = parts.next_if(|part| part.kind() == "file_descriptor").map(|part| self.get_node_text(part));
        let operator = parts.next().map_or("", |part| part.kind());
        if self.get_separator_text(builder, node).is_none() {
            builder.push_statement(StatementKind::Simple(Vec::new()));
        }
        (builder.open_statement_end, builder.ends_in_word) = (Some(node.end_byte()), false);
        // `>&-` and `<&-` close a file descriptor and have no target.
        if operator.ends_with('-') {
            return Ok(Vec::new());
        }
        let Some(target) = parts.next() else { return Ok(Vec::new()) };
        let (mut word, mut end) = (self.parse_word(target, false, depth)?, target.end_byte());
        while let Some(adjacent) = parts.next_if(|part| part.start_byte() == end) {
            word.extend(self.parse_word(adjacent, false, depth)?);
            end = adjacent.end_byte();
        }
        builder.open_statement_end = Some(end);
        let is_stdout = matches!(descriptor, None | Some("1"));
        let redirect = match (operator, self.get_node_text(target).strip_prefix(heredocs::HEREDOC_MARKER)) {
            ("<", Some(index)) => Some(Redirect::InlineInput(self.parse_heredoc(index, depth)?)),
            ("<", None) => Some(Redirect::Read(word)),
            ("<<<", _) => {
                word.push(WordPart::Quoted("\n".into()));
                Some(Redirect::InlineInput(word))
            }
            (">&", _) if is_stdout && self.get_node_text(target) == "2" => {
                Some(Redirect::Write { file: vec![WordPart::Quoted("/dev/stderr".into())], appends: false, is_stdout })
            }
            ("<&" | ">&", _) if operator == "<&" || target.kind() == "number" => None,
            _ => Some(Redirect::Write { file: word, appends: operator.ends_with(">>"), is_stdout }),
        };
        if let Some(statement) = builder.get_last_statement() {
            statement.redirects.extend(redirect);
        }
        Ok(parts.collect())
    }

    /// Parses the body of the here-document whose decimal index is `index`.
    fn parse_heredoc(&self, index: &str, depth: usize) -> ParseResult<ShellWord> {
        let Some(heredoc) = index.parse().ok().and_then(|index: usize| self.heredocs.get(index)) else {
            return Ok(Vec::new());
        };
        if heredoc.is_expanded && heredoc.body.contains(['$', '`', '\\']) {
            let code = heredocs::to_double_quoted(&heredoc.body);
            let tree = parse_bash_tree(&code, &[], self.deadline)?;
            let mut first_descendants = std::iter::successors(Some(tree.root_node()), |node| node.child(0));
            if let Some(string) =
                first_descendants.find(|node| node.kind() == "string" && node.end_byte() == code.len())
            {
                return ScriptParser { code: &code, heredocs: &[], deadline: self.deadline }.parse_word(
                    string,
                    true,
                    depth + 1,
                );
            }
        }
        Ok(vec![WordPart::Quoted(heredoc.body.clone())])
    }

    fn parse_compound_statement(&self, node: Node, depth: usize) -> ParseResult<StatementKind> {
        let parse_body = || self.parse_statements(node.child_by_field_name("body").into_iter().collect(), depth);
        let parse_words = |nodes: Vec<Node>| {
            nodes.into_iter().map(|word| self.parse_word(word, false, depth)).collect::<ParseResult<_>>()
        };
        let get_values = || node.children_by_field_name("value", &mut node.walk()).collect::<Vec<_>>();
        Ok(match node.kind() {
            "subshell" => StatementKind::Subshell(self.parse_statements(get_children(node), depth)?),
            "compound_statement" if self.get_node_text(node).starts_with('{') => {
                StatementKind::Group(self.parse_statements(get_children(node), depth)?)
            }
            "declaration_command" | "unset_command" => self.parse_declaration(node, depth)?,
            "while_statement" => StatementKind::While(Loop {
                body: self.parse_statements(get_children(node), depth)?,
                has_filter_condition: self.has_filter_condition(node),
            }),
            "c_style_for_statement" => StatementKind::Group(parse_body()?),
            "for_statement" => StatementKind::For(
                self.get_field_text(node, "variable"),
                parse_words(get_values())?,
                Loop { body: parse_body()?, has_filter_condition: self.has_filter_condition(node) },
            ),
            "function_definition" => StatementKind::Function(self.get_field_text(node, "name"), Rc::new(parse_body()?)),
            "variable_assignment" => {
                let values = match get_values()[..] {
                    [array] if array.kind() == "array" => array.named_children(&mut array.walk()).collect(),
                    ref single => single.to_vec(),
                };
                let is_array = node.child_by_field_name("value").is_some_and(|value| value.kind() == "array");
                let (name, mut words): (_, Vec<ShellWord>) = (self.get_field_text(node, "name"), parse_words(values)?);
                if node.child(1).is_some_and(|operator| operator.kind() == "+=") {
                    let old_value =
                        WordPart::Variable { name: name.clone(), modifier: ExpansionModifier::None, is_quoted: true };
                    match words.first_mut() {
                        Some(first) if !is_array => first.insert(0, old_value),
                        _ => words.insert(0, vec![old_value]),
                    }
                }
                StatementKind::Assignment(name, words)
            }
            "if_statement" => {
                let (clauses, first_branch): (Vec<_>, Vec<_>) =
                    get_children(node).into_iter().partition(|child| child.kind().ends_with("_clause"));
                let branches = std::iter::once(first_branch).chain(clauses.into_iter().map(get_children));
                StatementKind::Branches(
                    branches.map(|branch| self.parse_statements(branch, depth)).collect::<ParseResult<_>>()?,
                )
            }
            "case_statement" => {
                let branches = get_children(node).into_iter().map(|child| match child.kind() {
                    "case_item" => self.parse_statements(
                        get_children(child).into_iter().skip_while(|part| part.kind() != ")").collect(),
                        depth,
                    ),
                    _ => self.parse_substitutions(child, depth),
                });
                StatementKind::Branches(branches.collect::<ParseResult<_>>()?)
            }
            _ => StatementKind::Subshell(self.parse_substitutions(node, depth)?),
        })
    }

    /// Computes [`Loop::has_filter_condition`] for the loop `node`.
    fn has_filter_condition(&self, node: Node) -> bool {
        let mut stack = vec![node];
        while let Some(node) = stack.pop() {
            let text = self.get_node_text(node);
            let is_filter = match node.kind() {
                "case_statement" => true,
                "test_command" => text.contains('='),
                "if_statement" => {
                    node.child(1).is_some_and(|condition| !self.get_node_text(condition).starts_with('['))
                }
                "command" => text.starts_with("grep -q") || text.starts_with("rg -q"),
                _ => false,
            };
            if is_filter {
                return true;
            }
            stack.extend(get_children(node));
        }
        false
    }

    /// Parses the command and process substitutions within `node`, such as a test or an arithmetic expression.
    fn parse_substitutions(&self, node: Node, depth: usize) -> ParseResult<Script> {
        let (mut script, mut stack) = (Vec::new(), vec![node]);
        while let Some(node) = stack.pop() {
            if node.kind().ends_with("_substitution") {
                script.extend(self.parse_substitution_body(node, depth)?);
            } else {
                stack.extend(get_children(node).into_iter().rev());
            }
        }
        // The status of `node` does not depend on that of a substitution, so an empty statement ends the script.
        if !script.is_empty() {
            let mut builder = ScriptBuilder { script, ..ScriptBuilder::default() };
            builder.push_statement(StatementKind::Subshell(Vec::new()));
            return Ok(builder.script);
        }
        Ok(script)
    }

    fn parse_word(&self, node: Node, is_quoted: bool, depth: usize) -> ParseResult<ShellWord> {
        if depth > MAX_DEPTH {
            return Err(DEPTH_LIMIT_MESSAGE);
        }
        let text = self.get_node_text(node);
        let strip_quotes = |opening_quote: &str| {
            text.strip_prefix(opening_quote).map_or(text, |rest| rest.strip_suffix('\'').unwrap_or(rest))
        };
        let part = match node.kind() {
            "string" => return self.parse_double_quoted_string(node, depth),
            "command_name" | "concatenation" | "translated_string" => {
                let parts = get_children(node).into_iter().skip(usize::from(node.kind() == "translated_string"));
                let words =
                    parts.map(|part| self.parse_word(part, is_quoted, depth + 1)).collect::<ParseResult<Vec<_>>>()?;
                return Ok(words.into_iter().flatten().collect());
            }
            "raw_string" => WordPart::Quoted(strip_quotes("'").into()),
            "ansi_c_string" => WordPart::Quoted(escapes::decode_escapes(strip_quotes("$'"))),
            "command_substitution" => {
                WordPart::CommandSubstitution { script: self.parse_substitution_body(node, depth)?, is_quoted }
            }
            "process_substitution" => {
                WordPart::ProcessSubstitution(self.parse_statements(get_children(node), depth + 1)?)
            }
            "simple_expansion" | "expansion" => self.parse_parameter_expansion(node, is_quoted, depth)?,
            "arithmetic_expansion" => WordPart::Unknown(self.parse_substitutions(node, depth)?),
            _ => WordPart::Unquoted(text.into()),
        };
        Ok(vec![part])
    }

    fn parse_parameter_expansion(&self, node: Node, is_quoted: bool, depth: usize) -> ParseResult<WordPart> {
        let text = self.get_node_text(node);
        let parts = get_children(node);
        let name = parts.get(1).map_or("", |name| self.get_node_text(*name)).trim_end_matches("[@]").into();
        let operator = if parts.len() > 3 { Some(parts[2].kind()) } else { None };
        let modifier = match (operator, &parts[..]) {
            (None, _) => ExpansionModifier::None,
            (Some(":-" | "-" | ":=" | "="), [_, _, _, default_value, _]) => {
                ExpansionModifier::DefaultValue(self.parse_word(*default_value, is_quoted, depth + 1)?)
            }
            _ if text.trim_start().get(2..).is_none_or(|content| content.contains(['$', '`', '"', '\''])) => {
                return Ok(WordPart::Unknown(self.parse_substitutions(node, depth)?));
            }
            (Some(":?" | "?"), _) => ExpansionModifier::None,
            (Some("%" | "%%" | "#" | "##"), [_, _, operator, .., closing_brace]) => {
                match self.code.get(operator.start_byte()..closing_brace.start_byte()) {
                    Some(source) if source.starts_with(['%', '#']) => ExpansionModifier::Trim(source.into()),
                    _ => ExpansionModifier::None,
                }
            }
            _ => return Ok(WordPart::Unknown(Vec::new())),
        };
        Ok(WordPart::Variable { name, modifier, is_quoted })
    }

    fn parse_double_quoted_string(&self, node: Node, depth: usize) -> ParseResult<ShellWord> {
        let parse_literal = |start, end| {
            let text: &str = self.code.get(start..end).unwrap_or_default();
            WordPart::Quoted(escapes::remove_escapes(text, |c| "$`\"\\".contains(c)))
        };
        let (mut word, mut offset) = (Vec::new(), node.start_byte() + 1);
        for child in get_children(node).into_iter().filter(|child| child.is_named() && is_word_kind(child.kind())) {
            // An expansion's node can include the whitespace before it.
            word.push(parse_literal(offset, child.end_byte() - self.get_node_text(child).trim_start().len()));
            word.extend(self.parse_word(child, true, depth + 1)?);
            offset = child.end_byte();
        }
        word.push(parse_literal(offset, node.end_byte() - usize::from(self.get_node_text(node).ends_with('"'))));
        Ok(word)
    }
}
