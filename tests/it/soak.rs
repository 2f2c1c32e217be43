//! Many agents in many workspaces, while items are edited, branches are switched, and the supervisor is killed,
//! suspended and replaced by another build. The long run is
//! `SOAK_CALLS=100000 cargo test --release --test it soak -- --nocapture`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use fastrand::Rng;
use pathrule_shared::{env, files};
use serde_json::{Value, json};

use crate::sandbox::{HOOK_EXECUTABLE, PATHRULE_EXECUTABLE, ProcessOutput, Sandbox, run_command};

const AGENT_COUNT: u64 = 16;
const WORKSPACE_COUNT: usize = 20;
const BRANCHES: [&str; 2] = ["main", "topic"];
const MAX_RESIDENT_BYTES: u64 = 200 << 20;
const MAX_DESCRIPTORS: u64 = 100;
const MAX_STATE_BYTES: u64 = 64 << 20;

struct Workspace {
    sandbox: Sandbox,
    /// The latest version of the rule `live` whose write has completed.
    saved_version: AtomicU64,
    /// Twice the number of completed branch switches, plus one while a switch is in progress.
    switch_sequence: AtomicUsize,
}

struct Soak {
    workspaces: Vec<Workspace>,
    /// The executable directories of two builds.
    build_directories: [PathBuf; 2],
    /// The index in `build_directories` of the build that is in use.
    active_build_index: AtomicUsize,
    remaining_calls: AtomicU64,
    max_latency_micros: AtomicU64,
}

#[derive(Debug, Default)]
struct SupervisorStatistics {
    fault_count: u64,
    resident_bytes: u64,
    descriptor_count: u64,
}

impl Workspace {
    fn new(state_directory: Option<&Path>) -> Self {
        let mut sandbox = Sandbox::new();
        if let Some(state_directory) = state_directory {
            sandbox.state_directory = state_directory.to_owned();
        }
        sandbox.write_file(".gitignore", "live.md\nmemories/\n.tmp*\n");
        sandbox.write_rule(
            "logger",
            "path: web\nforbid_text: console\\.log\nforbid_command: git push --force",
            "Use log.",
        );
        for branch in BRANCHES {
            sandbox.run_git(&["checkout", "-qB", branch]);
            sandbox.write_rule("branch", "path: api", &format!("On {branch}."));
            sandbox.commit_all();
        }
        sandbox.run_git(&["checkout", "-q", BRANCHES[0]]);
        let workspace = Self { sandbox, saved_version: AtomicU64::new(0), switch_sequence: AtomicUsize::new(0) };
        workspace.save_next_version();
        workspace
    }

    fn save_next_version(&self) {
        let version = self.saved_version.load(SeqCst) + 1;
        let text = format!("---\npath: api\n---\nVersion {version}.");
        files::write_atomically(&self.sandbox.get_path(".pathrule/rules/live.md"), text.as_bytes()).unwrap();
        self.saved_version.store(version, SeqCst);
    }

    fn switch_branch(&self) {
        let next = self.switch_sequence.fetch_add(1, SeqCst) / 2 + 1;
        self.sandbox.run_git(&["checkout", "-q", BRANCHES[next % 2]]);
        self.switch_sequence.fetch_add(1, SeqCst);
    }
}

impl Soak {
    fn get_executable_path(&self, name: &str) -> PathBuf {
        self.build_directories[self.active_build_index.load(SeqCst)].join(name)
    }

    fn is_running(&self) -> bool {
        self.remaining_calls.load(SeqCst) > 0
    }

    fn run_hook(&self, sandbox: &Sandbox, session_id: u64, tool: &str, input: Value) -> ProcessOutput {
        let agent = sandbox.create_agent(&session_id.to_string()).with_field("cwd", sandbox.get_path("web"));
        let payload = agent.build_payload("pre-tool-use", json!({ "tool_name": tool, "tool_input": input }));
        let start_time = Instant::now();
        let reply = run_command(
            sandbox.create_command(self.get_executable_path("pathrule-hook")).args(["claude", "pre-tool-use"]),
            payload.to_string(),
        );
        self.max_latency_micros.fetch_max(start_time.elapsed().as_micros() as u64, SeqCst);
        reply.assert_success()
    }

