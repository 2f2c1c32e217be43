//! Decides whether the evaluation of a tool call may continue.

use std::cell::Cell;

use pathrule_shared::Deadline;

/// This many bytes are processed even after the deadline, so that a loaded machine does not deny a small call.
const GUARANTEED_BYTES: usize = 256 << 10;
/// The bytes charged for opening a file, in addition to its length.
const FILE_OVERHEAD_BYTES: usize = 1024;

/// Counts the bytes that one stage of an evaluation has processed.
#[derive(Default)]
pub struct WorkBudget {
    spent_bytes: Cell<usize>,
}

impl WorkBudget {
    /// Charges a file of `byte_count` bytes. Returns the deadline for processing it, which within the guaranteed
    /// amount is at least a grace period from now.
    pub fn charge_file(&self, byte_count: usize, deadline: Deadline) -> Deadline {
        let total_bytes = self.spent_bytes.get().saturating_add(byte_count).saturating_add(FILE_OVERHEAD_BYTES);
        if total_bytes > GUARANTEED_BYTES {
            return deadline;
        }
        self.spent_bytes.set(total_bytes);
        deadline.ensure_grace_period()
    }
}
