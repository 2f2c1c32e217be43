//! Browser sessions: cookie authentication, signing in and out, and changing the password.

use std::time::Duration;

use askama::Template;
use axum::Form;
use axum::extract::{FromRequestParts, OriginalUri, Query, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use serde::Deserialize;
use url::form_urlencoded;

use super::layout::{create_account_layout, render_form_page};
use crate::console::layout::PageLayout;
use crate::team::accounts::caller::Caller;
use crate::team::accounts::grants::{self, GrantKind, NewGrant, Scope, SecretPurpose};
use crate::team::accounts::users;
use crate::team::client_address::ClientAddress;
use crate::team::database::{SECONDS_PER_DAY, Transaction};
use crate::team::error::{HttpError, HttpResult};
use crate::team::origin::PublicOrigin;
use crate::team::state::SharedState;

const SESSION_LIFETIME_SECONDS: i64 = 30 * SECONDS_PER_DAY;

/// Extracts the user of the session cookie. Rejects a request without a valid one with a redirect to the sign-in page.
pub struct SignedInUser(pub Caller);

impl FromRequestParts<SharedState> for SignedInUser {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, state: &SharedState) -> Result<Self, Response> {
        if let Some(cookie) = CookieJar::from_headers(&parts.headers).get(get_cookie_name(&state.origin))
            && let Some(caller) = Caller::authenticate_secret(&state.database, SecretPurpose::Cookie, cookie.value())
                .await
                .map_err(IntoResponse::into_response)?
        {
            return Ok(Self(caller));
        }
        let uri = parts.extensions.get().map_or(&parts.uri, |OriginalUri(uri)| uri);
        let return_path = match uri.path_and_query() {
            Some(path_and_query) if parts.method.is_safe() => path_and_query.as_str(),
            _ => "/",
        };
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("next", return_path).finish();
        Err(Redirect::to(&format!("/sign-in?{query}")).into_response())
    }
}

/// Returns the session cookie's name. With the `__Host-` prefix, a browser does not let another host set the cookie.
fn get_cookie_name(origin: &PublicOrigin) -> &'static str {
    if origin.is_https() { "__Host-pathrule-session" } else { "pathrule-session" }
}

/// Redirects to `redirect_path`, and sets the session cookie to `secret`. A lifetime of 0 deletes the cookie.
fn redirect_with_cookie(
    origin: &PublicOrigin,
    secret: String,
    lifetime_seconds: i64,
    redirect_path: &str,
) -> HttpResult<Response> {
    let cookie = Cookie::build((get_cookie_name(origin), secret))
        .path("/")
        .http_only(true)
        .secure(origin.is_https())
        // Not `Strict`, because OAuth clients navigate to the consent page from other sites.
        .same_site(SameSite::Lax)
        .max_age(Duration::from_secs(lifetime_seconds.unsigned_abs()).try_into()?);
    Ok((CookieJar::new().add(cookie), Redirect::to(redirect_path)).into_response())
}

/// Creates a session for `user_id`, commits `transaction`, and redirects to `redirect_path` with the session cookie.
pub async fn start_session(
    origin: &PublicOrigin,
    mut transaction: Transaction,
    user_id: &str,
    redirect_path: &str,
) -> HttpResult<Response> {
    let grant = NewGrant {
        user_id,
        kind: GrantKind::Session,
        name: "Browser",
        scopes: Scope::ALL,
        workspace_ids: &[],
        client_id: None,
        audience: None,
        lifetime_seconds: SESSION_LIFETIME_SECONDS,
    };
    let secret = grant.issue_secret(&mut transaction, SecretPurpose::Cookie).await?;
    transaction.commit().await?;
    redirect_with_cookie(origin, secret, SESSION_LIFETIME_SECONDS, redirect_path)
}

/// The form of `POST /sign-in`, and the query parameters of `GET /sign-in`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignInForm {
    email: String,
    password: String,
    /// The path to redirect to after signing in.
    next: String,
}

#[derive(Template)]
#[template(path = "team/sign_in.html")]
struct SignInPage<'a> {
    form: &'a SignInForm,
    error: Option<&'a HttpError>,
}

/// Renders the sign-in form.
pub async fn show_sign_in_form(Query(form): Query<SignInForm>) -> Response {
    render_form_page(None, &SignInPage { form: &form, error: None })
}

/// Verifies the password and starts a session, or renders the form again with the error.
pub async fn sign_in(
    State(state): State<SharedState>,
    ClientAddress(client_address): ClientAddress,
    Form(form): Form<SignInForm>,
) -> HttpResult<Response> {
    match users::verify_password(&state.database, client_address, &form.email, &form.password).await {
        Ok(user_id) => {
            let transaction = state.database.begin_transaction().await?;
            start_session(&state.origin, transaction, &user_id, sanitize_redirect_path(&form.next)).await
        }
        Err(error) => Ok(render_form_page(Some(&error), &SignInPage { form: &form, error: Some(&error) })),
    }
}

/// Returns `path`, or `/` if a browser could interpret `path` as a URL of another site.
fn sanitize_redirect_path(path: &str) -> &str {
    let is_absolute_path = path.starts_with('/') && !path[1..].starts_with(['/', '\\']);
    if is_absolute_path && path.bytes().all(|byte| byte.is_ascii_graphic()) { path } else { "/" }
}

/// Revokes the current session, and deletes its cookie.
pub async fn sign_out(State(state): State<SharedState>, SignedInUser(caller): SignedInUser) -> HttpResult<Response> {
    grants::revoke_grant(&state.database, &caller.user_id, &caller.grant_id).await?;
    redirect_with_cookie(&state.origin, String::new(), 0, "/sign-in")
}

#[derive(Template)]
#[template(path = "team/password.html")]
struct PasswordPage<'a> {
    layout: PageLayout,
    is_changed: bool,
    error: Option<&'a HttpError>,
}

/// The query parameters of `GET /password`.
#[derive(Deserialize)]
pub struct PasswordParameters {
    /// Present after a successful change.
    changed: Option<String>,
}

/// Renders the form that changes the password.
pub async fn show_password_form(
    SignedInUser(caller): SignedInUser,
    Query(parameters): Query<PasswordParameters>,
) -> Response {
    let layout = create_account_layout(&caller, "Password");
    render_form_page(None, &PasswordPage { layout, is_changed: parameters.changed.is_some(), error: None })
}

/// The form of `POST /password`.
#[derive(Deserialize)]
pub struct PasswordForm {
    #[serde(rename = "current")]
    current_password: String,
    #[serde(rename = "password")]
    new_password: String,
}

/// Changes the password and replaces the user's sessions with a new one, or renders the form again with the error.
pub async fn change_password(
    State(state): State<SharedState>,
    SignedInUser(caller): SignedInUser,
    ClientAddress(client_address): ClientAddress,
    Form(form): Form<PasswordForm>,
) -> Response {
    let update_password = async {
        users::verify_password(&state.database, client_address, &caller.email, &form.current_password).await?;
        let password_hash = users::hash_password(&form.new_password).await?;
        let mut transaction = state.database.begin_transaction().await?;
        users::set_password(&mut transaction, &caller.user_id, &password_hash).await?;
        start_session(&state.origin, transaction, &caller.user_id, "/password?changed").await
    };
    update_password.await.unwrap_or_else(|error| {
        let layout = create_account_layout(&caller, "Password");
        render_form_page(Some(&error), &PasswordPage { layout, is_changed: false, error: Some(&error) })
    })
}
