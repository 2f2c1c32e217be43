//! The page of a user's personal access tokens and authorized OAuth clients.

use askama::Template;
use axum::extract::State;
use axum::response::{Redirect, Response};
use axum_extra::extract::Form;
use serde::Deserialize;

use super::forms::{AccessSelection, IdForm};
use super::layout::{create_account_layout, render_form_page};
use super::session::SignedInUser;
use crate::console::layout::PageLayout;
use crate::team::accounts::caller::Caller;
use crate::team::accounts::grants::{self, GrantKind, GrantSummary, NewGrant, Scope, SecretPurpose};
use crate::team::accounts::names::validate_name;
use crate::team::database::{Database, SECONDS_PER_DAY};
use crate::team::error::{HttpError, HttpResult};
use crate::team::state::{ServerState, SharedState};

const MAX_TOKEN_LIFETIME_DAYS: i64 = 366;

#[derive(Template)]
#[template(path = "team/tokens.html")]
struct TokensPage<'a> {
    layout: PageLayout,
    caller: &'a Caller,
    origin: &'a str,
    grants: Vec<GrantSummary>,
    /// The value of the form's name field.
    token_name: &'a str,
    offered_scopes: &'a [Scope],
    access: &'a AccessSelection,
    /// The token that this request created. It is displayed only once.
    new_token: Option<&'a str>,
    error: Option<&'a HttpError>,
}

async fn render_tokens_page(
    state: &ServerState,
    caller: &Caller,
    token_name: &str,
    access: &AccessSelection,
    new_token: Option<&str>,
    error: Option<&HttpError>,
) -> HttpResult<Response> {
    let page = TokensPage {
        layout: create_account_layout(caller, "Tokens"),
        caller,
        origin: &state.origin.url,
        grants: grants::list_grants(&state.database, &caller.user_id).await?,
        token_name,
        offered_scopes: Scope::ALL,
        access,
        new_token,
        error,
    };
    Ok(render_form_page(error, &page))
}

/// Renders the user's grants, and the form for a new token.
pub async fn show_tokens(State(state): State<SharedState>, SignedInUser(caller): SignedInUser) -> HttpResult<Response> {
    render_tokens_page(&state, &caller, "", &AccessSelection::new(&caller, &[Scope::Read]), None, None).await
}

/// The form of `POST /tokens`.
#[derive(Deserialize)]
pub struct TokenForm {
    #[serde(default)]
    name: String,
    #[serde(rename = "days")]
    lifetime_days: i64,
    #[serde(default, rename = "workspace")]
    workspace_ids: Vec<String>,
    #[serde(default, rename = "scope")]
    scopes: Vec<Scope>,
}

/// Creates a token, and renders the page with its secret or with the error.
pub async fn create_token(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Form(TokenForm { name, lifetime_days, workspace_ids, scopes }): Form<TokenForm>,
) -> HttpResult<Response> {
    let access = AccessSelection { workspace_ids, scopes };
    match issue_token(&state.database, &caller, &name, lifetime_days, &access).await {
        Ok(token) => render_tokens_page(&state, &caller, "", &access, Some(&token), None).await,
        Err(error) => render_tokens_page(&state, &caller, &name, &access, None, Some(&error)).await,
    }
}

/// Validates the arguments, stores the token's grant, and returns its secret.
async fn issue_token(
    database: &Database,
    caller: &Caller,
    name: &str,
    lifetime_days: i64,
    access: &AccessSelection,
) -> HttpResult<String> {
    if !(1..=MAX_TOKEN_LIFETIME_DAYS).contains(&lifetime_days) {
        return Err(HttpError::bad_request(format!("A token's lifetime must be 1 to {MAX_TOKEN_LIFETIME_DAYS} days.")));
    }
    let access = access.validate_selection(caller, Scope::ALL)?;
    let grant = NewGrant {
        user_id: &caller.user_id,
        kind: GrantKind::Token,
        name: validate_name(name)?,
        scopes: &access.scopes,
        workspace_ids: &access.workspace_ids,
        client_id: None,
        audience: None,
        lifetime_seconds: lifetime_days * SECONDS_PER_DAY,
    };
    let mut transaction = database.begin_transaction().await?;
    let token = grant.issue_secret(&mut transaction, SecretPurpose::Bearer).await?;
    transaction.commit().await?;
    Ok(token)
}

/// Revokes the grant of one of the user's tokens or OAuth clients.
pub async fn revoke_token(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Form(form): Form<IdForm>,
) -> HttpResult<Redirect> {
    grants::revoke_grant(&state.database, &caller.user_id, &form.id).await?;
    Ok(Redirect::to("/tokens"))
}
