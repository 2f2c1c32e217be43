//! Models which rule files each client loads natively, that is, without Pathrule, and when it loads them.

use std::path::Path;

use pathrule_shared::event::Client;
use pathrule_shared::external::{ExternalFormat, ExternalSource};
use pathrule_shared::item::ContentHash;
use pathrule_shared::{Item, WorkspacePath};

use super::access_kind::AccessKind;
use crate::delivery_log::{DeliveryKey, DeliveryLevel, DeliveryLog};
use crate::external::formats::{OVERRIDE_FILE, PERSONAL_FILE};
use crate::snapshot::Snapshot;

/// The event at which a client loads a rule file.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadTrigger {
    /// At session start, the agent receives the file's text or its description.
    AtStart,
    /// The client loads the file when the agent accesses a path in its scope.
    OnAccess,
    /// The client does not load the file.
    Never,
}

/// Predicts the native loading of one client's agent in one workspace.
pub struct NativeLoadingModel<'a> {
    client: Client,
    snapshot: &'a Snapshot,
    delivery_log: &'a DeliveryLog,
    /// The agent's working directory, if it is inside the workspace and `delivery_log` records no session start.
    assumed_launch_directory: Option<WorkspacePath>,
}

impl<'a> NativeLoadingModel<'a> {
    /// Creates the model for `client` working in `cwd`.
    ///
    /// Returns `None` for a workspace that is unrelated to the agent's directory, where a client loads nothing.
    pub fn new(client: Client, cwd: &Path, snapshot: &'a Snapshot, delivery_log: &'a DeliveryLog) -> Option<Self> {
        let mut model = Self { client, snapshot, delivery_log, assumed_launch_directory: None };
        if model.was_launched_in("/") {
            return Some(model);
        }
        model.assumed_launch_directory = WorkspacePath::from_absolute_path(snapshot.get_root(), cwd);
        (model.assumed_launch_directory.is_some() || snapshot.get_root().starts_with(cwd)).then_some(model)
    }

    /// Builds the key that records a session start in `directory` or one of its descendants.
    ///
    /// The launch directory must be recorded because later events report only the current working directory.
    pub fn build_launch_key(snapshot: &Snapshot, directory: &str) -> DeliveryKey {
        DeliveryKey::new(snapshot.get_root(), &["/launch", directory].concat(), ContentHash(0))
    }

    /// Returns whether the session started in `directory` or one of its descendants.
    fn was_launched_in(&self, directory: &str) -> bool {
        if let Some(launch_directory) = &self.assumed_launch_directory {
            return launch_directory.iter_ancestors().any(|ancestor| ancestor == directory);
        }
        self.delivery_log.contains_delivery(Self::build_launch_key(self.snapshot, directory), DeliveryLevel::Delivered)
    }

    /// Returns the event at which the client loads the file of `item`.
    pub fn get_load_trigger(&self, item: &Item, source: &ExternalSource) -> LoadTrigger {
        if !self.supports_file(item, source) {
            return LoadTrigger::Never;
        }
        let searches_descendants = match source.format {
            ExternalFormat::Skills => self.client == Client::Claude,
            _ => self.client != Client::Codex,
        };
        if !self.was_launched_in(source.directory.as_str()) {
            return if searches_descendants { LoadTrigger::OnAccess } else { LoadTrigger::Never };
        }
        if searches_descendants && !item.scope.globs.is_empty() { LoadTrigger::OnAccess } else { LoadTrigger::AtStart }
    }

    fn supports_file(&self, item: &Item, source: &ExternalSource) -> bool {
        use ExternalFormat::{Agents, Claude, Copilot, Cursor, Gemini, Skills, Windsurf};
        let (formats, skill_directories): (&[ExternalFormat], &[&str]) = match self.client {
            Client::Claude => (&[Claude], &[".claude"]),
            Client::Codex => (&[Agents], &[".agents", ".codex"]),
            Client::Copilot => (&[Agents, Claude, Copilot, Gemini], &[".agents", ".claude", ".github"]),
            Client::Cursor => (&[Agents, Cursor], &[".agents", ".claude", ".codex", ".cursor"]),
            Client::Gemini => (&[Gemini], &[".agents", ".gemini"]),
            Client::Windsurf => (&[Agents, Windsurf], &[".agents", ".devin", ".windsurf"]),
        };
        match source.format {
            Skills => {
                let tool_directory = item.file.split('/').nth(source.directory.get_depth());
                tool_directory.is_some_and(|name| skill_directories.contains(&name))
            }
            Agents if item.file.ends_with(OVERRIDE_FILE) => self.client == Client::Codex,
            Agents if self.client == Client::Claude => !self.has_claude_md(&source.directory),
            Claude if item.file.ends_with(PERSONAL_FILE) => self.client == Client::Claude,
            // Copilot loads this file in every directory except the root.
            Claude if item.file == ".claude/CLAUDE.md" => self.client == Client::Claude,
            format => formats.contains(&format),
        }
    }

