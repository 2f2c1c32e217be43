//! The command-line grammar, with one module for each command. A command parses its arguments, calls a library crate
//! and prints the result.
//! Clap prints the doc comments of `Cli`, of command variants and of argument fields as help text.

mod add;
mod adopt;
mod check;
mod completions;
mod context;
mod daemon;
mod doctor;
mod edit;
mod export;
mod history;
mod import;
mod init;
mod install_hooks;
mod link;
mod list;
mod log;
mod login;
mod mcp;
mod model;
mod proxy;
mod publish;
mod restore;
mod revert;
mod review;
mod rm;
mod search;
mod serve;
mod show;
mod stats;
mod test;
mod tree;
mod ui;
mod uninstall_hooks;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use crate::invocation::Invocation;

/// Path-scoped memories, rules and skills for coding agents.
#[derive(clap::Parser)]
#[command(name = "pathrule", version)]
pub struct Cli {
    /// Run as if started in this directory
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub working_directory: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
    /// The command to run.
    #[command(subcommand)]
    pub command: Command,
}

/// A subcommand of `pathrule`, with its arguments.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Make this repository a workspace
    Init(init::Args),
    /// List the items, and the diagnostics of invalid files
    List(list::Args),
    /// Add a memory, rule or skill, with its text from stdin or your editor
    Add(add::Args),
    /// Print an item
    Show(show::Args),
    /// Change an item: by options, from stdin or in your editor
    Edit(edit::Args),
    /// Delete an item; it can be restored for 30 days
    Rm(rm::Args),
    /// Restore a deleted item, or list the trash
    Restore(restore::Args),
    /// Show who changed what
    History(history::Args),
    /// Undo a change to an item
    Revert(revert::Args),
    /// Keep or revert what assistants wrote since the last review
    Review(review::Args),
    /// Search the items, best match first
    Search(search::Args),
    /// Show the paths that have items
    Tree(tree::Args),
    /// Show agent activity, and the tool calls that rules denied
    Log(log::Args),
    /// Print the context that would be delivered to an agent
    Context(context::Args),
    /// Explain which items are triggered by a path, a prompt or a command, and why others are not
    Why(why::Args),
    /// Run the rules' checks on the files, for CI or before a commit
    Check(check::Args),
    /// Run the rules' examples, and replay past commits against the rules
    Test(test::Args),
    /// Convert another tool's rule file to Pathrule items
    Adopt(adopt::Args),
    /// Import the items of an upstream pathrule.db
    Import(import::Args),
    /// Open the web console
    Ui(ui::Args),
    /// Run or stop the supervisor, or show its status
    #[command(subcommand)]
    Daemon(daemon::DaemonCommand),
    /// Connect coding agents: their hooks, the MCP server and a note in their instruction file
    InstallHooks(install_hooks::Args),
    /// Remove what `install-hooks` added. The workspace is not removed
    UninstallHooks(uninstall_hooks::Args),
    /// Check the installation and each client, and suggest a fix for each failure
    Doctor(doctor::Args),
    /// Count what was delivered and denied, and the characters sent
    Stats(stats::Args),
    /// Install or remove the optional embedding model, which matches prompts by meaning
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Serve the MCP tools on stdin and stdout
    Mcp(mcp::Args),
    /// Connect a stdio MCP client to a Streamable HTTP server
    Proxy(proxy::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Run the team server: shared workspaces, their console and Remote MCP
    Serve(serve::Args),
    /// Sign in to a team server
    Login(login::Args),
    /// Sign out of a team server
    Logout(login::LogoutArgs),
    /// Add a team workspace's items to this one, and synchronize them
    Link(link::Args),
    /// Mirror this repository's own items to the team server, for hosted agents
    Publish(publish::Args),
    /// Export a team workspace as Markdown items
    Export(export::Args),
}

impl Command {
    /// Runs the command, and returns the exit code of the process.
    pub fn run_command(self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Init(args) => args.run_init(invocation),
            Self::List(args) => args.run_list(invocation),
            Self::Add(args) => args.run_add(invocation),
            Self::Show(args) => args.run_show(invocation),
            Self::Edit(args) => args.run_edit(invocation),
            Self::Rm(args) => args.run_rm(invocation),
            Self::Restore(args) => args.run_restore(invocation),
            Self::History(args) => args.run_history(invocation),
            Self::Revert(args) => args.run_revert(invocation),
            Self::Review(args) => args.run_review(invocation),
            Self::Search(args) => args.run_search(invocation),
            Self::Tree(args) => args.run_tree(invocation),
            Self::Log(args) => args.run_log(invocation),
            Self::Completions(args) => args.run_completions(Cli::command()),
            Self::Context(args) => args.run_context(invocation),
            Self::Why(args) => args.run_why(invocation),
            Self::Check(args) => args.run_check(invocation),
            Self::Test(args) => args.run_test(invocation),
            Self::Adopt(args) => args.run_adopt(invocation),
            Self::Import(args) => args.run_import(invocation),
            Self::Ui(args) => args.run_ui(invocation),
            Self::Daemon(action) => action.run_daemon(invocation),
            Self::InstallHooks(args) => args.run_install_hooks(invocation),
            Self::UninstallHooks(args) => args.run_uninstall_hooks(invocation),
            Self::Doctor(args) => args.run_doctor(invocation),
            Self::Stats(args) => args.run_stats(invocation),
            Self::Model(action) => action.run_model(invocation),
            Self::Mcp(args) => args.run_mcp(invocation),
            Self::Proxy(args) => args.run_proxy(invocation),
            Self::Serve(args) => args.run_serve(invocation),
            Self::Login(args) => args.run_login(invocation),
            Self::Logout(args) => args.run_logout(invocation),
            Self::Link(args) => args.run_link(invocation),
            Self::Publish(args) => args.run_publish(invocation),
            Self::Export(args) => args.run_export(invocation),
        }
    }
}
