//! Client-independent representations of a hook event and of the response to it.

use std::path::PathBuf;

pub use crate::content_search::ContentSearch;
pub use crate::mcp_tool::McpToolName;
use crate::word_enum;

/// Starts a prompt that Claude Code itself submits when a background task ends.
pub const TASK_NOTIFICATION_TAG: &str = "<task-notification>";

word_enum! {
    /// A coding agent product that runs Pathrule's hooks.
    Client {
        /// Claude Code.
        Claude = "claude",
        /// OpenAI Codex.
        Codex = "codex",
        /// GitHub Copilot.
        Copilot = "copilot",
        /// Cursor.
        Cursor = "cursor",
        /// Gemini CLI.
        Gemini = "gemini",
        /// Windsurf.
        Windsurf = "windsurf",
    }
}

word_enum! {
    /// An event name on the hook's command line.
    HookName {
        /// A session starts or resumes.
        SessionStart = "session-start",
        /// A subagent starts.
        SubagentStart = "subagent-start",
        /// The user submits a prompt.
        PromptSubmit = "prompt-submit",
        /// A tool call is about to run.
        PreToolUse = "pre-tool-use",
        /// A tool call has finished.
        PostToolUse = "post-tool-use",
        /// A tool call has failed.
        PostToolFailure = "post-tool-failure",
        /// The main agent ends its turn.
        Stop = "stop",
        /// A subagent ends its turn.
        SubagentStop = "subagent-stop",
        /// The context is about to be compacted.
        PreCompact = "pre-compact",
    }
}

impl HookName {
    /// Returns Claude Code's name for the event, which several other clients also use.
    pub fn get_claude_event_name(self) -> &'static str {
        match self {
            Self::SessionStart => "SessionStart",
            Self::SubagentStart => "SubagentStart",
            Self::PromptSubmit => "UserPromptSubmit",
            Self::PreToolUse => "PreToolUse",
            Self::PostToolUse => "PostToolUse",
            Self::PostToolFailure => "PostToolUseFailure",
            Self::Stop => "Stop",
            Self::SubagentStop => "SubagentStop",
            Self::PreCompact => "PreCompact",
        }
    }
}

/// A parsed hook payload.
#[derive(Clone, Debug, PartialEq)]
pub struct HookEvent {
    /// The client detected from the payload. It can differ from the one named on the command line.
    pub client: Client,
    /// The calling agent. `None` if the payload has no session id, in which case no state can be recorded.
    pub agent: Option<AgentId>,
    /// The agent's absolute working directory.
    pub cwd: PathBuf,
    /// The client's transcript of the session.
    pub transcript_path: Option<PathBuf>,
    /// The event type and its data.
    pub kind: EventKind,
    /// The ids of the background processes that the event reports to have exited with status 0.
    pub succeeded_process_ids: Vec<String>,
    /// Whether context in the response reaches the model. If false, no item may be recorded as delivered.
    pub supports_context: bool,
    /// Whether the client can prompt the user for confirmation.
    pub supports_confirmation: bool,
}

/// Identifies one context window: a session's main agent, or one of its subagents.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AgentId {
    /// The client's session id.
    pub session: String,
    /// The subagent's id, or `None` for the main agent.
    pub subagent: Option<String>,
}

/// The type of a hook event, with the data specific to it.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum EventKind {
    /// A session or subagent starts or resumes.
    Start {
        /// Whether the agent has lost its earlier context.
        is_context_cleared: bool,
    },
    /// The context is being compacted, and no start event will follow.
    Compacted,
    /// The user submitted this prompt.
    Prompt(String),
    /// This tool call is about to run.
    BeforeTool(ToolCall),
    /// A tool call has finished.
    AfterTool {
        /// The finished call.
        call: ToolCall,
        /// Whether the call succeeded, or `None` if the client does not report it.
        succeeded: Option<bool>,
        /// The output of a shell command. Empty for any other call.
        output: CommandOutput,
    },
    /// The agent is about to end its turn.
    TurnEnd {
        /// Whether a hook has already blocked a stop event in this turn.
        is_stop_retry: bool,
    },
}

/// What a client reports about a shell command, besides its exit status. It is never stored.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct CommandOutput {
    /// The last lines of the output. Empty if the command was interrupted, or the client omits the end.
    pub tail: String,
    /// The client's id for the process, if it is still running and a later event may report its exit status.
    pub process_id: Option<String>,
}

