//! Reads a command's exit code from Codex's transcript, because its hook payload has only the output.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

/// The entry of a command contains up to 1 MiB of its output.
const MAX_TAIL_BYTES: u64 = 2 << 20;
/// Codex queues the entry before it runs the hook, but writes it asynchronously.
const RETRY_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(5), Duration::from_millis(25)];

/// Returns the exit code of the call `call_id`, if the end of the transcript at `path` has it.
pub fn read_exit_code(path: &Path, call_id: &str) -> Option<i64> {
    for delay in RETRY_DELAYS {
        std::thread::sleep(delay);
        // Opening a FIFO would block.
        let length = path.metadata().ok().filter(|metadata| metadata.is_file())?.len();
        let mut file = File::open(path).ok()?;
        file.seek(SeekFrom::Start(length.saturating_sub(MAX_TAIL_BYTES))).ok()?;
        let mut tail = Vec::new();
        file.take(MAX_TAIL_BYTES).read_to_end(&mut tail).ok()?;
        for line in String::from_utf8_lossy(&tail).lines().rev().filter(|line| line.contains(call_id)) {
            let Ok(entry) = serde_json::from_str::<serde_json::Value>(line) else { continue };
            let item = &entry["payload"]["item"];
            if item["type"] == "CommandExecution" && item["id"] == call_id && item["exit_code"].is_i64() {
                return item["exit_code"].as_i64();
            }
        }
    }
    None
}
