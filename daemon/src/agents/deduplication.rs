//! Detects one event that arrives through several installed hooks: the project's and the user's, or a client's own and
//! Claude Code's. Only the first arrival is handled.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use foldhash::fast::FixedState;
use pathrule_shared::event::{Decision, EventKind, HookEvent, HookResponse};
use pathrule_shared::ipc::HookCall;

/// Exceeds the number of tool calls that a client runs in parallel.
const MAX_RECENT_EVENTS: usize = 16;
/// Leaves time for the user's other hooks to run between two arrivals.
const DEDUPLICATION_TTL: Duration = Duration::from_secs(10);

/// Identifies an event, and the installed hook that sent it.
pub struct EventFingerprint {
    event_hash: u64,
    /// Has one bit set, which stands for the installed hook.
    hook_bit: u8,
    is_before_tool: bool,
}

impl EventFingerprint {
    pub fn from_event(event: &HookEvent, call: &HookCall) -> Self {
        let is_other_clients_hook = call.client != event.client.as_str();
        Self {
            event_hash: FixedState::default().hash_one(&event.kind),
            hook_bit: 1 << (2 * u8::from(is_other_clients_hook) + u8::from(call.is_user_hook)),
            is_before_tool: matches!(event.kind, EventKind::BeforeTool(_)),
        }
    }
}

/// One agent's most recent events, oldest first.
#[derive(Default)]
pub struct EventDeduplicator(VecDeque<HandledEvent>);

struct HandledEvent {
    event_hash: u64,
    /// The bits of the hooks that have sent the event.
    hook_mask: u8,
    handled_at: Instant,
    decision: Option<Decision>,
}

impl EventDeduplicator {
    /// Returns the response to repeat if another hook has just sent this event. A second arrival through the same hook
    /// is a new event.
    pub fn handle_duplicate(&mut self, fingerprint: &EventFingerprint) -> Option<HookResponse> {
        let handled = self.0.iter_mut().rfind(|handled| handled.event_hash == fingerprint.event_hash)?;
        if handled.hook_mask & fingerprint.hook_bit != 0 || handled.handled_at.elapsed() >= DEDUPLICATION_TTL {
            return None;
        }
        handled.hook_mask |= fingerprint.hook_bit;
        Some(HookResponse { decision: handled.decision.clone(), ..HookResponse::default() })
    }

    /// Records the first arrival of an event, with the `decision` that was sent.
    pub fn record_event(&mut self, fingerprint: &EventFingerprint, decision: Option<Decision>) {
        self.0.drain(..self.0.len().saturating_sub(MAX_RECENT_EVENTS - 1));
        self.0.push_back(HandledEvent {
            event_hash: fingerprint.event_hash,
            hook_mask: fingerprint.hook_bit,
            handled_at: Instant::now(),
            // A denial must hold whichever response the client uses, but a stop event is blocked only once.
            decision: if fingerprint.is_before_tool { decision } else { None },
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_denial_only_for_tool_call_from_another_hook() {
        let denial = Some(Decision::Deny("reason".into()));
        for (is_before_tool, expected_decision) in [(true, denial.clone()), (false, None)] {
            let create_fingerprint = |hook_bit| EventFingerprint { event_hash: 7, hook_bit, is_before_tool };
            let mut deduplicator = EventDeduplicator::default();
            deduplicator.record_event(&create_fingerprint(1), denial.clone());

            assert_eq!(deduplicator.handle_duplicate(&create_fingerprint(1)), None);
            assert_eq!(deduplicator.handle_duplicate(&create_fingerprint(2)).unwrap().decision, expected_decision);
            assert_eq!(deduplicator.handle_duplicate(&create_fingerprint(2)), None);
        }
    }
}
