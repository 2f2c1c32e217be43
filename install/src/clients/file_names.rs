//! The project-relative paths that more than one client module uses.

/// The instruction file that most clients load.
pub const AGENTS_FILE: &str = "AGENTS.md";

/// Claude Code's instruction files, in order of preference.
pub const CLAUDE_INSTRUCTIONS_FILES: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];

/// The instruction file that Codex loads instead of `AGENTS.md`.
pub const CODEX_OVERRIDE_FILE: &str = "AGENTS.override.md";

/// Copilot's instruction file.
pub const COPILOT_INSTRUCTIONS_FILE: &str = ".github/copilot-instructions.md";

/// Copilot's MCP server list. Copilot reads it only if there is no `.mcp.json`, so creating that file hides it.
pub const COPILOT_MCP_CONFIG_FILE: &str = ".github/mcp.json";

/// Gemini CLI's default instruction file.
pub const GEMINI_INSTRUCTIONS_FILE: &str = "GEMINI.md";
