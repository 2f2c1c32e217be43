//! The server's index page: the user's workspaces, and the instructions for connecting to them.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::layout::{create_account_layout, render_form_page};
use super::session::SignedInUser;
use crate::console::layout::PageLayout;
use crate::team::accounts::caller::Caller;
use crate::team::accounts::members::{self, Role};
use crate::team::error::{HttpError, HttpResult};
use crate::team::state::{ServerState, SharedState};

#[derive(Template)]
#[template(path = "team/workspaces.html")]
struct WorkspacesPage<'a> {
    layout: PageLayout,
    caller: &'a Caller,
    origin: &'a str,
    error: Option<&'a HttpError>,
}

/// Returns whether `caller` owns a workspace. An owner can invite new users to the server, so only a user who already
/// has that permission may create a workspace.
fn can_create_workspace(caller: &Caller) -> bool {
    caller.memberships.iter().any(|membership| membership.role == Role::Owner)
}

fn render_workspaces_page(state: &ServerState, caller: &Caller, error: Option<&HttpError>) -> Response {
    let layout = create_account_layout(caller, "Workspaces");
    render_form_page(error, &WorkspacesPage { layout, caller, origin: &state.origin.url, error })
}

/// Renders the user's workspaces.
pub async fn show_workspaces(State(state): State<SharedState>, SignedInUser(caller): SignedInUser) -> Response {
    render_workspaces_page(&state, &caller, None)
}

/// The form of `POST /`.
#[derive(Deserialize)]
pub struct WorkspaceForm {
    name: String,
}

/// Creates a workspace that the user owns and redirects to the list, or renders the page with the error.
pub async fn create_workspace(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Form(form): Form<WorkspaceForm>,
) -> Response {
    let insert_workspace = async {
        if !can_create_workspace(&caller) {
            return Err(HttpError::permission_denied("Only an owner of a workspace can create another."));
        }
        let mut transaction = state.database.begin_transaction().await?;
        members::create_workspace(&mut transaction, &form.name, &caller.user_id).await?;
        HttpResult::Ok(transaction.commit().await?)
    };
    match insert_workspace.await {
        Ok(()) => Redirect::to("/").into_response(),
        Err(error) => render_workspaces_page(&state, &caller, Some(&error)),
    }
}
