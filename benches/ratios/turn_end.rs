//! The end-of-turn check in a checkout of 30,000 files: the hooks around a script, compared with `cat`, and the stop
//! hook, compared with `git status`.

use serde_json::{Value, json};

use crate::sandbox::{HOOK_EXECUTABLE, Sandbox};
use crate::timer::{Samples, time_process};

const FILE_COUNT: usize = 30_000;
const SCRIPT_ROUNDS: usize = 300;
const STOP_ROUNDS: usize = 30;

fn get_file_path(index: usize) -> String {
    format!("web/package{}/src{}/file{index}.ts", index % 30, index % 1500)
}

fn create_checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rule("use-logger", "path: /web\nforbid_text: 'console\\.log\\('", "Use the logger.");
    sandbox.write_rule("generated", "path: /web/package7/src7\nread_only: true", "Regenerate it.");
    for index in 0..FILE_COUNT {
        sandbox.write_file(&get_file_path(index), format!("export const value = {index};\n").repeat(40));
    }
    // Git rereads every file that is as new as its index, which no checkout in use has.
    std::thread::sleep(std::time::Duration::from_secs(1));
    sandbox.commit_all();
    sandbox
}

/// Measures the hooks before and after a script that changes one file, and a stop event straight after it.
pub fn measure_turn_end(_: &[usize]) {
    let sandbox = create_checkout();
    let prepare_hook = |session: &str, event: &str, fields: &Value| {
        let mut command = sandbox.create_command(HOOK_EXECUTABLE);
        command.args(["claude", event]);
        (command, sandbox.create_agent(session).build_payload(event, fields.clone()).to_string())
    };
    let script_call = json!({ "tool_name": "Bash", "tool_input": { "command": "python3 codemod.py" } });
    let (mut before_samples, mut after_samples) = (Samples::default(), Samples::default());
    for round in 0..SCRIPT_ROUNDS {
        let (mut command, stdin) = prepare_hook("scripts", "pre-tool-use", &script_call);
        before_samples.time_against_cat(&sandbox, &mut command, stdin.as_bytes());
        sandbox.write_file(&get_file_path(round % 5), format!("export const round = {round};\n"));
        let (mut command, stdin) = prepare_hook("scripts", "post-tool-use", &script_call);
        after_samples.time_against_cat(&sandbox, &mut command, stdin.as_bytes());
    }
    before_samples.print_report("before a script", FILE_COUNT, Some(3.0));
    after_samples.print_report("after a script", FILE_COUNT, Some(3.0));

    let mut stop_samples = Samples::default();
    for round in 0..STOP_ROUNDS {
        let session = &format!("turn-{round}");
        sandbox.create_agent(session).send_event("pre-tool-use", script_call.clone());
        sandbox.write_file(&get_file_path(0), "console.log(1);\n".repeat(round + 1));
        sandbox.create_agent(session).send_event("post-tool-use", script_call.clone());
        let (mut command, stdin) = prepare_hook(session, "stop", &json!({ "stop_hook_active": false }));
        let (duration, reply) = time_process(&mut command, stdin.as_bytes());
        assert!(reply.contains(&format!("file0.ts:{}", round + 1)), "{reply}");
        stop_samples.add_pair(duration, time_process(sandbox.create_command("git").arg("status"), b"").0);
    }
    stop_samples.print_report("stop with a violation, against git status", FILE_COUNT, Some(1.5));
}
