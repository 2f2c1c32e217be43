//! The supervisor's log, limited to two files of 512 KiB.

use std::path::PathBuf;
use std::sync::Mutex;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use pathrule_shared::{StateDirectory, env};

const LOG_DIRECTORY: &str = "logs";
const MAX_LOG_FILE_BYTES: usize = 512 << 10;

/// Returns the path of the current log file.
pub fn get_log_path(state_directory: &StateDirectory) -> PathBuf {
    state_directory.get_root().join(LOG_DIRECTORY).join("supervisor.log")
}

/// Directs `tracing` events and panics to the log. Does nothing if the log directory cannot be created.
pub fn initialize_logging(state_directory: &StateDirectory) {
    if state_directory.create_private_directory(LOG_DIRECTORY).is_err() {
        return;
    }
    let limit = ContentLimit::BytesSurpassed(MAX_LOG_FILE_BYTES);
    let file = FileRotate::new(get_log_path(state_directory), AppendCount::new(1), limit, Compression::None, None);
    let level = env::get_string_variable(env::PATHRULE_LOG)
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    _ = tracing_subscriber::fmt().with_writer(Mutex::new(file)).with_max_level(level).with_target(false).try_init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}