    /// Returns whether the client loads an override file in the same directory instead of `item`.
    pub fn is_overridden(&self, item: &Item, source: &ExternalSource) -> bool {
        let is_override = |item: &Item| item.file.ends_with(OVERRIDE_FILE) && !item.body.is_empty();
        if self.client != Client::Codex || source.format != ExternalFormat::Agents || is_override(item) {
            return false;
        }
        self.snapshot
            .external_index
            .find_by_directory(source.directory.as_str())
            .any(|(sibling, _)| is_override(sibling))
    }

    /// Returns whether a `CLAUDE.md` makes Claude Code skip the `AGENTS.md` in `directory`.
    ///
    /// It does so if it is in `directory` itself, in the launch directory or in an ancestor of the launch directory.
    fn has_claude_md(&self, directory: &WorkspacePath) -> bool {
        directory
            .iter_ancestors()
            .filter(|ancestor| *ancestor == directory.as_str() || self.was_launched_in(ancestor))
            .flat_map(|ancestor| self.snapshot.external_index.find_by_directory(ancestor))
            .any(|(_, source)| source.is_instructions && source.format == ExternalFormat::Claude)
    }

    /// Returns whether the client loads the imports of a file in `format`.
    fn follows_imports(&self, format: ExternalFormat) -> bool {
        match self.client {
            Client::Claude | Client::Gemini => true,
            Client::Copilot => format != ExternalFormat::Gemini,
            Client::Codex | Client::Cursor | Client::Windsurf => false,
        }
    }

    /// Returns whether `access` to a file makes the client load the matching rules in `format`.
    pub fn is_triggered_by_access(&self, access: AccessKind, format: ExternalFormat) -> bool {
        match access {
            AccessKind::Read => true,
            AccessKind::Edit => self.client == Client::Gemini,
            AccessKind::ClaudeAutoload => format == ExternalFormat::Claude,
            AccessKind::Shell | AccessKind::PromptReference => false,
        }
    }

    /// Returns the files through which the client loads the text with `text_hash`, each with its load trigger.
    pub fn find_files_loading_text(
        &self,
        text_hash: ContentHash,
    ) -> impl Iterator<Item = (&Item, &ExternalSource, LoadTrigger)> {
        self.snapshot
            .external_index
            .find_by_hash(text_hash)
            .filter(move |(_, source)| source.text_hash == text_hash || self.follows_imports(source.format))
            .map(|(item, source)| (&**item, source, self.get_load_trigger(item, source)))
            .filter(|(.., load_trigger)| *load_trigger != LoadTrigger::Never)
    }

    /// Returns whether `item` is another client's root instruction file, while this client loads one of its own.
    /// Such files are usually near duplicates.
    pub fn is_likely_duplicate(&self, item: &Item, source: &ExternalSource) -> bool {
        let is_root_file = source.is_instructions && source.directory.is_root();
        is_root_file && self.get_load_trigger(item, source) == LoadTrigger::Never && self.has_root_instructions()
    }

    /// Returns whether the client loads a shared root instruction file that has content.
    ///
    /// A file that consists of imports has content only if the client follows them.
    fn has_root_instructions(&self) -> bool {
        self.snapshot.external_index.find_by_directory("/").any(|(item, source)| {
            let has_content = !item.body.is_empty() && (!source.only_imports || self.follows_imports(source.format));
            source.is_instructions
                && has_content
                && !item.file.ends_with(PERSONAL_FILE)
                && self.get_load_trigger(item, source) == LoadTrigger::AtStart
        })
    }
}
