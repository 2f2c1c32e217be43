//! The abstract syntax tree of a shell command.

use std::rc::Rc;

/// Pipelines in execution order. Each pipeline is a list of statements.
pub(crate) type Script = Vec<Vec<Statement>>;

/// A simple or compound command with its redirects.
pub(crate) struct Statement {
    pub kind: StatementKind,
    pub redirects: Vec<Redirect>,
    pub control: ControlFlow,
    /// The [`StatementKind::Assignment`]s before a simple command, such as the `A=1` of `A=1 cmd`.
    pub prefix_assignments: Vec<StatementKind>,
}

/// How a pipeline depends on and affects the exit status. It is set on the pipeline's first statement.
#[derive(Clone, Copy, Default)]
pub(crate) struct ControlFlow {
    /// The operator before the pipeline, or `None` if it starts a list.
    pub operator: Option<ListOperator>,
    /// Whether the pipeline follows `!`.
    pub is_negated: bool,
    /// Whether the pipeline follows `then`, so that the earlier ones of its script are the condition.
    pub starts_branch: bool,
    /// Whether the statement is a list that ends with `&`.
    pub is_background: bool,
}

/// The `&&` or `||` between two pipelines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListOperator {
    And,
    Or,
}

/// The syntactic form of a statement.
pub(crate) enum StatementKind {
    /// A command name and its arguments. Empty if the statement has only redirects.
    Simple(Vec<ShellWord>),
    /// A variable name and its value, or the elements of an array.
    Assignment(String, Vec<ShellWord>),
    /// A keyword such as `export` or `unset`, the assignments among its arguments, and its options and variable names.
    Declaration(String, Script, Vec<ShellWord>),
    /// A script that runs in the current shell.
    Group(Script),
    /// A script that runs in a child shell.
    Subshell(Script),
    /// The branches of an `if` or a `case`, of which only one runs.
    Branches(Vec<Script>),
    /// The loop variable, its values and the loop.
    For(String, Vec<ShellWord>, Loop),
    /// A `while` or `until` loop. The body includes the condition.
    While(Loop),
    /// A function's name and body.
    Function(String, Rc<Script>),
}

/// The body of a `for`, `while` or `until` loop.
pub(crate) struct Loop {
    pub body: Script,
    /// Whether the loop has a condition other than a file test, and therefore may skip some of its values.
    pub has_filter_condition: bool,
}

/// An input or output redirection.
pub(crate) enum Redirect {
    /// Reads stdin from the named file.
    Read(ShellWord),
    /// Reads stdin from a here-document or a here-string.
    InlineInput(ShellWord),
    /// Writes to `file`. `is_stdout` is false for any other file descriptor.
    Write { file: ShellWord, appends: bool, is_stdout: bool },
}

/// The adjacent parts of one word, before expansion.
pub(crate) type ShellWord = Vec<WordPart>;

/// A literal or an expansion within a word.
pub(crate) enum WordPart {
    /// Source text in which backslashes, wildcards and braces are special.
    Unquoted(String),
    /// Literal text, after quote removal.
    Quoted(String),
    /// `$name` or `${name…}`.
    Variable { name: String, modifier: ExpansionModifier, is_quoted: bool },
    /// `$(…)` or backticks.
    CommandSubstitution { script: Script, is_quoted: bool },
    /// `<(…)` or `>(…)`.
    ProcessSubstitution(Script),
    /// An expansion whose value cannot be determined, with the commands that it runs.
    Unknown(Script),
}

/// The operator of a parameter expansion.
pub(crate) enum ExpansionModifier {
    None,
    /// The `word` of `${name:-word}` or `${name:=word}`, with or without the colon.
    DefaultValue(ShellWord),
    /// The operator `%`, `%%`, `#` or `##` followed by its pattern, such as the `%.*` of `${name%.*}`.
    Trim(String),
}
