//! Parses an [`Outline`] with tree-sitter-powershell, and converts the result to an [`Expression`].

use std::rc::Rc;

use tree_sitter::Node;

use super::ast::{Command, Expression, ScriptBlock};
use super::{Outline, ParseResult, PowerShellParser, describe_parse_limit};
use crate::command::contains_word;
use crate::limits::{DEPTH_LIMIT_MESSAGE, MAX_DEPTH, TIMEOUT_MESSAGE};
use crate::parser::ast::ListOperator;
use crate::syntax_tree;

/// The timeout applies only after this many outlines, so that a short script parses on a loaded machine.
const MIN_OUTLINES_BEFORE_TIMEOUT: usize = 200;

impl PowerShellParser<'_> {
    /// Converts `outline` to a script block. After a syntax error, the block still contains every command.
    pub(super) fn parse_outline(&mut self, mut outline: Outline) -> ParseResult<ScriptBlock> {
        let code = std::mem::take(&mut outline.code) + ";";
        if let Some(body) = outline.take_token(code.trim_matches([' ', '\n', ';'])) {
            return Ok(ScriptBlock { parameters: Vec::new(), body });
        }
        self.outline_count += 1;
        if self.deadline.has_expired() && self.outline_count > MIN_OUTLINES_BEFORE_TIMEOUT {
            return Err(TIMEOUT_MESSAGE);
        }
        let language = tree_sitter_powershell::LANGUAGE.into();
        let tree = syntax_tree::parse_within_limits(code.as_bytes(), &language, self.deadline)
            .map_err(describe_parse_limit)?;
        let mut converter = TreeConverter { code: &code, outline, called_names: &mut self.called_names };
        let mut block = converter.convert_script_block(tree.root_node(), self.depth)?;
        self.has_syntax_error |= tree.root_node().has_error();
        let mut skipped_tokens: Vec<_> = converter.outline.tokens.into_iter().flatten().collect();
        skipped_tokens.retain(|token| !matches!(token, Expression::Variable(_) | Expression::Literal(_)));
        if !skipped_tokens.is_empty() {
            block.body = Expression::Sequence(vec![block.body, Expression::Unknown(skipped_tokens)]);
        }
        Ok(block)
    }
}

/// Converts tree-sitter nodes to expressions. Each `depth` parameter is the current nesting depth.
struct TreeConverter<'a> {
    code: &'a str,
    outline: Outline,
    called_names: &'a mut Vec<String>,
}

