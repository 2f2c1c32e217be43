//! The OAuth client for one server: stores its token, and obtains a new one when the server rejects it.

mod browser;
mod challenge;
mod issuer;
mod options;
mod session;
mod store;

pub use self::browser::open_browser;
pub(crate) use self::challenge::BearerChallenge;
pub use self::options::{BrowserPolicy, ClientOptions, SignInPrompt};
pub use self::session::{BrowserRequiredError, OAuthSession};