    fn simulate_agent(&self, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        while self.remaining_calls.try_update(SeqCst, SeqCst, |remaining| remaining.checked_sub(1)).is_ok() {
            let workspace = &self.workspaces[rng.usize(..WORKSPACE_COUNT)];
            let sandbox = &workspace.sandbox;
            let build_write_input = |content| json!({ "file_path": sandbox.get_path("web/a.ts"), "content": content });
            let (tool, input, expected) = match rng.u8(..6) {
                0 => ("Write", build_write_input("console.log(1)"), "deny"),
                1 => ("Bash", json!({ "command": "git add -A && git push --force" }), "deny"),
                2 => ("Write", build_write_input("log.info(1)"), ""),
                3 => ("Bash", json!({ "command": "git push" }), ""),
                _ => {
                    self.assert_context_is_current(workspace, rng.u64(..));
                    continue;
                }
            };
            let reply = self.run_hook(sandbox, seed, tool, input);
            assert_eq!(reply.get_reply_field("permissionDecision"), expected, "{reply:?}");
        }
    }

    fn assert_context_is_current(&self, workspace: &Workspace, session_id: u64) {
        let (saved_version, switch_sequence) =
            (workspace.saved_version.load(SeqCst), workspace.switch_sequence.load(SeqCst));
        let input = json!({ "file_path": workspace.sandbox.get_path("api/a.ts") });
        let context = self.run_hook(&workspace.sandbox, session_id, "Read", input).get_context();
        let delivered_version =
            context.split_once("Version ").and_then(|(_, rest)| rest.split('.').next()?.parse::<u64>().ok());
        assert!(delivered_version >= Some(saved_version), "version {saved_version} was saved: {context}");
        if switch_sequence % 2 == 0 && workspace.switch_sequence.load(SeqCst) == switch_sequence {
            assert!(context.contains(&format!("On {}.", BRANCHES[switch_sequence / 2 % 2])), "{context}");
        }
    }

    /// Switches branches, edits rules and adds memories. Returns the memories whose writes were acknowledged.
    fn simulate_user(&self) -> Vec<(&Sandbox, String)> {
        let mut rng = Rng::with_seed(AGENT_COUNT);
        let mut written = Vec::new();
        while self.is_running() || written.is_empty() {
            let workspace = &self.workspaces[rng.usize(..WORKSPACE_COUNT)];
            match rng.u8(..8) {
                0 | 1 => workspace.switch_branch(),
                2 => {
                    let mut command = workspace.sandbox.create_command(self.get_executable_path("pathrule"));
                    let title = format!("Note {}", written.len());
                    command.args(["add", "memory", "--json", "--path", "/docs", "--title", &title]);
                    let result = run_command(&mut command, "Worth keeping.").assert_success().parse_json();
                    let id = result["id"].as_str().unwrap().to_owned();
                    written.push((&workspace.sandbox, id));
                }
                _ => workspace.save_next_version(),
            }
            std::thread::sleep(Duration::from_millis(rng.u64(..20)));
        }
        written
    }

    /// Kills, suspends and replaces the supervisor in rotation, and samples its resource usage before each fault.
    fn inject_supervisor_faults(&self) -> SupervisorStatistics {
        let mut rng = Rng::with_seed(AGENT_COUNT + 1);
        let mut statistics = SupervisorStatistics::default();
        while self.is_running() {
            // Every tenth interval is long, so that a leak can accumulate.
            let calls_until_fault = if statistics.fault_count % 10 == 9 {
                10_000
            } else {
                rng.u64(20..120) + 20 * statistics.fault_count.min(30)
            };
            let threshold = self.remaining_calls.load(SeqCst).saturating_sub(calls_until_fault);
            while self.remaining_calls.load(SeqCst) > threshold {
                std::thread::sleep(Duration::from_millis(5));
            }
            let Some(pid) = self.run_daemon_command(self.get_executable_path("pathrule"), "status")["pid"].as_i64()
            else {
                continue;
            };
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
            let peak_kib = status
                .lines()
                .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
            statistics.resident_bytes = statistics.resident_bytes.max(peak_kib.unwrap() << 10);
            statistics.descriptor_count =
                statistics.descriptor_count.max(fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as u64);

            let supervisor = crate::sandbox::SupervisorProcess(pid as i32);
            match statistics.fault_count % 3 {
                0 => supervisor.send_signal(libc::SIGKILL),
                1 => {
                    supervisor.send_signal(libc::SIGSTOP);
                    supervisor.resume_after(|| std::thread::sleep(Duration::from_millis(rng.u64(200..800))));
                }
                _ => _ = self.active_build_index.fetch_xor(1, SeqCst),
            }
            statistics.fault_count += 1;
        }
        statistics
    }

