//! Adds Pathrule to each client's configuration files and removes it, preserving everything else in those files.
//!
//! A [`Client`] lists its entries, each of which belongs in one file. An [`InstallPlan`] adds or removes them in
//! memory, then writes the files.

#![deny(missing_docs)]

mod backups;
mod clients;
mod command;
mod entry;
mod issue;
mod operations;
mod plan;
mod settings_files;
mod status;
mod switches;
mod target;

pub use crate::clients::{CLIENTS, Client, find_client_by_name};
pub use crate::issue::InstallIssue;
pub use crate::operations::{install_mcp_server, plan_install, plan_uninstall};
pub use crate::plan::{ConfigFileChange, ConfigFileError, InstallPlan};
pub use crate::settings_files::SettingsFiles;
pub use crate::status::{InstallationStatus, InstalledCommand};
pub use crate::switches::find_disabling_settings;
pub use crate::target::InstallTarget;
