//! Adapts blocking page handlers to axum: parses the input, checks write access, and renders errors.

use askama::Template;
use axum::extract::rejection::FormRejection;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{self, MethodRouter};
use axum::{Extension, Form};
use pathrule_service::types::{ErrorCode, Result, ServiceError};
use serde::de::DeserializeOwned;

use super::context::Console;
use super::layout::{PageLayout, render_error_page, render_with_status};
use crate::error_status::get_error_status;

/// A blocking function that handles one route. `Input` is the parsed query string (GET) or form body (POST).
type PageHandler<Input> = fn(&Console, Input) -> Result<Response>;

#[derive(Template)]
#[template(path = "console/error.html")]
struct ServiceErrorPage<'a> {
    layout: &'a PageLayout,
    error: &'a ServiceError,
}

/// Routes GET requests to `handler`.
pub fn route_get<Input: DeserializeOwned + Send + 'static, S: Clone + Send + Sync + 'static>(
    handler: PageHandler<Input>,
) -> MethodRouter<S> {
    routing::get(move |Extension(console): Extension<Console>, form| run_handler(console, handler, form))
}

/// Routes POST requests to `handler`. A read-only user receives 403, and `handler` is not called.
pub fn route_post<Input: DeserializeOwned + Send + 'static, S: Clone + Send + Sync + 'static>(
    handler: PageHandler<Input>,
) -> MethodRouter<S> {
    routing::post(async move |Extension(console): Extension<Console>, form| match console.require_write_access() {
        Ok(()) => run_handler(console, handler, form).await,
        Err(error) => render_service_error(&console, &error),
    })
}

/// Runs `handler` on the blocking thread pool. Renders an error page for an invalid `form`, an error or a panic.
async fn run_handler<Input: Send + 'static>(
    console: Console,
    handler: PageHandler<Input>,
    form: Result<Form<Input>, FormRejection>,
) -> Response {
    let input = match form {
        Ok(Form(input)) => input,
        Err(rejection) if rejection.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            let error =
                ServiceError::invalid_arguments("an item is limited to 1 MiB").with_hint("go back and shorten it");
            return render_service_error(&console, &error);
        }
        Err(rejection) => {
            return render_service_error(&console, &ServiceError::invalid_arguments(rejection.body_text()));
        }
    };
    let task = tokio::task::spawn_blocking(move || {
        handler(&console, input).unwrap_or_else(|error| render_service_error(&console, &error))
    });
    task.await.unwrap_or_else(|_| {
        render_error_page(StatusCode::INTERNAL_SERVER_ERROR, "An internal error occurred while rendering this page.")
    })
}

fn render_service_error(console: &Console, error: &ServiceError) -> Response {
    render_with_status(get_error_status(error), &ServiceErrorPage { layout: &console.layout, error })
}
