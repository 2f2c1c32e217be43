//! The delivery preview: the items that an agent would receive for a prompt or path, the reasons, and the budget used.

use askama::Template;
use axum::response::Response;
use pathrule_engine::delivery::SelectionReason;
use pathrule_engine::query::{ContextQuery, ContextResult};
use pathrule_service::types::Result;
use pathrule_shared::WorkspacePath;
use pathrule_shared::event::Client;
use serde::Deserialize;

use super::context::Console;
use super::formatting;
use super::layout::{PageLayout, render_page};

/// The maximum number of displayed ids of items that exceeded the budget.
const MAX_DISPLAYED_OMITTED_IDS: usize = 30;

/// The query parameters of `GET /try`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PreviewParameters {
    prompt: String,
    /// The path that the agent accesses.
    path: String,
    /// The simulated client. Defaults to Claude Code.
    client: Option<Client>,
}

#[derive(Template)]
#[template(path = "console/preview.html")]
struct PreviewPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    parameters: PreviewParameters,
    client: Client,
    context: ContextResult,
}

/// Renders the context for the prompt and path. If both are blank, renders the context of a session start.
pub fn show_preview(console: &Console, parameters: PreviewParameters) -> Result<Response> {
    let (path, prompt) = (parameters.path.trim(), parameters.prompt.trim());
    let client = parameters.client.unwrap_or(Client::Claude);
    let context = console.service.execute_query(ContextQuery {
        paths: if path.is_empty() { Vec::new() } else { vec![WorkspacePath::parse_path(path)?] },
        prompt: if prompt.is_empty() { None } else { Some(prompt.to_owned()) },
        client: Some(client),
        ..ContextQuery::default()
    })?;
    Ok(render_page(&PreviewPage { console, layout: console.create_layout("Try"), parameters, client, context }))
}

impl PreviewPage<'_> {
    /// Builds the URL of the same preview for `client`.
    fn build_client_url(&self, client: &Client) -> String {
        let PreviewParameters { prompt, path, .. } = &self.parameters;
        self.console.build_url("/try", &[("prompt", prompt), ("path", path), ("client", client.as_str())])
    }

    /// Describes how delivery to the selected client differs from the preview, if it does.
    fn describe_client_limitation(&self) -> Option<&'static str> {
        match self.client {
            Client::Windsurf => Some("Windsurf’s hooks cannot add context, so its agent has to request this."),
            Client::Cursor | Client::Gemini if !self.parameters.path.is_empty() => {
                Some("This client receives a path’s items after the tool call, not before it.")
            }
            _ => None,
        }
    }
}
