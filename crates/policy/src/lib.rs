//! Evaluates rule checks against a tool call, a turn, a diff or a tree.
//!
//! [`tool_call`] evaluates a call before it runs, [`turn`] finds the violations that are outstanding when the agent
//! stops, and [`audit`] evaluates a tree or a diff. All three apply the same [`rules::Rules`].

#![deny(missing_docs)]

pub mod audit;
mod base;
mod budget;
pub mod command_checks;
#[cfg(all(test, unix))]
mod condition_tests;
mod conditions;
mod content;
pub mod context;
mod diff;
pub mod examples;
pub mod finding;
mod forbidden_reads;
mod generators;
mod hook_settings;
mod matcher;
mod message_check;
mod overlay;
pub mod report;
mod required_run;
pub mod rules;
pub mod sample;
mod tamper;
#[cfg(test)]
mod tests;
pub mod tool_call;
pub mod turn;
pub mod validation;
pub mod weakening;
mod working_tree;
