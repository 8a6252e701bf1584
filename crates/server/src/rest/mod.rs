//! The Iceberg REST catalog protocol.

mod commit;
mod create;
mod failure;
mod gate;
mod locations;
mod namespaces;
mod objects;
mod paging;
mod request;
mod tables;
mod turns;
mod updates;
mod views;

use std::ops::Deref;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Extension, Json, Router, middleware};
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use nunatak_catalog::{Catalog, DEFAULT_NAMESPACE, NamespaceIdent, ObjectKind};
use serde_json::json;
use tower::ServiceExt;

use self::failure::{Failure, Reply};
use self::turns::Turns;
use crate::Shared;

#[derive(Clone)]
struct App {
    shared: Arc<Shared>,
    turns: Arc<Turns>,
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl App {
    fn catalog(&self) -> &dyn Catalog {
        self.host.catalog()
    }
}

/// A method, a path below `/v1/{prefix}` as the specification spells it, and what answers there.
struct Endpoint(Method, &'static str, MethodRouter<App>);

fn endpoint<H: Handler<T, App>, T: 'static>(method: Method, path: &'static str, handler: H) -> Endpoint {
    let filter = MethodFilter::try_from(method.clone()).unwrap_or(MethodFilter::GET);
    Endpoint(method, path, on(filter, handler))
}

impl Endpoint {
    /// For a handler that serves tables and views alike.
    fn of(self, kind: ObjectKind) -> Self {
        Self(self.0, self.1, self.2.route_layer(Extension(kind)))
    }
}

/// Both the routes and what `/v1/config` advertises come from this.
fn endpoints() -> Vec<Endpoint> {
    use ObjectKind::{Table, View};
    const TABLE: &str = "/namespaces/{namespace}/tables/{table}";
    const VIEW: &str = "/namespaces/{namespace}/views/{view}";
    vec![
        endpoint(Method::GET, "/namespaces", namespaces::list),
        endpoint(Method::POST, "/namespaces", namespaces::create),
        endpoint(Method::GET, "/namespaces/{namespace}", namespaces::load),
        endpoint(Method::HEAD, "/namespaces/{namespace}", namespaces::exists),
        endpoint(Method::DELETE, "/namespaces/{namespace}", namespaces::drop),
        endpoint(Method::POST, "/namespaces/{namespace}/properties", namespaces::update),
        endpoint(Method::GET, "/namespaces/{namespace}/tables", objects::list).of(Table),
        endpoint(Method::POST, "/namespaces/{namespace}/tables", create::create),
        endpoint(Method::POST, "/namespaces/{namespace}/register", objects::register).of(Table),
        endpoint(Method::GET, TABLE, tables::load),
        endpoint(Method::HEAD, TABLE, objects::exists).of(Table),
        endpoint(Method::POST, TABLE, commit::one_table),
        endpoint(Method::DELETE, TABLE, tables::drop),
        endpoint(Method::POST, "/namespaces/{namespace}/tables/{table}/metrics", tables::report),
        endpoint(Method::POST, "/tables/rename", objects::rename).of(Table),
        endpoint(Method::POST, "/transactions/commit", commit::transaction),
        endpoint(Method::GET, "/namespaces/{namespace}/views", objects::list).of(View),
        endpoint(Method::POST, "/namespaces/{namespace}/views", views::create),
        endpoint(Method::POST, "/namespaces/{namespace}/register-view", objects::register).of(View),
        endpoint(Method::GET, VIEW, views::load),
        endpoint(Method::HEAD, VIEW, objects::exists).of(View),
        endpoint(Method::POST, VIEW, views::replace),
        endpoint(Method::DELETE, VIEW, views::drop),
        endpoint(Method::POST, "/views/rename", objects::rename).of(View),
    ]
}

pub(crate) fn routes(shared: Arc<Shared>) -> Router {
    let app = App { shared, turns: Arc::default() };
    let (mut router, mut advertised) = (Router::new(), Vec::new());
    for Endpoint(method, path, handler) in endpoints() {
        advertised.push(format!("{method} /v1/{{prefix}}{path}"));
        router = router.route(&format!("/v1{path}"), handler);
    }
    let config = Json(
        json!({"defaults": {"warehouse": app.host.warehouse()}, "overrides": {}, "endpoints": advertised}),
    );
    let router = router
        .route("/v1/config", get(async move || config))
        .route("/metrics", get(metrics))
        .fallback(async || Failure::no_route(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(async || Failure::no_route(StatusCode::METHOD_NOT_ALLOWED))
        .layer(middleware::from_fn_with_state(app.clone(), gate::pass))
        .layer(axum::extract::DefaultBodyLimit::disable())
        .route("/health", get(health))
        .with_state(app);
    Router::new().fallback_service(router.map_request(with_plus_as_space))
}

/// Iceberg's Java client writes a space as `+` even in a path, and a plus as `%2B`.
fn with_plus_as_space(mut request: Request) -> Request {
    let uri = request.uri();
    if uri.path().contains('+') {
        let mut parts = uri.clone().into_parts();
        parts.path_and_query =
            uri.path_and_query().and_then(|it| it.as_str().replace('+', "%20").parse().ok());
        if let Ok(spaced) = http::Uri::from_parts(parts) {
            *request.uri_mut() = spaced;
        }
    }
    request
}

/// It needs no token, so it says nothing of why the catalog can't be reached.
async fn health(State(app): State<App>) -> impl IntoResponse {
    let default = NamespaceIdent::new(DEFAULT_NAMESPACE.into());
    match tokio::time::timeout(app.options.request_timeout, app.catalog().load_namespace(&default)).await {
        Ok(Ok(_)) => (StatusCode::OK, Json(json!({"status": "ok"}))),
        _ => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "the catalog can't be reached"}))),
    }
}

async fn metrics(State(app): State<App>) -> Reply<impl IntoResponse> {
    Ok((
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        app.observer.metrics(),
    ))
}