impl<'a> TreeConverter<'a> {
    fn get_node_text(&self, node: Node) -> &'a str {
        self.code.get(node.byte_range()).unwrap_or_default()
    }

    /// Returns the lowercase name that `node` spells as a word, a string or a variable.
    fn take_name(&mut self, node: Node) -> String {
        let text = self.get_node_text(node);
        match if text.starts_with(['$', '\'']) { self.outline.take_token(text) } else { None } {
            Some(Expression::Literal(name) | Expression::Variable(name)) => name.to_lowercase(),
            _ => text.into(),
        }
    }

    fn convert_nodes(&mut self, nodes: &[Node], depth: usize) -> ParseResult<Vec<Expression>> {
        nodes.iter().map(|node| self.convert_node(*node, depth)).collect()
    }

    fn convert_sequence(&mut self, nodes: &[Node], depth: usize) -> ParseResult<Expression> {
        let mut expressions = self.convert_nodes(nodes, depth)?;
        Ok(if expressions.len() == 1 { expressions.remove(0) } else { Expression::Sequence(expressions) })
    }

    fn convert_script_block(&mut self, node: Node, depth: usize) -> ParseResult<ScriptBlock> {
        if node.is_error() {
            return Ok(ScriptBlock { parameters: Vec::new(), body: self.convert_node(node, depth)? });
        }
        let (mut parameters, mut statements) = (Vec::new(), Vec::new());
        for child in get_children(node, "script_block param_block function_parameter_declaration parameter_list") {
            match child.kind() {
                "script_parameter" => {
                    let mut parts = get_children(child, "");
                    parts.retain(|part| part.kind() != "attribute_list");
                    if let Some((variable, default)) = parts.split_first() {
                        parameters.push((self.take_name(*variable), self.convert_sequence(default, depth)?));
                    }
                }
                "function_name" | "attribute_list" => {}
                _ => statements.push(child),
            }
        }
        Ok(ScriptBlock { parameters, body: self.convert_sequence(&statements, depth)? })
    }

    fn convert_node(&mut self, node: Node, depth: usize) -> ParseResult<Expression> {
        if depth > MAX_DEPTH {
            return Err(DEPTH_LIMIT_MESSAGE);
        }
        let (node, depth) = (skip_wrappers(node), depth + 1);
        let text = self.get_node_text(node);
        if let Some(token) = self.outline.take_token(text.trim_end()) {
            return Ok(token);
        }
        let children = get_children(node, "statement_list hash_literal_body argument_list argument_expression_list");
        Ok(match (node.kind(), &children[..]) {
            ("decimal_integer_literal" | "hexadecimal_integer_literal" | "real_literal", _) => {
                Expression::Literal(text.into())
            }
            ("type_literal", _) => Expression::Type(text.trim_matches(['[', ']']).trim_start_matches("system.").into()),
            ("script_block_expression", _) => Expression::ScriptBlock(Rc::new(self.convert_script_block(node, depth)?)),
            ("function_statement", [name, ..]) => {
                Expression::Function(self.take_name(*name), Rc::new(self.convert_script_block(node, depth)?))
            }
            ("pipeline_chain", _) => Expression::Pipeline(self.convert_nodes(&children, depth)?),
            ("pipeline", _) => {
                let (mut chain, mut operator) = (Vec::new(), None);
                for child in node.named_children(&mut node.walk()) {
                    match self.get_node_text(child).trim() {
                        "&&" => operator = Some(ListOperator::And),
                        "||" => operator = Some(ListOperator::Or),
                        _ => chain.push((operator.take(), self.convert_node(child, depth)?)),
                    }
                }
                Expression::Chain(chain)
            }
            // The last part of these statements may not run.
            ("try_statement" | "trap_statement" | "switch_statement" | "while_statement" | "for_statement", _) => {
                Expression::Sequence(vec![self.convert_sequence(&children, depth)?, Expression::create_no_op()])
            }
            ("hash_literal_expression", _) => {
                let mut entries = Vec::new();
                for entry in children {
                    if let Some((key, value)) = get_children(entry, "").split_first() {
                        entries.push((self.take_name(*key), self.convert_sequence(value, depth)?));
                    }
                }
                Expression::HashTable(entries)
            }
            ("assignment_expression", [target, operator, value @ ..]) => {
                let (target, value) = (self.convert_node(*target, depth)?, self.convert_sequence(value, depth)?);
                create_assignment(target, self.get_node_text(*operator), value)
            }
            ("member_access", [object, name]) => {
                Expression::Property(self.convert_node(*object, depth)?.into(), self.take_name(*name))
            }
            ("invokation_expression", [object, name, arguments @ ..]) => {
                let name = self.take_name(*name);
                self.called_names.push(name.clone());
                let object = self.convert_node(*object, depth)?;
                Expression::MethodCall(object.into(), name, self.convert_nodes(arguments, depth)?)
            }
            ("invokation_foreach_expression", [object, block]) => Expression::MethodCall(
                self.convert_node(*object, depth)?.into(),
                "foreach".into(),
                vec![self.convert_node(*block, depth)?],
            ),
            ("element_access", [array, index]) => {
                let array = self.convert_node(*array, depth)?;
                create_operation(array, "[]", self.convert_node(*index, depth)?)
            }
            ("cast_expression", [target_type, value]) => match self.get_node_text(*target_type) {
                "[void]" => Expression::Discarded(self.convert_node(*value, depth)?.into()),
                _ => self.convert_node(*value, depth)?,
            },
            ("expression_with_unary_operator", [operand]) if text.starts_with('!') || text.starts_with("-not") => {
                create_operation(Expression::Literal("True".into()), "-andnot", self.convert_node(*operand, depth)?)
            }
            ("expression_with_unary_operator", _) if !text.starts_with(',') => {
                Expression::Unknown(self.convert_nodes(&children, depth)?)
            }
            ("post_increment_expression" | "post_decrement_expression", [operand])
            | ("pre_increment_expression" | "pre_decrement_expression", [operand]) => {
                create_assignment(self.convert_node(*operand, depth)?, "=", Expression::Unknown(Vec::new()))
            }
            ("if_statement", _) => {
                let mut branches = Vec::new();
                for clause in get_children(node, "elseif_clauses elseif_clause else_clause").chunks(2) {
                    let mut parts = self.convert_nodes(clause, depth)?;
                    if let Some(body) = parts.pop() {
                        branches.push((parts.pop().unwrap_or_else(|| Expression::Literal("True".into())), body));
                    }
                }
                Expression::Branches(branches)
            }
            ("foreach_statement", [.., variable, values, body]) => Expression::ForEach(
                self.take_name(*variable),
                self.convert_node(*values, depth)?.into(),
                self.convert_node(*body, depth)?.into(),
            ),
            ("flow_control_statement", _) => {
                Expression::Sequence(vec![self.convert_sequence(&children, depth)?, Expression::Jump])
            }
            ("while_condition" | "for_condition" | "switch_condition" | "switch_clause_condition", _) => {
                Expression::Discarded(self.convert_sequence(&children, depth)?.into())
            }
            // A script block next to a syntax error may be the body of a statement, so it is assumed to run.
            ("ERROR", _) => {
                Expression::Unknown(self.convert_nodes(&children, depth)?.into_iter().map(invoke_if_block).collect())
            }
            _ if split_binary_operation(node).is_some() => self.convert_operation(node, depth)?,
            _ => self.convert_sequence(&children, depth)?,
        })
    }

    /// Flattens a chain of binary operators, so that its length does not count as nesting.
    fn convert_operation(&mut self, mut node: Node, depth: usize) -> ParseResult<Expression> {
        let mut operations = Vec::new();
        while let Some([left, operator, right]) = split_binary_operation(node) {
            operations.push((self.get_node_text(operator).to_owned(), self.convert_node(right, depth)?));
            node = skip_wrappers(left);
        }
        operations.reverse();
        Ok(Expression::Operation(self.convert_node(node, depth)?.into(), operations))
    }
}

