//! The abstract syntax tree of a PowerShell script. Every statement is an expression, whose value is its output.

use std::rc::Rc;

use crate::parser::ast::ListOperator;

/// A parsed script.
pub(crate) struct ParsedScript {
    pub root: ScriptBlock,
    /// The lowercase name of every command and method that the script calls, at any depth.
    pub called_names: Vec<String>,
    /// Whether a part of the script could not be parsed. `root` still contains all of its commands.
    pub has_syntax_error: bool,
}

/// The content of a script, of a function or of `{ … }`.
pub(crate) struct ScriptBlock {
    /// The lowercase name and the default value of each parameter.
    pub parameters: Vec<(String, Expression)>,
    pub body: Expression,
}

/// A statement or an expression. Names of variables, members, types, operators and hash keys are lowercase.
pub(crate) enum Expression {
    /// A string after quote removal, or a number.
    Literal(String),
    /// The adjacent parts of an expandable string or of an argument.
    Interpolation(Vec<Expression>),
    /// A variable name without its scope. An environment variable has the prefix `env:`.
    Variable(String),
    /// Statements, or the elements of an array, in order.
    Sequence(Vec<Expression>),
    HashTable(Vec<(String, Expression)>),
    ScriptBlock(Rc<ScriptBlock>),
    /// A type name without the prefix `System.`.
    Type(String),
    /// A first operand, followed by operators with their right operands, which apply from left to right.
    Operation(Box<Expression>, Vec<(String, Expression)>),
    /// An object and the name of its property.
    Property(Box<Expression>, String),
    /// An object or a type, the name of its method, and the arguments.
    MethodCall(Box<Expression>, String, Vec<Expression>),
    Assignment(String, Box<Expression>),
    Pipeline(Vec<Expression>),
    /// Pipelines, each with the `&&` or `||` before it.
    Chain(Vec<(Option<ListOperator>, Expression)>),
    Command(Box<Command>),
    /// The condition and the body of each branch of an `if`.
    Branches(Vec<(Expression, Expression)>),
    /// The loop variable, its values and the body.
    ForEach(String, Box<Expression>, Box<Expression>),
    Function(String, Rc<ScriptBlock>),
    /// `break`, `continue` or `return`.
    Jump,
    /// An expression that is evaluated only for its effects.
    Discarded(Box<Expression>),
    /// An expression whose value cannot be determined, with its operands.
    Unknown(Vec<Expression>),
}

impl Expression {
    /// Returns a statement that has no effect or output. After it, `$?` no longer reflects the previous command.
    pub(super) fn create_no_op() -> Self {
        Self::Discarded(Self::Sequence(Vec::new()).into())
    }
}

/// A call of a cmdlet, a function, a script or a native program.
#[derive(Default)]
pub(crate) struct Command {
    /// `None` if the command consists of the redirections that follow an expression.
    pub name: Option<Expression>,
    pub arguments: Vec<Argument>,
    pub redirects: Vec<Redirect>,
}

/// One argument of a [`Command`].
pub(crate) enum Argument {
    /// `-Name` or `-Name:value`. The name keeps its case and has no dash.
    Parameter(String, Option<Expression>),
    Value(Expression),
    /// `a,b`, which is an array for a cmdlet and one string for a native program.
    CommaList(Vec<Expression>),
    /// `@name`, which expands to the entries of a hash table or the elements of an array.
    Splat(String),
}

/// A redirection to a file.
pub(crate) struct Redirect {
    pub file: Expression,
    pub appends: bool,
    /// Whether the success stream is redirected.
    pub is_stdout: bool,
}
