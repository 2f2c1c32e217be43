//! Checks when a linked workspace's replica was last synchronized, and why synchronization fails.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use pathrule_service::protocol::LONG_POLL_TIMEOUT_SECONDS;
use pathrule_sync::replica::Replica;

use super::context::DoctorContext;
use super::finding::{Finding, format_elapsed_time};
use crate::team_workspace::{INVALID_LINK_HINT, INVALID_LINK_MESSAGE};

/// Reports the state of the replica. Returns no finding for a workspace that was never linked.
pub fn check_team_link(context: &DoctorContext) -> Result<Vec<Finding>> {
    let Some(root) = &context.root else { return Ok(Vec::new()) };
    let replica = Replica::from_workspace(root, &context.state_directory);
    let Some(link) = replica.read_valid_link() else {
        if replica.is_link_invalidated(root) {
            return Ok(vec![Finding::new_warning(INVALID_LINK_MESSAGE, INVALID_LINK_HINT)]);
        }
        return Ok(Vec::new());
    };
    let sync_state = replica.read_sync_state();
    let team_workspace = format!("{} at {}", link.workspace, link.server);
    if sync_state.is_access_revoked {
        return Ok(vec![Finding::new_error(
            format!("you have no access to {team_workspace}, so its items are no longer in force here"),
            format!("get an invitation and run `pathrule login {}`, or run `pathrule link --remove`", link.server),
        )]);
    }
    let synced_at =
        sync_state.synced_at.map(|time_ms| SystemTime::UNIX_EPOCH + Duration::from_millis(time_ms.unsigned_abs()));
    let mut message = match synced_at {
        Some(time) => format!("the replica of {team_workspace} was synced {}", format_elapsed_time(time)),
        None => format!("the replica of {team_workspace} was never synced"),
    };
    let queued_count = replica.list_queued_files().len();
    if queued_count > 0 {
        message += &format!(", and activity entries wait to be sent: {queued_count}");
    }
    let is_recent =
        synced_at.is_some_and(|time| time.elapsed().unwrap_or_default().as_secs() < 3 * LONG_POLL_TIMEOUT_SECONDS);
    Ok(vec![match sync_state.last_error {
        Some(error) => {
            Finding::new_warning(format!("{message}: {error}"), "fix that; its items stay in force meanwhile")
        }
        None if is_recent => Finding::new_ok(message),
        None => Finding::new_warning(message, "start an agent's session: the supervisor syncs while it runs"),
    }])
}
