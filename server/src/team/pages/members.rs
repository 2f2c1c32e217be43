//! The page of a workspace's members and invitations. Every member can list members, and only owners can change them.

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::forms::IdForm;
use super::layout::{create_workspace_layout, render_form_page};
use super::session::SignedInUser;
use crate::console::layout::PageLayout;
use crate::team::accounts::caller::{Caller, WorkspaceMembership};
use crate::team::accounts::invitations::{self, Invitation, PendingInvitation};
use crate::team::accounts::members::{self, Member, Role};
use crate::team::accounts::users;
use crate::team::error::{HttpError, HttpResult};
use crate::team::state::{ServerState, SharedState};

#[derive(Template)]
#[template(path = "team/members.html")]
struct MembersPage<'a> {
    layout: PageLayout,
    membership: &'a WorkspaceMembership,
    is_owner: bool,
    members: Vec<Member>,
    invitations: Vec<PendingInvitation>,
    /// The email address and URL of the invitation that this request created. The URL is displayed only once.
    new_invitation: Option<(String, String)>,
    error: Option<&'a HttpError>,
}

async fn render_members_page(
    state: &ServerState,
    caller: &Caller,
    membership: &WorkspaceMembership,
    new_invitation: Option<(String, String)>,
    error: Option<&HttpError>,
) -> HttpResult<Response> {
    let page = MembersPage {
        layout: create_workspace_layout(caller, membership).with_active_tab("Members"),
        membership,
        is_owner: membership.role == Role::Owner,
        members: members::list_members(&state.database, &membership.workspace_id).await?,
        invitations: invitations::list_pending_invitations(&state.database, &membership.workspace_id).await?,
        new_invitation,
        error,
    };
    Ok(render_form_page(error, &page))
}

fn redirect_to_members(membership: &WorkspaceMembership) -> Response {
    Redirect::to(&format!("/w/{}/members", membership.workspace_id)).into_response()
}

/// Renders the members of `workspace_id`, and for an owner also the pending invitations.
pub async fn show_members(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Path(workspace_id): Path<String>,
) -> HttpResult<Response> {
    render_members_page(&state, &caller, caller.require_role(&workspace_id, Role::Viewer)?, None, None).await
}

/// The form of `POST /w/{workspace}/members`.
#[derive(Deserialize)]
pub struct RoleForm {
    #[serde(rename = "user")]
    user_id: String,
    /// The new role. `None` removes the member.
    role: Option<Role>,
}

/// Changes a member's role or removes the member. Requires the owner role.
pub async fn change_role(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Path(workspace_id): Path<String>,
    Form(RoleForm { user_id, role }): Form<RoleForm>,
) -> HttpResult<Response> {
    let membership = caller.require_role(&workspace_id, Role::Owner)?;
    match members::set_role(&state.database, &membership.workspace_id, &user_id, role).await {
        Ok(()) if user_id == caller.user_id && role.is_none() => Ok(Redirect::to("/").into_response()),
        Ok(()) => Ok(redirect_to_members(membership)),
        Err(error) => render_members_page(&state, &caller, membership, None, Some(&error)).await,
    }
}

/// The form of `POST /w/{workspace}/invitations`.
#[derive(Deserialize)]
pub struct InvitationForm {
    email: String,
    role: Role,
}

/// Creates an invitation, and renders the page with its link or with the error. Requires the owner role.
pub async fn invite_member(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Path(workspace_id): Path<String>,
    Form(form): Form<InvitationForm>,
) -> HttpResult<Response> {
    let membership = caller.require_role(&workspace_id, Role::Owner)?;
    match create_invitation(&state, &caller, &membership.workspace_id, form).await {
        Ok(invitation) => render_members_page(&state, &caller, membership, Some(invitation), None).await,
        Err(error) => render_members_page(&state, &caller, membership, None, Some(&error)).await,
    }
}

/// Returns the normalized email address and the invitation's URL. Fails with 400 for an existing member.
async fn create_invitation(
    state: &ServerState,
    caller: &Caller,
    workspace_id: &str,
    InvitationForm { email, role }: InvitationForm,
) -> HttpResult<(String, String)> {
    let email = users::normalize_email(&email)?;
    if members::list_members(&state.database, workspace_id).await?.iter().any(|member| member.email == email) {
        return Err(HttpError::bad_request(format!("{email} is a member already.")));
    }
    let invitation = Invitation::Join { email: email.clone(), workspace_id: workspace_id.into(), role };
    let path = invitation.issue_link(&state.database, Some(&caller.user_id)).await?;
    Ok((email, state.origin.build_url(&path)))
}

/// Deletes a pending invitation. Requires the owner role.
pub async fn withdraw_invitation(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Path(workspace_id): Path<String>,
    Form(form): Form<IdForm>,
) -> HttpResult<Response> {
    let membership = caller.require_role(&workspace_id, Role::Owner)?;
    invitations::delete_invitation(&state.database, &membership.workspace_id, &form.id).await?;
    Ok(redirect_to_members(membership))
}
