//! Form data that several pages share.

use serde::Deserialize;

use crate::team::accounts::caller::Caller;
use crate::team::accounts::grants::Scope;
use crate::team::accounts::members::Role;
use crate::team::error::{HttpError, HttpResult};

/// A form that identifies one grant or invitation.
#[derive(Deserialize)]
pub struct IdForm {
    /// The id of the grant or invitation.
    pub id: String,
}

/// The checked boxes of `team/access.html`: the permissions of a new token or OAuth grant.
pub struct AccessSelection {
    /// The selected workspaces.
    pub workspace_ids: Vec<String>,
    /// The selected scopes.
    pub scopes: Vec<Scope>,
}

impl AccessSelection {
    /// Creates the form's initial selection: `scopes`, and the user's workspace if there is exactly one.
    pub fn new(caller: &Caller, scopes: &[Scope]) -> Self {
        let workspace_ids = match &caller.memberships[..] {
            [membership] => vec![membership.workspace_id.clone()],
            _ => Vec::new(),
        };
        Self { workspace_ids, scopes: scopes.into() }
    }

    /// Returns the selection without duplicates, and without scopes outside `offered_scopes`.
    ///
    /// Fails with 404 for a workspace that `caller` cannot access, and with 400 if no workspace or no scope remains.
    pub fn validate_selection(&self, caller: &Caller, offered_scopes: &[Scope]) -> HttpResult<Self> {
        let mut workspace_ids = Vec::new();
        for workspace_id in &self.workspace_ids {
            workspace_ids.push(caller.require_role(workspace_id, Role::Viewer)?.workspace_id.clone());
        }
        workspace_ids.sort();
        workspace_ids.dedup();
        let scopes: Vec<_> = offered_scopes.iter().copied().filter(|scope| self.scopes.contains(scope)).collect();
        if workspace_ids.is_empty() || scopes.is_empty() {
            return Err(HttpError::bad_request("Pick at least one workspace and one permission."));
        }
        Ok(Self { workspace_ids, scopes })
    }
}
