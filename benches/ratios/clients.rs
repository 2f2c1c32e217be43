//! The hooks of every client, with that client's payloads. Each call is the first of its session.

#[path = "../../tests/clients/payloads.rs"]
mod payloads;

use fastrand::Rng;

use self::payloads::{SENDERS, Sender};
use crate::generate::{GeneratedWorkspace, generate_workspace};
use crate::sandbox::{HOOK_EXECUTABLE, PATHRULE_EXECUTABLE};
use crate::timer::{self, Samples};

const ROUNDS: usize = 150;

/// Builds the payload of `kind` for a new session, with its file replaced by one that is in the scope of some items.
fn build_session_payload(
    workspace: &GeneratedWorkspace,
    rng: &mut Rng,
    sender: &Sender,
    kind: &str,
) -> Option<(&'static str, String)> {
    let (event, payload) = sender.build_payload(kind, &workspace.sandbox.repository, &format!("{:x}", rng.u128(..)))?;
    let title = &rng.choice(&workspace.items)?.title;
    let payload = payload.replace("the greeting", title).replace("hello", "  run();");
    Some((event, payload.replace("src/app.txt", &workspace.choose_file(rng))))
}

/// Measures each client's hooks, and the installation commands, at each of the workspace `sizes`.
pub fn measure_client_hooks(sizes: &[usize]) {
    for &size in sizes {
        let workspace = generate_workspace(size, 1);
        let (sandbox, rng) = (&workspace.sandbox, &mut Rng::with_seed(2));
        sandbox.write_rule("checked", "forbid_text: 'console\\.log'", "Use the logger.");
        workspace.warm_up();
        for sender in SENDERS {
            let read_kind = if matches!(sender.name, "cursor" | "gemini") { "after_read" } else { "read" };
            for (kind, target) in [("start", 1.5), ("prompt", 2.0), (read_kind, 1.5), ("edit", 2.5)] {
                let (mut samples, mut reply_count) = (Samples::default(), 0);
                let calls: Vec<_> =
                    (0..ROUNDS).map_while(|_| build_session_payload(&workspace, rng, sender, kind)).collect();
                for (event, payload) in &calls {
                    let mut hook = sandbox.create_command(HOOK_EXECUTABLE);
                    let reply =
                        samples.time_against_cat(sandbox, hook.args([sender.client, event]), payload.as_bytes());
                    reply_count += usize::from(!reply.is_empty());
                }
                if !calls.is_empty() {
                    let name = format!("{}: {kind}, {}% with a reply", sender.name, 100 * reply_count / ROUNDS);
                    samples.print_report(&name, size, Some(target));
                }
            }
        }
        measure_hook_through_shell(&workspace, rng);
        measure_setup_commands(&workspace);
    }
}

/// Measures the hook as clients start it, through a shell. The baseline uses the same shell command line.
fn measure_hook_through_shell(workspace: &GeneratedWorkspace, rng: &mut Rng) {
    let mut samples = Samples::default();
    for _ in 0..ROUNDS {
        let (event, payload) = build_session_payload(workspace, rng, &SENDERS[0], "read").unwrap();
        let [subject, baseline] = [format!("'{HOOK_EXECUTABLE}' claude {event}"), "/bin/cat".into()].map(|call| {
            let line = format!("{call} 2>/dev/null || true");
            timer::time_process(workspace.sandbox.create_command("/bin/sh").args(["-c", &line]), payload.as_bytes()).0
        });
        samples.add_pair(subject, baseline);
    }
    samples.print_report("claude: read, both through sh as installed", workspace.items.len(), Some(1.5));
}

fn measure_setup_commands(workspace: &GeneratedWorkspace) {
    let sandbox = &workspace.sandbox;
    let install = ["install-hooks", "--client", "claude,codex,copilot,vscode,cursor,gemini,windsurf,cline"];
    let mut commands = [&install[..], &["doctor"], &["uninstall-hooks"]].map(|args| (args, Samples::default()));
    for _ in 0..3 {
        for (args, samples) in &mut commands {
            samples.time_against_cat(sandbox, sandbox.create_command(PATHRULE_EXECUTABLE).args(*args), b"");
        }
    }
    for (args, samples) in commands {
        samples.print_report(&format!("{}, eight clients", args[0]), workspace.items.len(), None);
    }
}
