//! The page of a single-use link. A GET request does not consume the link, because chat programs fetch link previews.

use std::net::IpAddr;

use askama::Template;
use axum::Form;
use axum::extract::{Path, State};
use axum::response::Response;
use serde::Deserialize;

use super::layout::render_form_page;
use super::session;
use crate::team::accounts::invitations::{self, Invitation};
use crate::team::accounts::{members, users};
use crate::team::client_address::ClientAddress;
use crate::team::database::Database;
use crate::team::error::{HttpError, HttpResult};
use crate::team::state::{ServerState, SharedState};

/// The form of `POST /join/{secret}`. Each type of invitation uses a subset of the fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JoinForm {
    /// The display name of a new account.
    name: String,
    /// The first owner's email address.
    email: String,
    password: String,
    /// The name of the first owner's workspace.
    workspace: String,
}

#[derive(Template)]
#[template(path = "team/join.html")]
struct JoinPage<'a> {
    invitation: &'a Invitation,
    has_account: bool,
    form: &'a JoinForm,
    error: Option<&'a HttpError>,
}

/// Returns the invitation of `secret`, and the id of the existing account for its email address.
async fn load_invitation(database: &Database, secret: &str) -> HttpResult<(Invitation, Option<String>)> {
    let invitation = Invitation::find_by_secret(database, secret).await?;
    let user_id = match &invitation {
        Invitation::FirstOwner => None,
        Invitation::Join { email, .. } | Invitation::PasswordReset { email } => {
            users::find_user_id(database, email).await?
        }
    };
    Ok((invitation, user_id))
}

/// Renders the form for the invitation of `secret`. Fails with 404 if it is no longer valid.
pub async fn show_invitation(State(state): State<SharedState>, Path(secret): Path<String>) -> HttpResult<Response> {
    let (invitation, user_id) = load_invitation(&state.database, &secret).await?;
    let page =
        JoinPage { invitation: &invitation, has_account: user_id.is_some(), form: &JoinForm::default(), error: None };
    Ok(render_form_page(None, &page))
}

/// Consumes the invitation of `secret` and signs the user in, or renders the form again with the error.
pub async fn accept_invitation(
    State(state): State<SharedState>,
    Path(secret): Path<String>,
    ClientAddress(client_address): ClientAddress,
    Form(form): Form<JoinForm>,
) -> HttpResult<Response> {
    let (invitation, user_id) = load_invitation(&state.database, &secret).await?;
    let has_account = user_id.is_some();
    match apply_invitation(&state, &secret, &invitation, user_id, client_address, &form).await {
        Ok(response) => Ok(response),
        Err(error) => {
            let page = JoinPage { invitation: &invitation, has_account, form: &form, error: Some(&error) };
            Ok(render_form_page(Some(&error), &page))
        }
    }
}

/// Consumes `secret`, applies `invitation` and starts a session, all in one transaction.
async fn apply_invitation(
    state: &ServerState,
    secret: &str,
    invitation: &Invitation,
    existing_user_id: Option<String>,
    client_address: IpAddr,
    form: &JoinForm,
) -> HttpResult<Response> {
    let password_hash = match invitation {
        Invitation::Join { email, .. } if existing_user_id.is_some() => {
            // The inviter also knows the link, so it does not prove ownership of an existing account.
            users::verify_password(&state.database, client_address, email, &form.password).await?;
            // No password is stored in this case.
            String::new()
        }
        _ => users::hash_password(&form.password).await?,
    };
    let mut transaction = state.database.begin_transaction().await?;
    invitations::consume_invitation(&mut transaction, secret).await?;
    let email = match invitation {
        Invitation::FirstOwner => users::normalize_email(&form.email)?,
        Invitation::Join { email, .. } | Invitation::PasswordReset { email } => email.clone(),
    };
    let user_id = match existing_user_id {
        Some(user_id) => user_id,
        None => users::create_user(&mut transaction, &email, &form.name, &password_hash).await?,
    };
    match invitation {
        Invitation::FirstOwner => {
            members::create_workspace(&mut transaction, &form.workspace, &user_id).await?;
        }
        Invitation::Join { workspace_id, role, .. } => {
            members::add_member(&mut transaction, workspace_id, &user_id, *role).await?;
        }
        Invitation::PasswordReset { .. } => users::reset_password(&mut transaction, &user_id, &password_hash).await?,
    }
    session::start_session(&state.origin, transaction, &user_id, "/").await
}
