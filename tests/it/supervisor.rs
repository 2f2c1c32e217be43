//! The supervisor's lifecycle, and the behavior of the hook when the supervisor is absent or unresponsive.

use std::fs;

use pathrule_shared::env;
use serde_json::json;

use crate::sandbox::{HOOK_EXECUTABLE, PATHRULE_EXECUTABLE, Sandbox, run_command, wait_until};

fn create_sandbox_with_rule() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("api", "path: api", "Validate every input.");
    sandbox
}

/// Sends a read of `api/a.ts` in `session_id`, and returns whether the reply delivers the rule.
fn delivers_rule(sandbox: &Sandbox, session_id: &str) -> bool {
    sandbox.create_agent(session_id).send_read_call("api/a.ts").get_context().contains("Validate every input.")
}

#[test]
fn first_hook_starts_the_supervisor_and_deliveries_persist_after_it_stops() {
    let sandbox = create_sandbox_with_rule();
    assert_eq!(sandbox.run_pathrule(&["daemon", "status"]).status, Some(1));
    assert!(delivers_rule(&sandbox, "cold") && delivers_rule(&sandbox, "warm"));
    let status = sandbox.run_json(&["daemon", "status"]);
    assert_eq!(status["workspaces"], json!([{ "root": sandbox.repository, "items": 1 }]));
    assert!(sandbox.run_pathrule(&["daemon", "run"]).stderr.contains("running already"));

    assert_eq!(sandbox.run_json(&["daemon", "stop"])["pid"], status["pid"]);
    assert_eq!(sandbox.run_pathrule(&["daemon", "status"]).status, Some(1));
    assert!(!delivers_rule(&sandbox, "warm") && !delivers_rule(&sandbox, "cold"));
}

#[test]
fn sixteen_concurrent_hooks_start_one_supervisor_that_exits_when_idle() {
    let sandbox = &create_sandbox_with_rule();
    std::thread::scope(|scope| {
        for index in 0..16 {
            scope.spawn(move || {
                let payload = sandbox
                    .create_agent(&index.to_string())
                    .build_payload("session-start", json!({ "source": "startup" }));
                let mut hook = sandbox.create_command(HOOK_EXECUTABLE);
                hook.args(["claude", "session-start"]).env(env::PATHRULE_IDLE_SECONDS, "3");
                let context = run_command(&mut hook, payload.to_string()).assert_success().get_context();
                assert!(context.contains("pathrule_get_context"));
            });
        }
    });
    let read_log = || fs::read_to_string(sandbox.state_directory.join("logs/supervisor.log")).unwrap_or_default();
    wait_until("the idle supervisor exits", || read_log().contains("exiting: idle timeout expired"));
    assert_eq!(read_log().matches("listening").count(), 1, "{}", read_log());
}

#[test]
fn malformed_input_never_blocks_the_agent() {
    let sandbox = create_sandbox_with_rule();
    let payload = sandbox.create_agent("s").build_payload("pre-tool-use", json!({ "tool_name": "Read" })).to_string();
    let inputs = [
        Vec::new(),
        payload.as_bytes()[..payload.len() / 2].into(),
        b"\xff\xfe\0 not json".into(),
        b"[1, 2]".into(),
        br#"{"session_id": 5, "cwd": [], "tool_name": null, "tool_input": "x"}"#.into(),
        "[".repeat(100_000).into_bytes(),
        vec![b'x'; 70 << 20],
    ];
    for input in &inputs {
        let reply = run_command(sandbox.create_command(HOOK_EXECUTABLE).args(["claude", "pre-tool-use"]), input)
            .assert_success();
        assert_eq!((reply.stdout.as_str(), reply.stderr.as_str()), ("", ""));
    }
    for args in [&[][..], &["claude"], &["nobody", "pre-tool-use"], &["claude", "never"], &["--help", "x", "y"]] {
        assert_eq!(
            run_command(sandbox.create_command(HOOK_EXECUTABLE).args(args), &payload).assert_success().stdout,
            ""
        );
    }
    assert!(delivers_rule(&sandbox, "after"));
}

