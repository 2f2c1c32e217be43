//! The end-of-turn check: finds the violations that an agent's calls left in the files, whichever tool made them.
//!
//! Each call that may write opens a [`CallWindow`]. An *observation* compares the checkout with its [`Baseline`], and
//! attributes each changed file to the windows that contain its change time. The resulting [`TurnEvent`]s are checked
//! against the files again when the agent stops.

mod attribution;
mod baseline;
mod call_window;
mod checkout_status;
mod clock;
mod command_evidence;
mod event;
mod file_state;
mod incoming;
mod observed_change;
mod output_summary;
mod outstanding;
mod prerequisites;
mod small_scope;
mod weakened_rules;

pub use self::baseline::{Baseline, Observation};
pub use self::call_window::CallWindow;
pub use self::clock::FileSystemTime;
pub use self::command_evidence::{CommandEvidence, RequiredRun, evaluate_required_runs};
pub use self::event::TurnEvent;
pub use self::outstanding::{OutstandingFinding, find_outstanding_violations, is_command_due};
pub use self::prerequisites::{find_unmet_prerequisites, is_event_deferred};
pub use self::small_scope::SmallScope;
pub use self::weakened_rules::find_weakened_rules;
