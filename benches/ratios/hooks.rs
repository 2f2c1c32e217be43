//! Hook latency: with a running supervisor (warm), without one (cold), after a save, and with eight concurrent agents.
//! Each call is the first of its session.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::generate::{GeneratedWorkspace, generate_workspace};
use crate::sandbox::{HOOK_EXECUTABLE, Sandbox};
use crate::timer::{Samples, report_figure};

/// The number of samples for a measurement with a running supervisor.
pub const WARM_ROUNDS: usize = 600;
/// The number of samples for a measurement that loads or reloads the workspace in each round.
pub const COLD_ROUNDS: usize = 40;
const AGENT_COUNT: u64 = 8;

/// A function that builds the event-specific fields of a payload.
pub type FieldBuilder = fn(&GeneratedWorkspace, &mut Rng) -> Value;

/// Builds the fields of a session start.
pub fn build_start_fields(_: &GeneratedWorkspace, _: &mut Rng) -> Value {
    json!({ "source": "startup" })
}

/// Builds the fields of a `Read` call on a random file.
pub fn build_read_fields(workspace: &GeneratedWorkspace, rng: &mut Rng) -> Value {
    let file_path = workspace.sandbox.get_path(&workspace.choose_file(rng));
    json!({ "tool_name": "Read", "tool_input": { "file_path": file_path } })
}

fn build_read_result_fields(workspace: &GeneratedWorkspace, rng: &mut Rng) -> Value {
    let mut fields = build_read_fields(workspace, rng);
    fields["tool_response"] =
        json!({ "type": "text", "file": { "content": workspace.vocabulary.generate_text(rng, 8000) } });
    fields
}

/// Builds the fields of a `Bash` call that reads a random file.
pub fn build_shell_fields(workspace: &GeneratedWorkspace, rng: &mut Rng) -> Value {
    let command = format!("sed -n 1,40p {} | head", workspace.choose_file(rng));
    json!({ "tool_name": "Bash", "tool_input": { "command": command } })
}

/// Builds the fields of a prompt that contains the title of a random item.
pub fn build_prompt_fields(workspace: &GeneratedWorkspace, rng: &mut Rng) -> Value {
    let item = rng.choice(&workspace.items).unwrap();
    let phrase = workspace.vocabulary.generate_phrase(rng, 5);
    json!({ "prompt": format!("please change how we {} and {phrase}", item.title) })
}

/// Times one hook call in a new session, and returns whether its reply delivered context.
fn time_hook_call(
    samples: &mut Samples,
    workspace: &GeneratedWorkspace,
    rng: &mut Rng,
    event: &str,
    fields: FieldBuilder,
) -> bool {
    let sandbox = &workspace.sandbox;
    let payload =
        sandbox.create_agent(&format!("{:x}", rng.u128(..))).build_payload(event, fields(workspace, rng)).to_string();
    samples
        .time_against_cat(sandbox, sandbox.create_command(HOOK_EXECUTABLE).args(["claude", event]), payload.as_bytes())
        .contains("additionalContext")
}

/// Times `rounds` hook calls for `event`, and calls `before_round` with the round index before each. Panics unless more
/// than half of the calls deliver context.
pub fn measure_hook(
    workspace: &GeneratedWorkspace,
    rng: &mut Rng,
    rounds: usize,
    event: &str,
    fields: FieldBuilder,
    before_round: impl Fn(usize),
) -> Samples {
    let mut samples = Samples::default();
    let mut delivery_count = 0;
    for round in 0..rounds {
        before_round(round);
        if time_hook_call(&mut samples, workspace, rng, event, fields) {
            delivery_count += 1;
        }
    }
    // A prompt that contains only common words may correctly match no item.
    assert!(delivery_count * 2 > rounds, "only {delivery_count} of {rounds} {event} hooks delivered context");
    samples
}

/// Measures each event with a running supervisor, at each of the workspace `sizes`.
pub fn measure_warm_hooks(sizes: &[usize]) {
    for &size in sizes {
        let workspace = generate_workspace(size, 1);
        workspace.warm_up();
        let rng = &mut Rng::with_seed(2);
        for (name, event, fields, target) in [
            ("session start", "session-start", build_start_fields as FieldBuilder, 1.5),
            ("before a read", "pre-tool-use", build_read_fields, 1.5),
            ("after a read, with 8 KB of result", "post-tool-use", build_read_result_fields, 1.5),
            ("before a shell command", "pre-tool-use", build_shell_fields, 1.5),
            ("prompt", "prompt-submit", build_prompt_fields, 2.0),
        ] {
            measure_hook(&workspace, rng, WARM_ROUNDS, event, fields, |_| {}).print_report(name, size, Some(target));
        }
        let save_rule = |round| workspace.sandbox.write_rule("saved", "title: Saved", &format!("Version {round}"));
        measure_hook(&workspace, rng, COLD_ROUNDS, "pre-tool-use", build_read_fields, save_rule).print_report(
            "first hook after a save",
            size,
            Some(30.0),
        );
        report_figure("supervisor memory", size, &format_supervisor_memory(&workspace.sandbox));
    }
}

/// Measures each event without a supervisor, at 200 items and at each larger value of `sizes`.
pub fn measure_cold_hooks(sizes: &[usize]) {
    for size in [200].into_iter().chain(sizes.iter().copied().filter(|&size| size > 200)) {
        let workspace = generate_workspace(size, 3);
        let rng = &mut Rng::with_seed(4);
        let stop_supervisor = |_| _ = workspace.sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
        let rounds = (COLD_ROUNDS * 2000 / size).clamp(3, COLD_ROUNDS);
        for (name, event, fields) in [
            ("no supervisor: session start", "session-start", build_start_fields as FieldBuilder),
            ("no supervisor: before a read", "pre-tool-use", build_read_fields),
            ("no supervisor: prompt", "prompt-submit", build_prompt_fields),
        ] {
            let target = (size == 200).then_some(15.0);
            measure_hook(&workspace, rng, rounds, event, fields, stop_supervisor).print_report(name, size, target);
        }
        report_figure("supervisor memory", size, &format_supervisor_memory(&workspace.sandbox));
    }
}

/// Measures reads and prompts from eight concurrent agents, at each of the workspace `sizes`.
pub fn measure_concurrent_hooks(sizes: &[usize]) {
    for &size in sizes {
        let workspace = &generate_workspace(size, 5);
        workspace.warm_up();
        for (name, event, fields) in [
            ("8 agents: before a read", "pre-tool-use", build_read_fields as FieldBuilder),
            ("8 agents: prompt", "prompt-submit", build_prompt_fields),
        ] {
            let mut all_samples = Samples::default();
            std::thread::scope(|scope| {
                let spawn_agent = |_| {
                    scope
                        .spawn(move || measure_hook(workspace, &mut Rng::new(), WARM_ROUNDS / 2, event, fields, |_| {}))
                };
                let agents: Vec<_> = (0..AGENT_COUNT).map(spawn_agent).collect();
                for agent in agents {
                    all_samples.merge_samples(agent.join().unwrap());
                }
            });
            all_samples.print_report(name, size, None);
        }
    }
}

/// Returns the resident memory of the running supervisor, formatted in megabytes.
pub fn format_supervisor_memory(sandbox: &Sandbox) -> String {
    let pid = sandbox.run_json(&["daemon", "status"])["pid"].to_string();
    let output = crate::sandbox::run_command(sandbox.create_command("ps").args(["-o", "rss=", "-p", &pid]), "");
    format!("{:.1} MB resident", output.stdout.trim().parse::<f64>().unwrap() * 1024.0 / 1e6)
}
