//! A temporary git repository, home directory and state directory, with helpers that run the real executables in them.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pathrule_shared::{env, files};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The path of the `pathrule` executable under test.
pub const PATHRULE_EXECUTABLE: &str = env!("CARGO_BIN_EXE_pathrule");
/// The path of the `pathrule-hook` executable under test.
pub const HOOK_EXECUTABLE: &str = env!("CARGO_BIN_EXE_pathrule-hook");

const WAIT_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Substrings of supervisor warnings that do not indicate a defect. None is a message that Pathrule defines.
const IGNORED_WARNINGS: &[&str] = &[
    // The client disconnected: it only probed the socket, or it timed out on a loaded machine.
    "early eof",
    "Broken pipe",
    "Connection reset",
    "The pipe",
    // SQLite's busy timeout expired on a loaded machine.
    "database is locked",
    // The log field of a failed background sync, which is retried.
    " workspace=",
];

/// Returns the absolute path of `relative_path` in Pathrule's own source tree.
pub fn get_project_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative_path)
}

/// The isolated environment of one test.
///
/// When dropped, it stops its supervisor, and fails the test if the supervisor logged a panic or a failed request.
/// The hook's fallback process would otherwise hide both.
pub struct Sandbox {
    /// The root of the git repository, and the working directory of every command.
    pub repository: PathBuf,
    /// The value of `HOME`.
    pub home_directory: PathBuf,
    /// The value of `PATHRULE_HOME`. It does not exist until a command creates it.
    pub state_directory: PathBuf,
    allows_failed_requests: AtomicBool,
    _temporary_directory: TempDir,
}

impl Sandbox {
    /// Creates a git repository that is a workspace with no items.
    pub fn new() -> Self {
        let sandbox = Self::without_workspace();
        sandbox.write_file(".pathrule/config.toml", "version = 1\n");
        sandbox
    }

    /// Creates a git repository that has no `.pathrule` directory.
    pub fn without_workspace() -> Self {
        let temporary_directory = tempfile::tempdir().unwrap();
        let root = files::resolve_path(temporary_directory.path());
        let sandbox = Self {
            repository: root.join("repo"),
            home_directory: root.join("home"),
            state_directory: root.join("state"),
            allows_failed_requests: AtomicBool::new(false),
            _temporary_directory: temporary_directory,
        };
        fs::create_dir(&sandbox.repository).unwrap();
        fs::create_dir(&sandbox.home_directory).unwrap();
        sandbox.run_git(&["init", "-q", "-b", "main"]);
        sandbox
    }

    /// Resolves `path` against the repository root. An absolute `path` is returned unchanged.
    pub fn get_path(&self, path: &str) -> PathBuf {
        self.repository.join(path)
    }

    /// Writes `content` to `path`, resolved by [`Self::get_path`], and creates its parent directories.
    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.get_path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    /// Recursively copies the files in `source` to `destination`. Permissions are not preserved.
    #[cfg(unix)]
    pub fn copy_directory(&self, source: &Path, destination: &Path) {
        for entry in walkdir::WalkDir::new(source) {
            let path = entry.unwrap().into_path();
            if path.is_file() {
                let target = destination.join(path.strip_prefix(source).unwrap());
                self.write_file(target.to_str().unwrap(), fs::read(&path).unwrap());
            }
        }
    }