#[test]
fn hook_delivers_items_when_the_state_directory_cannot_be_created() {
    let sandbox = create_sandbox_with_rule();
    fs::write(&sandbox.state_directory, "a file is in the way").unwrap();
    assert!(delivers_rule(&sandbox, "s"));
}

#[test]
fn corrupt_database_is_quarantined() {
    let sandbox = create_sandbox_with_rule();
    let data_directory = sandbox.state_directory.join("data");
    fs::create_dir_all(&data_directory).unwrap();
    fs::write(data_directory.join("sessions.db"), "not a database ".repeat(100)).unwrap();
    assert!(delivers_rule(&sandbox, "s") && !delivers_rule(&sandbox, "s"));
    let file_contents = fs::read_dir(&data_directory).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    assert_eq!(file_contents.filter(|bytes| bytes.starts_with(b"not a database")).count(), 1);
}

#[test]
fn supervisor_starts_with_a_long_state_directory_path() {
    let mut sandbox = create_sandbox_with_rule();
    sandbox.state_directory = sandbox.state_directory.join("long-".repeat(30));
    assert!(delivers_rule(&sandbox, "s"));
    sandbox.run_pathrule(&["daemon", "status"]).assert_success();
}

#[test]
fn hook_warns_the_user_when_the_main_executable_is_missing() {
    let sandbox = create_sandbox_with_rule();
    let isolated_hook = sandbox.home_directory.join(format!("pathrule-hook{}", std::env::consts::EXE_SUFFIX));
    fs::hard_link(HOOK_EXECUTABLE, &isolated_hook)
        .or_else(|_| fs::copy(HOOK_EXECUTABLE, &isolated_hook).map(drop))
        .unwrap();
    let reply =
        run_command(sandbox.create_command(&isolated_hook).args(["claude", "session-start"]).env("PATH", ""), "{}")
            .assert_success();
    assert!(reply.stdout.starts_with(r#"{"systemMessage":"Pathrule could not check"#));
    assert_eq!(run_command(sandbox.create_command(PATHRULE_EXECUTABLE).args(["daemon", "status"]), "").status, Some(1));
}

/// Sends a hook event that the supervisor rejects, because `cwd` does not exist. The fallback process handles it.
fn cause_failed_request(sandbox: &Sandbox) {
    sandbox.create_agent("s").start_session("startup");
    sandbox.create_agent("s").with_field("cwd", sandbox.home_directory.join("missing")).submit_prompt("Hello");
}

#[test]
#[should_panic(expected = "the supervisor logged a failure")]
fn sandbox_detects_a_failed_request() {
    cause_failed_request(&Sandbox::new());
}

#[test]
fn sandbox_accepts_an_allowed_failed_request() {
    let sandbox = Sandbox::new();
    sandbox.allow_failed_requests();
    cause_failed_request(&sandbox);
}

#[test]
#[should_panic(expected = "the supervisor logged a failure")]
fn sandbox_detects_a_logged_panic_even_if_failed_requests_are_allowed() {
    let sandbox = Sandbox::new();
    sandbox.allow_failed_requests();
    let entry = "2027-01-01T00:00:00.000000Z ERROR panicked at src/main.rs:1:1:\nindex out of bounds\n";
    sandbox.write_file(sandbox.state_directory.join("logs/supervisor.log").to_str().unwrap(), entry);
}

#[cfg(unix)]
mod unix {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn resumed_supervisor_loads_the_deliveries_of_the_fallback_process() {
        let sandbox = create_sandbox_with_rule();
        sandbox.create_agent("s").start_session("startup");
        sandbox
            .signal_supervisor(libc::SIGSTOP)
            .resume_after(|| assert!(delivers_rule(&sandbox, "s") && !delivers_rule(&sandbox, "s")));
        assert!(!delivers_rule(&sandbox, "s") && delivers_rule(&sandbox, "other"));
    }

    #[test]
    fn compaction_sent_while_suspended_is_not_replayed() {
        let sandbox = create_sandbox_with_rule();
        sandbox.create_agent("s").start_session("startup");
        sandbox.signal_supervisor(libc::SIGSTOP).resume_after(|| {
            sandbox.create_agent("s").start_session("compact");
            assert!(delivers_rule(&sandbox, "s"));
        });
        assert!(delivers_rule(&sandbox, "other") && !delivers_rule(&sandbox, "s"));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn stop_terminates_a_suspended_supervisor() {
        let sandbox = create_sandbox_with_rule();
        sandbox.create_agent("s").start_session("startup");
        let pid = sandbox.signal_supervisor(libc::SIGSTOP).0;
        assert_eq!(sandbox.run_json(&["daemon", "stop"])["pid"], pid);
        assert_eq!(sandbox.run_json(&["daemon", "status"])["running"], false);
    }

    #[test]
    fn killed_supervisor_is_replaced() {
        let sandbox = create_sandbox_with_rule();
        assert!(delivers_rule(&sandbox, "s"));
        let pid = sandbox.signal_supervisor(libc::SIGKILL).0;
        wait_until("another supervisor runs", || {
            assert!(!delivers_rule(&sandbox, "s"));
            sandbox.run_json(&["daemon", "status"])["pid"].as_i64().is_some_and(|new_pid| new_pid != i64::from(pid))
        });
    }

    #[test]
    fn removed_socket_is_bound_again() {
        let sandbox = create_sandbox_with_rule();
        sandbox.create_agent("s").start_session("startup");
        let status = sandbox.run_json(&["daemon", "status"]);
        let socket = sandbox.state_directory.join(format!("run/{}.sock", status["build"].as_str().unwrap()));
        fs::remove_file(&socket).unwrap();
        assert!(delivers_rule(&sandbox, "s"));
        wait_until("the socket is recreated", || socket.exists());
        assert_eq!(sandbox.run_json(&["daemon", "status"])["pid"], status["pid"]);
    }

    #[test]
    fn state_is_private_even_in_a_world_readable_directory() {
        let sandbox = create_sandbox_with_rule();
        fs::create_dir(&sandbox.state_directory).unwrap();
        assert!(delivers_rule(&sandbox, "s"));
        sandbox.run_pathrule(&["daemon", "status"]).assert_success();
        for entry in fs::read_dir(&sandbox.state_directory).unwrap().map(Result::unwrap) {
            assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        }
    }

    #[test]
    fn hook_waits_for_late_payload_and_reports_unfinished_one() {
        let sandbox = create_sandbox_with_rule();
        let payload = sandbox.create_agent("s").build_payload("session-start", json!({})).to_string();
        for (text, expected) in [(&payload[..], "pathrule_get_context"), (&payload[..10], "could not check this step")]
        {
            let mut command = sandbox.create_command(HOOK_EXECUTABLE);
            let mut hook =
                command.args(["claude", "session-start"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let mut stdin = hook.stdin.take().unwrap();
            std::thread::sleep(std::time::Duration::from_secs(1));
            write!(stdin, "{text}").unwrap();
            assert!(String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap().contains(expected), "{text}");
        }
    }

    #[test]
    fn hook_replies_when_stdin_is_never_closed() {
        let sandbox = create_sandbox_with_rule();
        let mut command = sandbox.create_command(HOOK_EXECUTABLE);
        let mut hook =
            command.args(["claude", "session-start"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdin = hook.stdin.take().unwrap();
        write!(stdin, "{}", sandbox.create_agent("s").build_payload("session-start", json!({}))).unwrap();
        assert!(String::from_utf8(hook.wait_with_output().unwrap().stdout).unwrap().contains("pathrule_get_context"));
    }
}
