//! The OAuth consent page, on which a user selects the workspaces and scopes to grant to a client.

use askama::Template;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::Form;
use pathrule_service::protocol::SYNC_PATH;
use pathrule_transport::http::is_loopback;
use serde::Deserialize;

use super::forms::AccessSelection;
use super::layout::render_form_page;
use super::session::SignedInUser;
use crate::console::security::DEFAULT_CONTENT_SECURITY_POLICY;
use crate::team::accounts::caller::Caller;
use crate::team::accounts::grants::Scope;
use crate::team::error::{HttpError, HttpResult};
use crate::team::oauth::authorize::{AuthorizationParameters, AuthorizationRequest};
use crate::team::state::SharedState;

#[derive(Template)]
#[template(path = "team/consent.html")]
struct ConsentPage<'a> {
    caller: &'a Caller,
    client_name: &'a str,
    /// A description of the recipient of the authorization code. Unlike `client_name`, it cannot be spoofed.
    destination: String,
    /// Whether the token is for the sync endpoint, where it has the user's authority instead of an agent's.
    acts_as_user: bool,
    offered_scopes: Vec<Scope>,
    access: &'a AccessSelection,
    error: Option<&'a HttpError>,
}

fn render_consent_page(
    request: &AuthorizationRequest,
    caller: &Caller,
    access: &AccessSelection,
    error: Option<&HttpError>,
) -> Response {
    let redirect_url = &request.redirect_url;
    let destination = match redirect_url.scheme() {
        _ if is_loopback(redirect_url) => "a program on this computer".into(),
        "https" => redirect_url.authority().into(),
        scheme => format!("the app that opens {scheme}: links"),
    };
    let page = ConsentPage {
        caller,
        client_name: request.get_client_name(),
        destination,
        acts_as_user: request.get_audience().ends_with(SYNC_PATH),
        offered_scopes: request.get_offered_scopes(),
        access,
        error,
    };
    // Browsers apply `form-action` to every redirect after a submission, and the app's callback may redirect anywhere.
    let policy = DEFAULT_CONTENT_SECURITY_POLICY.trim_end_matches("; form-action 'self'");
    ([(CONTENT_SECURITY_POLICY, policy)], render_form_page(error, &page)).into_response()
}

/// Renders the consent form. Redirects to the client if the request is invalid, or to the sign-in page.
pub async fn show_consent_form(
    State(state): State<SharedState>,
    Query(parameters): Query<AuthorizationParameters>,
    session: Result<SignedInUser, Response>,
) -> HttpResult<Response> {
    let request = AuthorizationRequest::from_parameters(&state, parameters).await?;
    // Anyone can register a URI, so only a signed-in user is redirected to a non-loopback one.
    if let Some(error_url) = request.find_error_redirect()
        && (session.is_ok() || is_loopback(&request.redirect_url))
    {
        return Ok(Redirect::to(error_url.as_str()).into_response());
    }
    let caller = match session {
        Ok(SignedInUser(caller)) => caller,
        Err(sign_in_redirect) => return Ok(sign_in_redirect),
    };
    let access = AccessSelection::new(&caller, &request.get_offered_scopes());
    Ok(render_consent_page(&request, &caller, &access, None))
}

/// The form of `POST /oauth/authorize`.
#[derive(Deserialize)]
pub struct ConsentForm {
    /// `allow` approves the request. Any other value denies it.
    decision: String,
    #[serde(default, rename = "workspace")]
    workspace_ids: Vec<String>,
    #[serde(default, rename = "scope")]
    scopes: Vec<Scope>,
}

/// Redirects to the client with a code or an error. Renders the form again if the selection is invalid.
pub async fn submit_consent_form(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    Query(parameters): Query<AuthorizationParameters>,
    Form(ConsentForm { decision, workspace_ids, scopes }): Form<ConsentForm>,
) -> HttpResult<Response> {
    let request = AuthorizationRequest::from_parameters(&state, parameters).await?;
    let redirect_url = if let Some(error_url) = request.find_error_redirect() {
        error_url
    } else if decision != "allow" {
        request.build_denial_redirect()
    } else {
        let submitted_access = AccessSelection { workspace_ids, scopes };
        let access = match submitted_access.validate_selection(&caller, &request.get_offered_scopes()) {
            Ok(access) => access,
            Err(error) => return Ok(render_consent_page(&request, &caller, &submitted_access, Some(&error))),
        };
        request.issue_code(&state.database, &caller.user_id, &access.scopes, &access.workspace_ids).await?
    };
    Ok(Redirect::to(redirect_url.as_str()).into_response())
}
