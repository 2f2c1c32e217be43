//! Runs the examples in the manual, and checks its links.
//!
//! A `console` block is a transcript. Its commands run in one temporary repository per page, and their output must
//! match the block, in which `…` matches any text. The commands in an `sh` block only need to pass argument parsing.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::sandbox::{Sandbox, get_project_path, run_command};

/// A parsed Markdown page of the manual.
#[derive(Default)]
struct Page {
    file: PathBuf,
    /// The language and text of each fenced code block.
    blocks: Vec<(String, String)>,
    /// The destination of each link and image.
    links: Vec<String>,
    /// The anchor that GitHub generates for each heading.
    anchors: Vec<String>,
}

impl Page {
    fn parse_file(file: &Path) -> Self {
        let mut page = Self { file: file.into(), ..Self::default() };
        let (markdown, mut text, mut language) = (fs::read_to_string(file).unwrap(), String::new(), String::new());
        for event in Parser::new(&markdown) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    (language, text) = (info.to_string(), String::new())
                }
                Event::Text(fragment) | Event::Code(fragment) => text += &fragment,
                Event::End(TagEnd::CodeBlock) => page.blocks.push((language.clone(), text.clone())),
                Event::End(TagEnd::Heading(_)) => {
                    let slug = text
                        .to_lowercase()
                        .replace(|character: char| !character.is_alphanumeric() && !" -_".contains(character), "");
                    page.anchors.push(slug.replace(' ', "-"));
                }
                _ => {}
            }
        }
        page
    }

    /// Parses every page under `docs/`, and the READMEs.
    fn load_all() -> Vec<Self> {
        let docs = walkdir::WalkDir::new(get_project_path("docs")).into_iter().map(|entry| entry.unwrap().into_path());
        let files = docs.chain(["README.md", "examples/shop/README.md"].map(get_project_path));
        files
            .filter(|file| file.extension().is_some_and(|extension| extension == "md"))
            .map(|file| Self::parse_file(&file))
            .collect()
    }

    fn get_code_blocks(&self, requested_language: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(language, _)| language == requested_language).map(|(_, text)| text.as_str())
    }
}

#[test]
fn transcripts_match_command_output() {
    let mut command_count = 0;
    for page in Page::load_all().iter().filter(|page| page.get_code_blocks("console").next().is_some()) {
        let sandbox = Sandbox::without_workspace();
        if page.file.ends_with("README.md") {
            sandbox.copy_directory(&get_project_path("examples"), &sandbox.get_path("examples"));
        }
        for block in page.get_code_blocks("console") {
            for step in format!("\n{}", block.replace("\\\n", "")).split("\n$ ").skip(1) {
                let (command, expected_output) = step.split_once('\n').unwrap_or((step, ""));
                let output =
                    run_command(sandbox.create_command("sh").args(["-c", &format!("exec 2>&1; {command}")]), "").stdout;
                let pattern = regex::escape(expected_output.trim()).replace('…', "(?s:.*)");
                let is_match = Regex::new(&format!("^{pattern}$")).unwrap().is_match(output.trim());
                assert!(is_match, "{}: `{command}` prints:\n{output}", page.file.display());
                command_count += 1;
            }
        }
    }
    assert!(command_count >= 10, "only {command_count} commands were found");
}

#[test]
fn shell_examples_pass_argument_parsing() {
    let sandbox = Sandbox::new();
    let mut command_count = 0;
    for page in Page::load_all() {
        let scripts: String = page.get_code_blocks("sh").map(|script| script.replace("\\\n", "")).collect();
        for words in scripts.lines().filter_map(shlex::split) {
            for command in words.split(|word| ["|", "&&", "&", ">", "<"].contains(&word.as_str())) {
                let mut words = command.iter().map(String::as_str).skip_while(|word| word.contains('='));
                if words.next() == Some("pathrule") {
                    // Arguments are parsed in order, so `--help` succeeds only if the preceding ones are valid.
                    let help = sandbox.run_pathrule(&words.chain(["--help"]).collect::<Vec<_>>());
                    assert_eq!(help.status, Some(0), "{}: {command:?}: {}", page.file.display(), help.stderr);
                    command_count += 1;
                }
            }
        }
    }
    assert!(command_count >= 20, "only {command_count} commands were found");
}

#[test]
fn example_items_load_without_diagnostics() {
    let sandbox = Sandbox::new();
    let pages = Page::load_all();
    let examples =
        pages.iter().flat_map(|page| page.get_code_blocks("markdown")).filter(|text| text.starts_with("---"));
    let mut example_count = 0;
    for text in examples {
        sandbox.write_file(&format!(".pathrule/rules/{example_count}.md"), text);
        example_count += 1;
    }
    let listing = sandbox.run_json(&["list"]);
    assert_eq!(listing["problems"], serde_json::json!([]));
    assert_eq!(listing["items"].as_array().unwrap().len(), example_count.max(1));
}

#[test]
fn relative_links_resolve_to_existing_files_and_anchors() {
    let mut broken_links = Vec::new();
    for page in Page::load_all() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if name.is_empty() { page.file.clone() } else { page.file.parent().unwrap().join(name) };
            if !target.exists()
                || !anchor.is_empty() && !Page::parse_file(&target).anchors.iter().any(|candidate| candidate == anchor)
            {
                broken_links.push(format!("{}: {link}", page.file.display()));
            }
        }
    }
    assert_eq!(broken_links, [""; 0]);
}