/// Returns the named children of `node`. A child of one of the space-separated `list_kinds` is replaced by its own.
fn get_children<'t>(node: Node<'t>, list_kinds: &str) -> Vec<Node<'t>> {
    let mut children = Vec::new();
    for child in node.named_children(&mut node.walk()) {
        if contains_word(child.kind(), list_kinds) {
            children.extend(get_children(child, list_kinds));
        } else if !matches!(child.kind(), "empty_statement" | "pipeline_chain_tail" | "block_name") {
            children.push(child);
        }
    }
    children
}

/// Descends through the nodes that the grammar inserts for each level of operator precedence.
fn skip_wrappers(mut node: Node) -> Node {
    while node.child_count() == 1
        && !node.is_error()
        && !node.kind().ends_with("_condition")
        && let Some(child) = node.named_child(0)
    {
        node = child;
    }
    node
}

/// Returns the left operand, the operator and the right operand of `node`, if it is a binary operation.
fn split_binary_operation(node: Node) -> Option<[Node; 3]> {
    let (precedence_level, _) = node.kind().split_once('_')?;
    let levels = "logical bitwise comparison additive multiplicative format range";
    if !contains_word(precedence_level, levels) {
        return None;
    }
    super::super::get_children(node).try_into().ok()
}

fn create_operation(left: Expression, operator: &str, right: Expression) -> Expression {
    Expression::Operation(left.into(), vec![(operator.into(), right)])
}

/// Creates the assignment of `value` to `target` with an `operator` such as `=` or `+=`.
fn create_assignment(target: Expression, operator: &str, value: Expression) -> Expression {
    match target {
        Expression::Variable(name) => {
            let value = match operator.trim_end_matches('=') {
                "" => value,
                operator => create_operation(Expression::Variable(name.clone()), operator, value),
            };
            Expression::Assignment(name, value.into())
        }
        // After an element or a property changes, the only known part of the variable is `value`.
        Expression::Operation(object, _) | Expression::Property(object, _) => {
            create_assignment(*object, "=", Expression::Sequence(vec![Expression::Unknown(Vec::new()), value]))
        }
        Expression::Sequence(targets) => {
            let invalidate = |target| create_assignment(target, "=", Expression::Unknown(Vec::new()));
            let statements = std::iter::once(value).chain(targets.into_iter().map(invalidate));
            Expression::Discarded(Expression::Sequence(statements.collect()).into())
        }
        target => Expression::Discarded(Expression::Sequence(vec![target, value]).into()),
    }
}

fn invoke_if_block(expression: Expression) -> Expression {
    match expression {
        Expression::ScriptBlock(_) => {
            Expression::Command(Command { name: Some(expression), ..Command::default() }.into())
        }
        expression => expression,
    }
}
