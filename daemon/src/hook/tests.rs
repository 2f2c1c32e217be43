//! Tests of `handle_hook` that control when and whether the response is sent.

use std::io;

use pathrule_shared::ipc::HookCall;
use serde_json::json;

use super::{DeferredWork, handle_hook};
use crate::state::DaemonState;
use crate::test_support::Scratch;
use crate::workspaces::ProcessLifetime;

fn create_state(scratch: &Scratch) -> DaemonState {
    DaemonState::new(Some(scratch.state_directory.clone()), ProcessLifetime::SingleRequest)
}

/// Sends a `Write` call for `web/a.ts`. Returns the output, and the deferred work unless `send_result` is an error.
fn send_write_call(
    scratch: &Scratch,
    state: &DaemonState,
    send_result: io::Result<()>,
) -> (String, Option<DeferredWork>) {
    let input = json!({ "file_path": "web/a.ts", "content": "console.log(eval(x))" });
    let payload =
        json!({ "session_id": "s", "cwd": scratch.root, "tool_name": "Write", "tool_input": input }).to_string();
    let call = HookCall {
        client: "claude",
        event: "pre-tool-use",
        is_user_hook: false,
        cwd: scratch.root.clone(),
        payload: payload.as_bytes(),
        ..HookCall::default()
    };
    let mut stdout = String::new();
    let result = handle_hook(state, &call, None, |output| {
        stdout = String::from_utf8(output.stdout).unwrap();
        send_result
    });
    (stdout, result.ok())
}

#[test]
fn records_delivery_only_after_response_is_sent() {
    let scratch = Scratch::new();
    scratch.write_file(".pathrule/memories/note.md", "---\npath: web\n---\nThe note.\n");
    let state = create_state(&scratch);
    assert!(send_write_call(&scratch, &state, Err(io::ErrorKind::BrokenPipe.into())).0.contains("The note."));
    assert!(send_write_call(&scratch, &state, Ok(())).0.contains("The note."));
    assert_eq!(send_write_call(&scratch, &state, Ok(())).0, "");
}

#[test]
fn denies_without_accessing_history_database() {
    let scratch = Scratch::new();
    scratch.write_file(".pathrule/rules/no-console.md", "---\nforbid_text: console\n---\n");
    scratch.write_file(".pathrule/rules/no-eval.md", "---\nforbid_text: eval\n---\n");
    let history_path = scratch.state_directory.get_root().join("data/history.db");
    let state = create_state(&scratch);

    let (stdout, deferred_work) = send_write_call(&scratch, &state, Ok(()));
    assert!(stdout.contains(r#""deny""#) && !history_path.exists(), "{stdout}");

    deferred_work.unwrap().run_deferred_work(&state);
    let history = rusqlite::Connection::open(history_path).unwrap();
    assert_eq!(history.query_row("SELECT count(*) FROM activity", [], |row| row.get(0)), Ok(2));
}
