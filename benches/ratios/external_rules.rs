//! External rule files: 500 of them nested in a tree of 200,000 files, and a root directory with every format.

use std::fs;
use std::time::Instant;

use fastrand::Rng;

use crate::generate::{GeneratedWorkspace, generate_workspace};
use crate::hooks::{self, FieldBuilder};
use crate::timer::report_figure;

const NESTED_RULE_COUNT: usize = 500;
const FILE_COUNT: usize = 200_000;
const FILES_PER_DIRECTORY: usize = 20;
const ROOT_RULE_COUNT: usize = 40;
const ITEM_COUNT: usize = 200;

fn generate_large_tree() -> GeneratedWorkspace {
    let mut workspace = generate_workspace(ITEM_COUNT, 6);
    let (sandbox, rng) = (&workspace.sandbox, &mut Rng::with_seed(7));
    let mut write_external_rule = |file: &str, front_matter: &str| {
        sandbox.write_file(file, format!("---\n{front_matter}\n---\n{}", workspace.vocabulary.generate_text(rng, 1500)))
    };
    for number in 0..ROOT_RULE_COUNT {
        write_external_rule(&format!(".cursor/rules/{number}.mdc"), &format!("globs: **/*.e{number}"));
        write_external_rule(&format!(".claude/skills/{number}/SKILL.md"), "description: A skill");
    }
    for file in ["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"] {
        write_external_rule(file, "");
    }
    sandbox.write_file(".gitignore", "target/\n*.log\n/dist\n");
    let packages: Vec<_> =
        (0..NESTED_RULE_COUNT).map(|number| format!("packages/g{}/p{number}", number % 25)).collect();
    for (number, package) in packages.iter().enumerate() {
        match number % 2 {
            0 => write_external_rule(&format!("{package}/AGENTS.md"), ""),
            _ => write_external_rule(&format!("{package}/.cursor/rules/a.mdc"), "globs: *.ts"),
        }
    }
    workspace.directories = (0..FILE_COUNT / FILES_PER_DIRECTORY)
        .map(|index| format!("{}/src/m{index}", packages[index % NESTED_RULE_COUNT]))
        .collect();
    for directory in &workspace.directories {
        sandbox.write_file(&format!("{directory}/main.ts"), "");
        // Hard links are much faster to create than files.
        let get_source_path = |name: &str| sandbox.get_path(&format!("{directory}/{name}.ts"));
        for number in 1..FILES_PER_DIRECTORY {
            fs::hard_link(get_source_path("main"), get_source_path(&number.to_string())).unwrap();
        }
    }
    workspace
}

/// Measures hooks and `list` in the large tree, whose size is fixed.
pub fn measure_external_rules(_: &[usize]) {
    let workspace = generate_large_tree();
    let (sandbox, rng) = (&workspace.sandbox, &mut Rng::with_seed(8));
    let size = ITEM_COUNT + NESTED_RULE_COUNT;
    let stop_supervisor = |_| _ = sandbox.run_pathrule(&["daemon", "stop"]).assert_success();
    hooks::measure_hook(&workspace, rng, hooks::COLD_ROUNDS, "pre-tool-use", hooks::build_read_fields, stop_supervisor)
        .print_report("first hook, no supervisor", size, Some(15.0));
    workspace.warm_up();
    for name in ["list, walking the tree", "list again"] {
        let start_time = Instant::now();
        let item_count = sandbox.run_json(&["list"])["items"].as_array().unwrap().len();
        report_figure(name, item_count, &format!("{} ms", start_time.elapsed().as_millis()));
    }
    for (name, event, fields, target) in [
        ("session start", "session-start", hooks::build_start_fields as FieldBuilder, 1.5),
        ("before a read, mostly in a new directory", "pre-tool-use", hooks::build_read_fields, 1.5),
        ("before a shell command, likewise", "pre-tool-use", hooks::build_shell_fields, 1.5),
        ("prompt", "prompt-submit", hooks::build_prompt_fields, 2.0),
    ] {
        hooks::measure_hook(&workspace, rng, hooks::WARM_ROUNDS, event, fields, |_| {}).print_report(
            name,
            size,
            Some(target),
        );
    }
    report_figure("supervisor memory", size, &hooks::format_supervisor_memory(sandbox));
    #[cfg(target_os = "linux")]
    report_figure("watches", size, &sandbox.count_supervisor_watches().to_string());
}