    fn run_daemon_command(&self, program: PathBuf, action: &str) -> Value {
        let reply =
            run_command(self.workspaces[0].sandbox.create_command(program).args(["daemon", action, "--json"]), "");
        serde_json::from_str(&reply.stdout).unwrap_or_default()
    }
}

impl Drop for Soak {
    fn drop(&mut self) {
        self.run_daemon_command(self.build_directories[1].join("pathrule"), "stop");
    }
}

/// Copies both executables with a different build id, and returns their directory.
fn create_second_build(sandbox: &Sandbox) -> PathBuf {
    let build = env!("PATHRULE_BUILD");
    for program in [PATHRULE_EXECUTABLE, HOOK_EXECUTABLE] {
        let copy = sandbox.home_directory.join(Path::new(program).file_name().unwrap());
        // A child process makes the copy: executing a file that this process had open for writing can fail with
        // `ETXTBSY`.
        run_command(sandbox.create_command("cp").arg(program).arg(&copy), "").assert_success();
        let substitution = format!("s/{build}/{}/g", "0".repeat(build.len()));
        run_command(sandbox.create_command("sed").args(["-i", &substitution]).arg(&copy), "").assert_success();
    }
    sandbox.home_directory.clone()
}

#[test]
fn hooks_stay_correct_and_writes_persist_under_supervisor_faults() {
    let calls = env::get_string_variable("SOAK_CALLS").map_or(900, |calls| calls.parse().unwrap());
    let mut workspaces = vec![Workspace::new(None)];
    let state_directory = workspaces[0].sandbox.state_directory.clone();
    workspaces.extend((1..WORKSPACE_COUNT).map(|_| Workspace::new(Some(&state_directory))));
    let build_directories =
        [Path::new(HOOK_EXECUTABLE).parent().unwrap().to_owned(), create_second_build(&workspaces[0].sandbox)];
    let soak = &Soak {
        workspaces,
        build_directories,
        active_build_index: 0.into(),
        remaining_calls: calls.into(),
        max_latency_micros: 0.into(),
    };

    let (written, statistics) = std::thread::scope(|scope| {
        let (user, fault_injector) =
            (scope.spawn(|| soak.simulate_user()), scope.spawn(|| soak.inject_supervisor_faults()));
        let agents: Vec<_> = (0..AGENT_COUNT).map(|seed| scope.spawn(move || soak.simulate_agent(seed))).collect();
        let outcomes: Vec<_> = agents.into_iter().map(|agent| agent.join()).collect();
        soak.remaining_calls.store(0, SeqCst);
        assert!(outcomes.iter().all(Result::is_ok), "an agent received an incorrect reply");
        (user.join().unwrap(), fault_injector.join().unwrap())
    });

    for (sandbox, id) in &written {
        assert!(sandbox.run_pathrule(&["show", id]).assert_success().stdout.contains("Worth keeping."));
        sandbox.run_pathrule(&["history", id]).assert_success();
    }
    let files = walkdir::WalkDir::new(&state_directory).into_iter().flatten();
    let state_bytes: u64 = files.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum();
    let max_latency = Duration::from_micros(soak.max_latency_micros.load(SeqCst));
    println!(
        "{calls} calls, {} writes, slowest hook {max_latency:?}, {state_bytes} bytes of state, {statistics:?}",
        written.len()
    );
    assert!(statistics.fault_count >= 3, "expected each of the 3 kinds of fault to be injected: {statistics:?}");
    assert!(
        statistics.resident_bytes < MAX_RESIDENT_BYTES && statistics.descriptor_count < MAX_DESCRIPTORS,
        "{statistics:?}"
    );
    assert!(state_bytes < MAX_STATE_BYTES);
}
