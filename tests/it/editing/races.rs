//! Concurrent writers, and writers that are killed during a write.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::mcp::client::get_field_values;
use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox};

const WRITER_COUNT: usize = 16;

/// Runs `task` on [`WRITER_COUNT`] threads and returns the results. Each gets its index and a shared start barrier.
fn run_concurrently<T: Send>(task: impl Fn(usize, &Barrier) -> T + Sync) -> Vec<T> {
    let (task, barrier) = (&task, &Barrier::new(WRITER_COUNT));
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..WRITER_COUNT).map(|index| scope.spawn(move || task(index, barrier))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn exactly_one_concurrent_update_of_same_version_succeeds() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("note", "title: Note", "Text");
    let version = sandbox.run_json(&["show", "note"])["version"].clone();
    let results = run_concurrently(|index, barrier| {
        let mut client = sandbox.connect_mcp();
        barrier.wait();
        client.call_tool(
            "update_memory",
            json!({ "memory_id": "note", "content": index.to_string(), "expected_version_id": version }),
        )
    });
    let winner_index = results.iter().position(|result| result["ok"] == true).unwrap();
    let conflicts_with_winner =
        |result: &&Value| result["error"]["current_version_id"] == results[winner_index]["version_id"];
    assert_eq!(results.iter().filter(conflicts_with_winner).count(), WRITER_COUNT - 1, "{results:#?}");
    assert_eq!(sandbox.run_json(&["show", "note"])["body"], winner_index.to_string());
    assert_eq!(get_field_values(&sandbox.run_json(&["history"])["changes"], "action"), ["update"]);
}

#[test]
fn concurrent_appends_and_adds_are_all_applied() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("note", "title: Note", "");
    let ids = run_concurrently(|index, barrier| {
        barrier.wait();
        sandbox.run_pathrule(&["edit", "note", "--append", &format!("- {index}")]).assert_success();
        sandbox.add_memory("Same", &["--allow-duplicate"])
    });
    assert_eq!(BTreeSet::from_iter(ids).len(), WRITER_COUNT);
    assert_eq!(sandbox.run_json(&["show", "note"])["body"].as_str().unwrap().lines().count(), WRITER_COUNT);
}

#[test]
fn killed_writer_leaves_complete_file_and_consistent_history() {
    let sandbox = Sandbox::new();
    let file = ".pathrule/memories/note.md";
    sandbox.write_memory("note", "title: Note", &"A line of the text.\n".repeat(200));
    let mut versions = vec![sandbox.read_file(file)];
    let mut random = fastrand::Rng::with_seed(3);
    let mut full_run_duration = None;
    for round in 0..40 {
        let start_time = Instant::now();
        let mut command = sandbox.create_command(PATHRULE_EXECUTABLE);
        let mut writer =
            command.args(["edit", "note", "--append", &round.to_string()]).stdout(Stdio::null()).spawn().unwrap();
        if let Some(full_run_duration) = full_run_duration {
            std::thread::sleep(Duration::mul_f64(full_run_duration, random.f64() * 1.2));
            writer.kill().unwrap();
        }
        writer.wait().unwrap();
        full_run_duration.get_or_insert(start_time.elapsed());
        let (previous_text, current_text) = (&versions[versions.len() - 1], sandbox.read_file(file));
        if current_text != *previous_text {
            assert_eq!(current_text, format!("{}\n\n{round}\n", previous_text.trim_end()));
            versions.push(current_text);
        }
    }
    let history = sandbox.run_json(&["history", "note", "-n", "99"]);
    versions.reverse();
    assert_eq!(get_field_values(&history["changes"], "after"), versions[..versions.len() - 1]);
    assert_eq!(get_field_values(&history["changes"], "before"), versions[1..]);
    assert_eq!(std::fs::read_dir(sandbox.get_path(".pathrule/memories")).unwrap().count(), 1);
}
