//! Hook latency with the embedding model, during and after indexing. The suite downloads the model.

use fastrand::Rng;

use crate::generate::generate_workspace;
use crate::hooks::{self, FieldBuilder, WARM_ROUNDS, measure_hook};
use crate::timer::report_figure;

const MAX_ITEMS: usize = 10_000;

/// Measures hooks and indexing at each of the workspace `sizes`, up to `MAX_ITEMS`.
pub fn measure_model_hooks(sizes: &[usize]) {
    for &size in sizes {
        if size > MAX_ITEMS {
            return report_figure("skipped: indexing would take hours", size, "");
        }
        let workspace = generate_workspace(size, 1);
        let (sandbox, rng) = (&workspace.sandbox, &mut Rng::with_seed(2));
        // `Sandbox::create_command` would clear the proxy and certificate variables that the download needs.
        let mut install = std::process::Command::new(crate::sandbox::PATHRULE_EXECUTABLE);
        install.args(["model", "install"]).env(pathrule_shared::env::PATHRULE_HOME, &sandbox.state_directory);
        if !install.output().is_ok_and(|output| output.status.success()) {
            return report_figure("skipped: the model cannot be downloaded", size, "");
        }
        workspace.warm_up();
        for (name, event, fields) in [
            ("session start", "session-start", hooks::build_start_fields as FieldBuilder),
            ("before a read", "pre-tool-use", hooks::build_read_fields),
        ] {
            let samples = measure_hook(&workspace, rng, WARM_ROUNDS, event, fields, |_| {});
            samples.print_report(&format!("{name}, while indexing"), size, Some(1.5));
        }
        let start_time = std::time::Instant::now();
        let remaining_count = size as u64 - sandbox.run_json(&["model", "status"])["indexed"].as_u64().unwrap();
        sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
        sandbox.run_pathrule(&["model", "index"]).assert_success();
        report_figure(
            "indexing the remaining items",
            size,
            &format!("{remaining_count} items in {:.0?}", start_time.elapsed()),
        );
        workspace.warm_up();
        std::thread::sleep(std::time::Duration::from_secs(2));
        measure_hook(&workspace, rng, WARM_ROUNDS / 2, "prompt-submit", hooks::build_prompt_fields, |_| {})
            .print_report("prompt", size, Some(25.0));
        report_figure("supervisor memory", size, &hooks::format_supervisor_memory(sandbox));
    }
}
