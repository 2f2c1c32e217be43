//! Every environment variable that Pathrule reads.

use std::ffi::OsString;

/// Overrides the platform's per-user state directory.
pub const PATHRULE_HOME: &str = "PATHRULE_HOME";
/// The branch that `pathrule check` compares with `when_branch`, in place of the one that is checked out.
pub const PATHRULE_BRANCH: &str = "PATHRULE_BRANCH";
/// The variables in which CI services name the branch of a detached checkout. A pull request's source comes first.
pub const CI_BRANCH_VARIABLES: [&str; 11] = [
    "GITHUB_HEAD_REF",
    "GITHUB_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "CI_COMMIT_BRANCH",
    "SYSTEM_PULLREQUEST_SOURCEBRANCH",
    "BUILD_SOURCEBRANCH",
    "BITBUCKET_BRANCH",
    "BUILDKITE_BRANCH",
    "CIRCLE_BRANCH",
    "CHANGE_BRANCH",
    "BRANCH_NAME",
];
/// The number of seconds without a request after which the supervisor exits.
pub const PATHRULE_IDLE_SECONDS: &str = "PATHRULE_IDLE_SECONDS";
/// The number of milliseconds from the start of a hook to the deadline of its checks.
pub const PATHRULE_HOOK_TIMEOUT_MS: &str = "PATHRULE_HOOK_TIMEOUT_MS";
/// The team server's database URL. Unlike `serve --database`, it is not visible to other users.
pub const PATHRULE_DATABASE: &str = "PATHRULE_DATABASE";
/// The supervisor's and the team server's log level: `error`, `warn`, `info`, `debug` or `trace`.
pub const PATHRULE_LOG: &str = "PATHRULE_LOG";
/// If `lazy`, `pathrule mcp` lists its write tools only after an agent requests them.
pub const PATHRULE_MCP_TOOLS: &str = "PATHRULE_MCP_TOOLS";
/// The secret of the client that `proxy --oauth-client` names.
pub const PATHRULE_OAUTH_SECRET: &str = "PATHRULE_OAUTH_SECRET";
/// Makes the tests rewrite the generated pages in docs/reference.
pub const PATHRULE_UPDATE_DOCS: &str = "PATHRULE_UPDATE_DOCS";
/// For tests and benchmarks: a PostgreSQL server's URL, without a database, for the team server to use.
pub const PATHRULE_TEST_POSTGRES: &str = "PATHRULE_TEST_POSTGRES";
/// Overrides the default browser for opening a sign-in page.
pub const BROWSER: &str = "BROWSER";
/// Overrides Claude Code's configuration directory.
pub const CLAUDE_CONFIG_DIR: &str = "CLAUDE_CONFIG_DIR";
/// Overrides Codex's configuration directory.
pub const CODEX_HOME: &str = "CODEX_HOME";
/// Overrides Copilot's configuration directory.
pub const COPILOT_HOME: &str = "COPILOT_HOME";
/// Overrides the directory that contains Gemini CLI's configuration directory.
pub const GEMINI_CLI_HOME: &str = "GEMINI_CLI_HOME";
/// Overrides the path of Gemini CLI's machine-wide settings.
pub const GEMINI_CLI_SYSTEM_SETTINGS_PATH: &str = "GEMINI_CLI_SYSTEM_SETTINGS_PATH";
/// Overrides the path of Gemini CLI's machine-wide defaults.
pub const GEMINI_CLI_SYSTEM_DEFAULTS_PATH: &str = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";
/// The git directory. Git sets it for hooks that run in a linked worktree.
pub const GIT_DIR: &str = "GIT_DIR";
/// The root of the working tree. If only [`GIT_DIR`] is set, git treats its working directory as the root.
pub const GIT_WORK_TREE: &str = "GIT_WORK_TREE";
/// The URL of a Hugging Face mirror, for `model install`.
pub const HF_ENDPOINT: &str = "HF_ENDPOINT";
/// The user name that is recorded as the author of a change.
pub const USER: &str = "USER";
/// The Windows equivalent of [`USER`].
pub const USERNAME: &str = "USERNAME";
/// The user's preferred editor command.
pub const VISUAL: &str = "VISUAL";
/// The editor command to use if [`VISUAL`] is unset.
pub const EDITOR: &str = "EDITOR";

/// Returns the value of the variable `name`, or `None` if it is unset or empty.
#[expect(clippy::disallowed_methods, reason = "the only function that reads the environment")]
pub fn get_variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Returns the value of the variable `name`, or `None` if it is unset, empty or not valid Unicode.
pub fn get_string_variable(name: &str) -> Option<String> {
    get_variable(name)?.into_string().ok()
}
