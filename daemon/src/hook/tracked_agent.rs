//! The keys under which an agent's turn is recorded.

use pathrule_shared::event::AgentId;

/// The agent whose calls are tracked.
pub struct TrackedAgent<'a> {
    pub id: &'a AgentId,
    pub key: &'a str,
}

impl TrackedAgent<'_> {
    /// Returns the key under which a session's successful commands are stored, so that its agents share them.
    pub fn get_session_key(&self) -> String {
        format!("{}\n\n", self.id.session)
    }
}
