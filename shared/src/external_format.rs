//! The formats and activation modes of other tools' rule files.

use crate::word_enum;

word_enum! {
    /// A family of rule files, as named by `skip_formats` in `config.toml`.
    ExternalFormat {
        /// `AGENTS.md` files.
        Agents = "agents",
        /// Claude Code's instruction and rule files.
        Claude = "claude",
        /// Cline's rule files.
        Cline = "cline",
        /// GitHub Copilot's instruction files.
        Copilot = "copilot",
        /// Cursor's rule files.
        Cursor = "cursor",
        /// Gemini CLI's instruction files.
        Gemini = "gemini",
        /// `SKILL.md` files in other tools' skill directories.
        Skills = "skills",
        /// Windsurf's rule files.
        Windsurf = "windsurf",
    }
}

word_enum! {
    /// The condition under which an external rule is delivered.
    ActivationMode {
        /// The agent works anywhere in the rule's directory.
        Always = "always",
        /// The agent accesses a file that matches the rule's globs.
        Glob = "glob",
        /// A prompt is relevant to the rule.
        Described = "described",
        /// The rule is requested explicitly.
        Manual = "manual",
        /// Never: the file is empty, personal or disabled. It is indexed only because a client may load it.
        Off = "off",
    }
}
