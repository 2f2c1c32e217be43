//! The interactive part of a sign-in: the user's browser opens the authorization URL and is redirected to a loopback
//! port.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::get;
use pathrule_shared::env;
use reqwest::Url;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(300);

/// The query parameters of the authorization server's redirect.
#[derive(Deserialize)]
struct CallbackParams {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

/// The parameters of a successful authorization.
pub struct AuthorizationResponse {
    /// The authorization code, to be exchanged for tokens.
    pub code: String,
    /// The `state` parameter, which matches that of the request.
    pub state: String,
    /// The `iss` parameter, if the authorization server sent one.
    pub issuer: Option<String>,
}

/// The loopback listener that receives the authorization server's redirect.
pub struct CallbackListener {
    listener: TcpListener,
    origin: String,
}

impl CallbackListener {
    /// Binds `port` on 127.0.0.1, or an ephemeral port if `port` is `None`.
    pub async fn bind_loopback(port: Option<u16>) -> Result<Self> {
        let address = (Ipv4Addr::LOCALHOST, port.unwrap_or(0));
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {}:{} for the OAuth callback", address.0, address.1))?;
        Ok(Self { origin: format!("http://{}", listener.local_addr()?), listener })
    }

    /// Returns the redirect URI that this listener serves.
    pub fn get_redirect_uri(&self) -> String {
        format!("{}/callback", self.origin)
    }

    /// Calls `start_sign_in` with a loopback URL that redirects to `authorization_url`, then waits for the callback.
    /// Fails if authorization is denied, or after [`SIGN_IN_TIMEOUT`].
    pub async fn wait_for_authorization(
        self,
        authorization_url: Url,
        start_sign_in: impl FnOnce(&str),
    ) -> Result<AuthorizationResponse> {
        let state = authorization_url
            .query_pairs()
            .find(|(key, _)| key == "state")
            .context("the authorization URL has no `state` parameter")?;
        let state = state.1.into_owned();
        // `authorization_url` contains the server URL, which may be a secret. Logs and the browser's command line
        // therefore get a loopback URL that redirects to it.
        let sign_in_path = format!("/sign-in/{state}");
        let (sender, mut receiver) = mpsc::channel(1);
        let handle_callback = async move |Query(params): Query<CallbackParams>| {
            if params.state != state {
                return (StatusCode::BAD_REQUEST, "This is not the sign-in that Pathrule is waiting for.");
            }
            _ = sender.try_send(params);
            (StatusCode::OK, "Pathrule received the authorization response. You can close this tab.")
        };
        let routes = Router::new()
            .route(&sign_in_path, get(Redirect::to(authorization_url.as_str())))
            .route("/callback", get(handle_callback));
        let (_shutdown_guard, shutdown_signal) = oneshot::channel::<()>();
        let server = axum::serve(self.listener, routes).with_graceful_shutdown(async { _ = shutdown_signal.await });
        tokio::spawn(server.into_future());

        start_sign_in(&format!("{}{sign_in_path}", self.origin));
        let params = timeout(SIGN_IN_TIMEOUT, receiver.recv()).await.ok().flatten();
        match params.context("timed out after 5 minutes waiting for authorization in the browser")? {
            CallbackParams { code: Some(code), state, iss, .. } => {
                Ok(AuthorizationResponse { code, state, issuer: iss })
            }
            CallbackParams { error, error_description, .. } => {
                bail!("authorization was refused: {:?}", error_description.or(error).unwrap_or_default())
            }
        }
    }
}

/// Opens `url` with the program in `BROWSER`, or else with the default browser. Errors are ignored, so the caller must
/// also show `url` to the user.
pub fn open_browser(url: &str) {
    let Some(browser) = env::get_variable(env::BROWSER) else {
        _ = open::that_detached(url);
        return;
    };
    let mut command = std::process::Command::new(browser);
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    _ = std::thread::Builder::new().spawn(move || command.status());
}

#[cfg(test)]
mod tests {
    use reqwest::header::LOCATION;
    use reqwest::redirect::Policy;

    use super::*;
    use crate::http::create_client_builder;

    #[tokio::test]
    async fn wait_for_authorization_passes_sign_in_url_to_caller() {
        let listener = CallbackListener::bind_loopback(None).await.unwrap();
        let redirect_uri = listener.get_redirect_uri();
        let authorization_url = Url::parse(&format!("{}/authorize?state=abc", listener.origin)).unwrap();
        let client = create_client_builder(&authorization_url).unwrap().redirect(Policy::none()).build().unwrap();
        let (url_sender, url_receiver) = oneshot::channel();
        let send_url = |url: &str| url_sender.send(url.to_owned()).unwrap();
        let authorization = tokio::spawn(listener.wait_for_authorization(authorization_url.clone(), send_url));

        let response = client.get(url_receiver.await.unwrap()).send().await.unwrap();
        assert_eq!(response.headers()[LOCATION], authorization_url.as_str());
        client.get(format!("{redirect_uri}?state=abc&code=xyz")).send().await.unwrap();
        assert_eq!(authorization.await.unwrap().unwrap().code, "xyz");
    }
}