    /// Reads the UTF-8 file at `path`, resolved by [`Self::get_path`].
    pub fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.get_path(path)).unwrap()
    }

    /// Writes `.pathrule/rules/ID.md`. `front_matter` is YAML without the `---` delimiters.
    pub fn write_rule(&self, id: &str, front_matter: &str, body: &str) {
        self.write_item(&format!("rules/{id}.md"), front_matter, body);
    }

    /// Writes `.pathrule/memories/ID.md`. `front_matter` is YAML without the `---` delimiters.
    pub fn write_memory(&self, id: &str, front_matter: &str, body: &str) {
        self.write_item(&format!("memories/{id}.md"), front_matter, body);
    }

    /// Writes `.pathrule/skills/ID/SKILL.md`. `front_matter` is YAML without the `---` delimiters.
    pub fn write_skill(&self, id: &str, front_matter: &str, body: &str) {
        self.write_item(&format!("skills/{id}/SKILL.md"), front_matter, body);
    }

    fn write_item(&self, item_path: &str, front_matter: &str, body: &str) {
        self.write_file(&format!(".pathrule/{item_path}"), format!("---\n{front_matter}\n---\n{body}\n"));
    }

    /// Creates a command that runs `program` in the repository root. Its environment is cleared, except for the
    /// sandbox's directories and a `PATH` that starts with the executables under test.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut search_directories = vec![Path::new(PATHRULE_EXECUTABLE).parent().unwrap().to_path_buf()];
        search_directories.extend(std::env::split_paths(&env::get_variable("PATH").unwrap_or_default()));
        let search_path = std::env::join_paths(search_directories).unwrap();
        let mut command = Command::new(program);
        command.current_dir(&self.repository).env_clear().env("PATH", search_path).env("HOME", &self.home_directory);
        command.env(env::PATHRULE_HOME, &self.state_directory).env("GIT_CONFIG_NOSYSTEM", "1");
        // A debug build on a loaded machine must reach the same decisions.
        command.env(env::PATHRULE_HOOK_TIMEOUT_MS, "5000");
        if let Some(system_root) = env::get_variable("SystemRoot") {
            command.env("SystemRoot", system_root);
        }
        command
    }

    /// Runs git with `args` and a fixed author, asserts that it succeeds, and returns its stdout.
    pub fn run_git(&self, args: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        run_command(self.create_command("git").args(identity).args(args), "").assert_success().stdout
    }

    /// Stages and commits the whole working tree. The commit may be empty.
    pub fn commit_all(&self) {
        self.run_git(&["add", "-A"]);
        self.run_git(&["commit", "-q", "--allow-empty", "-m", "Change"]);
    }

    /// Runs `pathrule` with `args` and an empty stdin.
    pub fn run_pathrule(&self, args: &[&str]) -> ProcessOutput {
        run_command(self.create_command(PATHRULE_EXECUTABLE).args(args), "")
    }

    /// Runs `pathrule` with `args` and `--json`, and parses its stdout. The exit code is not checked.
    pub fn run_json(&self, args: &[&str]) -> Value {
        self.run_pathrule(&[args, &["--json"]].concat()).parse_json()
    }

    /// Runs `pathrule-hook CLIENT EVENT` with `payload` on stdin.
    pub fn run_hook(&self, client: &str, event: &str, payload: &Value) -> ProcessOutput {
        run_command(self.create_command(HOOK_EXECUTABLE).args([client, event]), payload.to_string())
    }

    /// Counts the inotify watches of the running supervisor.
    #[cfg(target_os = "linux")]
    pub fn count_supervisor_watches(&self) -> usize {
        let status = self.run_json(&["daemon", "status"]);
        let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", status["pid"])).unwrap();
        let fdinfo: String = descriptors.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok()).collect();
        fdinfo.matches("inotify wd:").count()
    }

    /// Sends `signal` to this sandbox's supervisor, which must be running.
    #[cfg(unix)]
    pub fn signal_supervisor(&self, signal: i32) -> SupervisorProcess {
        let pid = self.run_json(&["daemon", "status"])["pid"].as_i64().unwrap() as i32;
        let supervisor = SupervisorProcess(pid);
        supervisor.send_signal(signal);
        supervisor
    }

    /// Disables the check for failed requests, in a test that causes one on purpose. A panic still fails the test.
    pub fn allow_failed_requests(&self) {
        self.allows_failed_requests.store(true, Ordering::Relaxed);
    }

    /// Asserts that the supervisor logged no panic (level `ERROR`) and no failed request (level `WARN`).
    fn assert_no_supervisor_failures(&self) {
        let log_files = ["logs/supervisor.log.1", "logs/supervisor.log"];
        let log =
            log_files.map(|file| fs::read_to_string(self.state_directory.join(file)).unwrap_or_default()).concat();
        for line in log.lines() {
            let is_failure = match line.split_whitespace().nth(1) {
                Some("ERROR") => true,
                Some("WARN") if self.allows_failed_requests.load(Ordering::Relaxed) => false,
                Some("WARN") => !IGNORED_WARNINGS.iter().any(|warning| line.contains(warning)),
                _ => false,
            };
            assert!(!is_failure, "the supervisor logged a failure: {line}\n\nFull log:\n{log}");
        }
    }

    /// Creates a simulated Claude Code session whose working directory is the repository root.
    pub fn create_agent(&self, session_id: &str) -> Agent<'_> {
        let common_fields = json!({ "session_id": session_id, "transcript_path": "t.jsonl", "cwd": self.repository });
        Agent { sandbox: self, common_fields }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let mut command = self.create_command(PATHRULE_EXECUTABLE);
        _ = command.current_dir(&self.home_directory).args(["daemon", "stop"]).output();
        if !std::thread::panicking() {
            self.assert_no_supervisor_failures();
        }
    }
}

/// The process id of a sandbox's supervisor.
#[cfg(unix)]
pub struct SupervisorProcess(pub i32);

#[cfg(unix)]
impl SupervisorProcess {
    /// Runs `action`, then resumes the stopped supervisor with `SIGCONT`.
    pub fn resume_after(self, action: impl FnOnce()) {
        action();
        self.send_signal(libc::SIGCONT);
    }

    /// Sends `signal` to the supervisor. An error, such as the process having exited, is ignored.
    pub fn send_signal(&self, signal: i32) {
        // SAFETY: `kill` takes no pointers.
        unsafe { libc::kill(self.0, signal) };
    }
}

