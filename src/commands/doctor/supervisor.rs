//! Checks whether the supervisor responds.

use anyhow::Result;
use pathrule_daemon::supervisor;

use super::context::DoctorContext;
use super::finding::Finding;

/// Reports whether the supervisor is running. Neither state is an error.
pub fn check_supervisor(context: &DoctorContext) -> Result<Vec<Finding>> {
    let log_path = supervisor::get_log_path(&context.state_directory);
    Ok(vec![Finding::new_ok(match supervisor::get_status(&context.state_directory)? {
        Some(status) => format!("running (pid {}); its log is {}", status.pid, log_path.display()),
        None => "not running; the next hook starts it".into(),
    })])
}
