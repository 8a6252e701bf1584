//! What every request passes: its token, and the limits on its size and its time.

use std::time::Instant;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::{Bytes, BytesMut};
use futures::TryStreamExt;
use http::{Method, StatusCode};
use tokio::time::timeout;

use super::App;
use super::failure::{Failure, Reply};
use crate::auth::{Access, admit};

pub(super) async fn pass(State(app): State<App>, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let is_ours = [Method::GET, Method::HEAD, Method::POST, Method::DELETE].contains(request.method());
    let route = request.extensions().get::<MatchedPath>().filter(|_| is_ours);
    let route = route.map_or("other".to_owned(), |path| format!("{} {}", request.method(), path.as_str()));
    let path = request.uri().path().to_owned();
    let response = answer(&app, request, next).await.into_response();
    if let Some(failure) = response.extensions().get::<Failure>() {
        match failure.reason_for_refusal() {
            Some(reason) => app.observer.refused_for(reason, &failure.message),
            None if failure.status.is_server_error() => {
                tracing::error!(path, detail = failure.message, "failed")
            }
            None => {}
        }
    }
    app.observer.answered(&route, response.status().as_u16(), start.elapsed());
    response
}

async fn answer(app: &App, request: Request, next: Next) -> Reply<Response> {
    let access = admit(app.options.tokens.as_ref(), request.uri(), request.headers())
        .map_err(|why| Failure::new(StatusCode::UNAUTHORIZED, "NotAuthorizedException", why))?;
    let (mut parts, body) = request.into_parts();
    let (limit, seconds) = (app.options.request_timeout, app.options.request_timeout.as_secs_f64());
    let body = timeout(limit, whole(body, app.options.max_body_bytes)).await.map_err(|_| {
        let message = format!("The request's body did not arrive within {seconds} seconds.");
        Failure::new(StatusCode::REQUEST_TIMEOUT, "BadRequestException", message)
    })??;
    let is_report = |route: &MatchedPath| route.as_str().ends_with("/metrics");
    let writes = !parts.method.is_safe() && !parts.extensions.get().is_some_and(is_report);
    if writes && access == Access::ReadOnly {
        let message = "This token may only read. Use the server's NUNATAK_TOKEN to change anything.";
        return Err(Failure::new(StatusCode::FORBIDDEN, "ForbiddenException", message));
    }
    parts.extensions.insert(access);
    // In a task of its own, a commit runs to its end although the client leaves or the time is up.
    let work = app.tasks.spawn(next.run(Request::from_parts(parts, body.into())));
    let stop = work.abort_handle();
    let (status, message) = match timeout(limit, work).await {
        Ok(Ok(response)) => return Ok(response),
        Ok(Err(cause)) => (StatusCode::INTERNAL_SERVER_ERROR, format!("A bug in nunatak: {cause}.")),
        Err(_) => (StatusCode::GATEWAY_TIMEOUT, format!("The request took more than {seconds} seconds.")),
    };
    if writes {
        return Err(Failure::state_unknown(status, &message));
    }
    stop.abort();
    Err(Failure::new(status, "ServiceFailureException", message))
}

/// Reads on past the limit, keeping nothing, since a client that is cut off while it sends never sees the reply.
async fn whole(body: Body, limit: usize) -> Reply<Bytes> {
    let (mut stream, mut kept, mut length) = (body.into_data_stream(), BytesMut::new(), 0_usize);
    let broken = |cause| Failure::bad_request(format!("The request's body could not be read: {cause}."));
    while let Some(chunk) = stream.try_next().await.map_err(broken)? {
        length = length.saturating_add(chunk.len());
        if length <= limit {
            kept.extend_from_slice(&chunk);
        } else if length / 8 > limit.max(8 << 20) {
            break;
        }
    }
    if length > limit {
        let message =
            format!("A request's body may have {limit} bytes. The server's --max-body-size raises that.");
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "BadRequestException", message));
    }
    Ok(kept.freeze())
}