/// A simulated Claude Code session, which sends events to the hook executable.
#[derive(Clone)]
pub struct Agent<'a> {
    sandbox: &'a Sandbox,
    /// The fields included in every payload.
    common_fields: Value,
}

impl Agent<'_> {
    /// Returns a copy of this agent that sets `key`, such as `cwd` or `agent_id`, to `value` in every payload.
    pub fn with_field(&self, key: &str, value: impl serde::Serialize) -> Self {
        let mut agent = self.clone();
        agent.common_fields[key] = json!(value);
        agent
    }

    /// Builds a payload from `fields` and the common fields. `event` is the name used on the hook's command line.
    pub fn build_payload(&self, event: &str, mut fields: Value) -> Value {
        let words = if event == "prompt-submit" { "user-prompt-submit" } else { event }.split('-');
        fields["hook_event_name"] = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>().into();
        fields.as_object_mut().unwrap().extend(self.common_fields.as_object().unwrap().clone());
        fields
    }

    /// Sends `event` with `fields` to the hook, and asserts that the hook exits with code 0.
    pub fn send_event(&self, event: &str, fields: Value) -> ProcessOutput {
        self.sandbox.run_hook("claude", event, &self.build_payload(event, fields)).assert_success()
    }

    /// Sends `session-start`. `source` is `startup`, `resume`, `clear` or `compact`.
    pub fn start_session(&self, source: &str) -> ProcessOutput {
        self.send_event("session-start", json!({ "source": source }))
    }

    /// Sends `prompt-submit` with `prompt`.
    pub fn submit_prompt(&self, prompt: &str) -> ProcessOutput {
        self.send_event("prompt-submit", json!({ "prompt": prompt }))
    }

    /// Sends `pre-tool-use` for a call to `tool_name` with `tool_input`.
    pub fn send_tool_call(&self, tool_name: &str, tool_input: Value) -> ProcessOutput {
        self.send_event("pre-tool-use", json!({ "tool_name": tool_name, "tool_input": tool_input }))
    }

    /// Sends `pre-tool-use` for a `Read` of `path`, which is relative to the repository root.
    pub fn send_read_call(&self, path: &str) -> ProcessOutput {
        self.send_tool_call("Read", json!({ "file_path": self.sandbox.get_path(path) }))
    }

    /// Sends `pre-tool-use` for a `Write` of `content` to `path`. The file is not written.
    pub fn send_write_call(&self, path: &str, content: &str) -> ProcessOutput {
        self.send_tool_call("Write", json!({ "file_path": self.sandbox.get_path(path), "content": content }))
    }

    /// Sends `pre-tool-use` for a `Bash` call. `command` is only text in the payload, and is never executed.
    pub fn send_shell_call(&self, command: &str) -> ProcessOutput {
        self.send_tool_call("Bash", json!({ "command": command }))
    }
}

/// Polls `condition` until it returns true, and returns the elapsed time. Panics with `description` after 30 s.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) -> Duration {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < WAIT_TIMEOUT, "timed out after {WAIT_TIMEOUT:?} waiting until: {description}");
        std::thread::sleep(POLL_INTERVAL);
    }
    start_time.elapsed()
}

/// Runs `command` to completion with `stdin` as its input. Panics if it cannot be spawned or its output is not UTF-8.
pub fn run_command(command: &mut Command, stdin: impl AsRef<[u8]>) -> ProcessOutput {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut pipe, stdin) = (child.stdin.take().unwrap(), stdin.as_ref());
    let output = std::thread::scope(|scope| {
        // The write may fail, because a process may exit without reading its input.
        scope.spawn(move || _ = pipe.write_all(stdin));
        child.wait_with_output().unwrap()
    });
    ProcessOutput {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The exit status and captured output of a finished process.
#[derive(Debug)]
pub struct ProcessOutput {
    /// The exit code, or `None` if a signal terminated the process.
    pub status: Option<i32>,
    /// The captured standard output.
    pub stdout: String,
    /// The captured standard error.
    pub stderr: String,
}

impl ProcessOutput {
    /// Asserts that the exit code is 0.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    /// Parses stdout as JSON. Panics if it is invalid.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON: {error}: {self:#?}"))
    }

    /// Returns the text that a Claude Code reply adds to the model's context, or an empty string if there is none.
    pub fn get_context(&self) -> String {
        self.get_reply_field("additionalContext")
    }

    /// Returns the string `key` of a Claude Code reply's `hookSpecificOutput`, or an empty string if it is absent.
    pub fn get_reply_field(&self, key: &str) -> String {
        if self.stdout.is_empty() {
            return String::new();
        }
        self.parse_json()["hookSpecificOutput"][key].as_str().unwrap_or_default().into()
    }
}