/// One invocation of a tool by an agent.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct ToolCall {
    /// The client's id for the call, if it sends one.
    pub id: Option<String>,
    /// The call's actions. Empty for a tool that accesses no file.
    pub actions: Vec<ToolAction>,
    /// The tool's name, if an MCP server provides it.
    pub mcp_tool: Option<McpToolName>,
    /// Whether the call may go on changing files after the agent has received its result.
    pub continues_in_background: bool,
    /// The persistent terminal that runs the call, if the payload does not report that terminal's working directory.
    pub terminal_id: Option<String>,
    /// How the tool interprets the paths in `actions`.
    pub path_convention: PathConvention,
}

/// The corrections that a tool applies to a path argument.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub enum PathConvention {
    /// Accepts a `file://` URI and a leading `~`.
    #[default]
    Standard,
    /// Like `Standard`, but a relative path may start at the workspace root.
    McpServer,
    /// Drops a leading `@`, decodes percent escapes, and searches for the file of a replacement if it does not exist.
    Gemini,
}

/// One action of a tool call. Paths are as sent: absolute, or relative to [`HookEvent::cwd`].
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum ToolAction {
    /// Shows the content of a file, or lists a directory.
    Read(PathBuf),
    /// Accesses a file or a directory, and shows only names or metadata.
    List(PathBuf),
    /// Shows lines of the files under a path. It follows the `List` of that path, if the call names one.
    Search(ContentSearch),
    /// Modifies a file.
    Edit(PathBuf, FileEdit),
    /// Renames a file or a directory.
    Move {
        /// The old path.
        from: PathBuf,
        /// The new path.
        to: PathBuf,
    },
    /// Copies a file or a directory.
    Copy {
        /// The source path.
        from: PathBuf,
        /// The path of the copy.
        to: PathBuf,
    },
    /// May change any file. It precedes the actions that the tool's arguments show, if there are any.
    Unknown {
        /// A hash of the tool's name and arguments, which distinguishes calls that have no id.
        call_hash: u64,
    },
    /// Applies this `apply_patch` text or unified diff.
    Patch(String),
    /// Runs a shell command.
    Shell {
        /// The command line.
        command: String,
        /// The working directory, if the call specifies one.
        working_directory: Option<PathBuf>,
        /// The language of `command`.
        dialect: ShellDialect,
    },
    /// A patch or command whose payload exceeded the size limit.
    TooLarge,
}

/// The language of a shell command.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum ShellDialect {
    /// `sh`, Bash or zsh.
    Posix,
    /// PowerShell 7 or Windows PowerShell.
    PowerShell,
    /// PowerShell, unless the command is not valid PowerShell. The user may have configured Git Bash instead.
    PowerShellOrPosix,
}

impl ShellDialect {
    /// The dialect of a tool that runs the platform's default shell, and whose payload does not name that shell.
    pub const PLATFORM_DEFAULT: Self = if cfg!(windows) { Self::PowerShellOrPosix } else { Self::Posix };
}

/// A modification of one file.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum FileEdit {
    /// Replaces the file's content with this text.
    Write(String),
    /// Applies replacements in order, each to the result of the previous one.
    Replace(Vec<Replacement>),
    /// Replaces, inserts or deletes a notebook cell.
    Cell {
        /// The id of the cell to replace, or `None` to insert a cell.
        replaced_cell_id: Option<String>,
        /// The cell's new source. Empty for a deletion.
        source: String,
    },
    /// Changes an unknown part of the file, so that it contains this text.
    Fragment(String),
    /// Deletes the file.
    Delete,
    /// The payload exceeded the size limit, so the new text is unknown.
    TooLarge,
}

/// A literal search and replace in a file.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Replacement {
    /// The text to search for.
    pub old_text: String,
    /// The text to substitute.
    pub new_text: String,
    /// Whether to replace every occurrence instead of only the first.
    pub replace_all: bool,
}

/// The response to a [`HookEvent`], before it is encoded for a client.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookResponse {
    /// Text to add to the model's context.
    pub context: Option<String>,
    /// The decision, or `None` to let the call or stop event proceed.
    pub decision: Option<Decision>,
    /// A message for the user, if the client can display one.
    pub notice: Option<String>,
}

impl HookResponse {
    /// Returns the reason for the denial or confirmation request, if there is one.
    pub fn get_decision_reason(&self) -> Option<&str> {
        self.decision.as_ref().map(|(Decision::Deny(reason) | Decision::Ask(reason))| reason.as_str())
    }
}

/// An intervention in a tool call or stop event. There is no `Allow`, because it would bypass the user's own permission
/// prompts.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Blocks the tool call or the stop event, with this reason.
    Deny(String),
    /// Requests the user's confirmation, with this reason. Requires [`HookEvent::supports_confirmation`].
    Ask(String),
}
