//! The context of one run of `pathrule`: its output mode, directories, workspace and services.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use pathrule_daemon::SupervisorClient;
use pathrule_service::api::WorkspaceService;
use pathrule_shared::{StateDirectory, WithHint, WorkspacePath};
use pathrule_workspace::discovery;
use serde::Serialize;

/// The global options of this run, and the lookups that commands share.
pub struct Invocation {
    /// Whether reports are printed as JSON.
    pub json: bool,
}

impl Invocation {
    /// Prints `report` to stdout as one line of JSON if `self.json` is set, and otherwise the output of `write_text`.
    /// Styles are removed from the text unless stdout supports them.
    pub fn print_report(
        &self,
        report: &impl Serialize,
        write_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.json {
            let mut out = BufWriter::new(io::stdout().lock());
            serde_json::to_writer(&mut out, report)?;
            writeln!(out)?;
            return out.flush();
        }
        let mut styled_text = Vec::new();
        write_text(&mut styled_text)?;
        anstream::stdout().write_all(&styled_text)
    }

    /// Returns the user's state directory for this build. Fails if the environment defines no location for it.
    pub fn locate_state_directory(&self) -> Result<StateDirectory> {
        Ok(StateDirectory::from_environment(env!("PATHRULE_BUILD"))?)
    }

    /// Returns the working directory, which `-C` has already changed.
    pub fn get_working_directory(&self) -> Result<PathBuf> {
        std::env::current_dir().context("cannot read the working directory")
    }

    /// Returns the root of the workspace that contains the working directory. Fails if there is none.
    pub fn find_workspace_root(&self) -> Result<PathBuf> {
        discovery::require_workspace_root(&self.get_working_directory()?)
    }

    /// Returns the root of the workspace that a hook would use for the first of `paths`, which can be a nested one.
    /// Falls back to [`Self::find_workspace_root`] if `paths` is empty or that path is in no workspace.
    pub fn find_root_for_paths<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> Result<PathBuf> {
        if let Some(path) = paths.into_iter().next()
            && let Ok(root) = discovery::require_workspace_root(&self.get_working_directory()?.join(path))
        {
            return Ok(root);
        }
        self.find_workspace_root()
    }

    /// Creates a supervisor client for a short-lived command.
    pub fn create_supervisor_client(&self) -> Result<SupervisorClient> {
        Ok(SupervisorClient::for_command(self.locate_state_directory()?))
    }

    /// Opens the service of the workspace that contains the working directory. Fails if there is none.
    pub fn open_workspace_service(&self) -> Result<Arc<dyn WorkspaceService>> {
        Ok(Arc::new(self.create_supervisor_client()?).create_workspace_service(&self.find_workspace_root()?))
    }

    /// Converts the command-line argument `input` to a path in the workspace at `root`. Fails if it is outside `root`.
    pub fn resolve_input_path(&self, root: &Path, input: &str) -> Result<WorkspacePath> {
        Ok(discovery::resolve_input_path(root, &self.get_working_directory()?, input)?)
    }

    /// Converts `input` like [`Self::resolve_input_path`], and also fails if the path is in a nested workspace or
    /// repository, where the items of the workspace at `root` do not apply.
    pub fn resolve_owned_path(&self, root: &Path, input: &str) -> Result<WorkspacePath> {
        let path = self.resolve_input_path(root, input)?;
        if !discovery::belongs_to_workspace(root, &path.to_absolute_path(root)) {
            return Err(anyhow!(
                "{path} is in a workspace or repository of its own, where this workspace's items do not apply"
            ))
            .with_hint("run the command in that directory, or name it with -C");
        }
        Ok(path)
    }
}
