//! The caller's settings for a sign-in: the client identity, and whether a browser may be opened.

use pathrule_shared::env;

/// The identity of the OAuth client. The default uses dynamic client registration.
#[derive(Default)]
pub struct ClientOptions {
    /// The id of a pre-registered client, or the URL of a client metadata document.
    pub client_id: Option<String>,
    /// The loopback port of the redirect URI, if the registration requires a specific one.
    pub callback_port: Option<u16>,
}

impl ClientOptions {
    /// Returns the secret of a pre-registered client, from `PATHRULE_OAUTH_SECRET`.
    pub(super) fn get_client_secret(&self) -> Option<String> {
        if self.client_id.is_some() { env::get_string_variable(env::PATHRULE_OAUTH_SECRET) } else { None }
    }
}

/// Shows the URL that starts a sign-in to the user. It is called before the browser is opened, and must be sufficient
/// if no browser starts.
pub type SignInPrompt = fn(url: &str);

/// Whether a request may start an interactive sign-in.
#[derive(Clone, Copy)]
pub enum BrowserPolicy {
    /// If the token cannot be refreshed, call the prompt and open the browser.
    IfNeeded(SignInPrompt),
    /// If the token cannot be refreshed, fail with [`BrowserRequiredError`](super::BrowserRequiredError).
    Never,
}
