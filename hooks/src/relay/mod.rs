//! The hook executable: relays bytes from the client to the supervisor and back.
//!
//! This is the hot path. It parses no JSON, starts no async runtime and opens no file. If the supervisor does not reply
//! in time, a fallback `pathrule` process handles the request, and becomes the supervisor if none is running.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use pathrule_shared::ipc::{HookCall, HookOutput, IpcRequest, USER_FLAG};
use pathrule_shared::{Deadline, StateDirectory, env, files, limits, socket};

/// The time to wait for a response or a keep-alive frame. It leaves the fallback process time before the deadline.
const SUPERVISOR_TIMEOUT: Duration = Duration::from_millis(300);
/// The time after the deadline at which the fallback process is killed. It allows for loading a very large workspace.
const FALLBACK_TIMEOUT: Duration = Duration::from_secs(7);
/// The length of the forwarded prefix of an oversized payload. It suffices to identify the session, tool and file.
const TRUNCATED_PAYLOAD_BYTES: usize = 64 << 10;
/// The exit status that makes most clients block the tool call. It is therefore never used to report a failure.
const BLOCK_EXIT_CODE: i32 = 2;
/// Tells the user that no process could decide. It contains no character that JSON escapes.
const FAILURE_MESSAGE: &str =
    "Pathrule could not check this step, so its rules were not enforced. Run `pathrule doctor` to find the cause.";

/// Runs `pathrule-hook CLIENT EVENT` with the payload on stdin, and returns the exit status.
///
/// `build_id` selects the supervisor's socket, and `args` excludes the program name. The status is 2 if the reply
/// blocks the call through stderr. Otherwise it is 0, even after a failure.
pub fn run_hook(build_id: &'static str, args: &[&str]) -> i32 {
    let deadline = Deadline::start_hook_timeout();
    platform::initialize_process();
    let [client, event, ..] = *args else {
        eprintln!(
            "usage: pathrule-hook CLIENT EVENT < payload.json\nCoding agents run this; see `pathrule install-hooks`."
        );
        return 0;
    };
    let Ok((payload, is_truncated)) = read_payload() else { return write_output(report_failure(client)) };
    let cwd = std::env::current_dir().unwrap_or_default();
    let is_user_hook = args.get(2) == Some(&USER_FLAG);
    let request =
        IpcRequest::Hook(HookCall { client, event, is_user_hook, cwd, payload: &payload, is_truncated, deadline })
            .encode_frame();
    drop(payload);

    let state_directory = StateDirectory::from_environment(build_id).ok();
    write_output(fetch_output(state_directory.as_ref(), request, deadline).unwrap_or_else(|| report_failure(client)))
}

/// Writes `output` to stdout and stderr, and returns the exit status.
fn write_output(output: HookOutput) -> i32 {
    let mut stdout = io::stdout();
    _ = stdout.write_all(&output.stdout).and_then(|()| stdout.flush());
    let Some(block_reason) = output.block_reason else { return 0 };
    _ = io::stderr().write_all(&block_reason);
    BLOCK_EXIT_CODE
}

/// Writes [`FAILURE_MESSAGE`] to stderr, and returns the output that shows it to the user if `client` has a field for
/// that. The call is not blocked, since the relay cannot tell whether any rule applies to it.
fn report_failure(client: &str) -> HookOutput {
    _ = writeln!(io::stderr(), "{FAILURE_MESSAGE}");
    let mut output = HookOutput::default();
    if matches!(client, "claude" | "codex" | "copilot" | "gemini") {
        output.stdout = format!(r#"{{"systemMessage":"{FAILURE_MESSAGE}"}}"#).into();
    }
    output
}

/// Sends the `request` frame to the supervisor, or else to a fallback process. Returns `None` if both fail.
fn fetch_output(state_directory: Option<&StateDirectory>, request: Vec<u8>, deadline: Deadline) -> Option<HookOutput> {
    if let Some(state_directory) = state_directory
        && request.len() <= limits::MAX_SUPERVISOR_REQUEST_BYTES
        && let Ok(response) = socket::send_request(state_directory, &request, SUPERVISOR_TIMEOUT)
        && let Some(output) = HookOutput::decode_body(&response)
    {
        return Some(output);
    }
    let timeout = deadline.get_remaining_time() + FALLBACK_TIMEOUT;
    HookOutput::decode_body(&run_fallback_process(state_directory, request, timeout).ok()?)
}

/// Starts the supervisor through a fallback process, as a hook would, unless it is already running.
///
/// Fails if the process cannot be spawned or does not reply within 7 seconds.
pub fn start_supervisor(state_directory: &StateDirectory) -> io::Result<()> {
    let request = IpcRequest::Hook(HookCall::default()).encode_frame();
    run_fallback_process(Some(state_directory), request, FALLBACK_TIMEOUT).map(drop)
}

/// Reads the payload from stdin, and returns it with whether it exceeded the message size limit and was truncated.
fn read_payload() -> io::Result<(Vec<u8>, bool)> {
    let mut stdin = platform::open_stdin();
    let mut payload = Vec::with_capacity(8 << 10);
    stdin.by_ref().take(limits::MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut payload)?;
    let is_truncated = payload.len() > limits::MAX_MESSAGE_BYTES;
    if is_truncated {
        payload.truncate(TRUNCATED_PAYLOAD_BYTES);
        // Drain a bounded amount of further input, so that the client's write does not fail.
        _ = io::copy(&mut stdin.take(4 * limits::MAX_MESSAGE_BYTES as u64), &mut io::sink());
    }
    Ok((payload, is_truncated))
}

/// Spawns `pathrule daemon answer`, writes the `request` frame to it and returns the body of its response. Kills
/// it after `timeout`.
fn run_fallback_process(
    state_directory: Option<&StateDirectory>,
    request: Vec<u8>,
    timeout: Duration,
) -> io::Result<Vec<u8>> {
    let executable = find_main_executable();
    let mut command = Command::new(&executable);
    // The process can outlive the hook, so it must not hold the client's pipes or its working directory open.
    command.args(["daemon", "answer"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    command.current_dir(executable.ancestors().last().filter(|root| root.has_root()).unwrap_or(Path::new("/")));
    if let Some(state_directory) = state_directory {
        command.env(env::PATHRULE_HOME, state_directory.get_root());
    }
    platform::detach_child(&mut command);
    let mut child = command.spawn()?;
    let (child_stdin, child_stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    socket::run_with_idle_timeout(timeout, move |_| socket::exchange_frames(child_stdin, child_stdout, &request))
        .inspect_err(|_| _ = child.kill())
}

/// Returns the path of `pathrule` in the hook's own directory, or else its bare name for a `PATH` lookup.
fn find_main_executable() -> PathBuf {
    let name = format!("pathrule{}", std::env::consts::EXE_SUFFIX);
    if let Ok(hook_path) = std::env::current_exe() {
        let sibling_path = files::resolve_path(&hook_path).with_file_name(&name);
        if sibling_path.is_file() {
            return sibling_path;
        }
    }
    name.into()
}
