//! Logs and metrics.

use std::time::Duration;

use iceberg::spec::Schema;
use nunatak_catalog::{Change, Object, TableIdent};
use nunatak_dialect::names::dotted;
use nunatak_engine::hosting::Witness;
use nunatak_schema::{Difference, Type, describe_changes};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Observer {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
    commits: Counter,
    schema_changes: Counter,
    warnings: Counter,
    refusals: Family<Labels<1>, Counter>,
    pub flight_sessions: Gauge,
    pub flight_statements: Gauge,
}

impl Observer {
    pub fn new() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("nunatak"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0005, 2.0, 18))),
            commits: Counter::default(),
            schema_changes: Counter::default(),
            warnings: Counter::default(),
            refusals: Family::default(),
            flight_sessions: Gauge::default(),
            flight_statements: Gauge::default(),
        };
        it.registry.register("requests", "Requests answered", it.requests.clone());
        it.registry.register("request_duration_seconds", "Time to answer a request", it.durations.clone());
        it.registry.register("commits", "Commits to the catalog", it.commits.clone());
        it.registry.register(
            "schema_changes",
            "Tables and views given another schema",
            it.schema_changes.clone(),
        );
        it.registry.register(
            "guard_warnings",
            "Views harmed by a change that went through",
            it.warnings.clone(),
        );
        it.registry.register("refusals", "Changes refused", it.refusals.clone());
        it.registry.register("flight_sessions", "Sessions of Flight SQL clients", it.flight_sessions.clone());
        it.registry.register(
            "flight_statements",
            "Statements running for them",
            it.flight_statements.clone(),
        );
        it
    }

    /// `route` must be one of a fixed few, and never a client's text.
    pub fn answered(&self, route: &str, status: u16, took: Duration) {
        tracing::debug!(route, status, seconds = took.as_secs_f64(), "answered");
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.durations.get_or_create(&[("route", route.to_owned())]).observe(took.as_secs_f64());
    }

    pub fn refused_for(&self, reason: &'static str, detail: &str) {
        tracing::warn!(reason, detail, "refused");
        self.refusals.get_or_create(&[("reason", reason.to_owned())]).inc();
    }

    pub fn metrics(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    fn replaced(&self, result: &Object, old: &Schema, new: &Schema) {
        if old.schema_id() == new.schema_id() {
            return;
        }
        let changes: Vec<_> = describe_changes(old, new).iter().map(in_words).collect();
        let (object, kind, changes) = (name(result.ident()), result.kind(), changes.join("; "));
        tracing::info!(object, %kind, schema_id = new.schema_id(), changes, "schema changed");
        self.schema_changes.inc();
    }
}

impl Witness for Observer {
    fn committed(&self, changes: &[Change], results: &[Object]) {
        self.commits.inc();
        let result = |ident: &TableIdent| results.iter().find(|result| result.ident() == ident);
        for change in changes {
            match change {
                Change::UpdateTable { base, .. } | Change::ReplaceTable { base, .. } => {
                    if let Some(result @ Object::Table(new)) = result(base.ident()) {
                        self.replaced(
                            result,
                            base.metadata().current_schema(),
                            new.metadata().current_schema(),
                        );
                    }
                }
                Change::ReplaceView { base, metadata } => {
                    if let Some(result) = result(base.ident()) {
                        self.replaced(result, base.metadata().current_schema(), metadata.current_schema());
                    }
                    let (object, version_id) = (name(base.ident()), metadata.current_version_id());
                    tracing::info!(object, version_id, "view changed");
                }
                Change::CreateTable { ident, .. } => {
                    tracing::info!(object = name(ident), kind = "table", "created")
                }
                Change::CreateView { ident, .. } => {
                    tracing::info!(object = name(ident), kind = "view", "created")
                }
                Change::Register { ident, kind, .. } => {
                    tracing::info!(object = name(ident), %kind, "registered")
                }
                Change::Rename { from, to, kind } => {
                    tracing::info!(object = name(from), %kind, to = name(to), "renamed");
                }
                Change::Drop { ident, kind } => tracing::info!(object = name(ident), %kind, "dropped"),
                _ => {}
            }
        }
    }

    fn warned(&self, detail: &str) {
        tracing::warn!(detail, "a view was harmed");
        self.warnings.inc();
    }

    fn refused(&self, detail: &str) {
        self.refused_for("guard", detail);
    }
}

fn name(ident: &TableIdent) -> String {
    dotted(ident.namespace.iter().chain([&ident.name]))
}

fn in_words(difference: &Difference) -> String {
    match difference {
        Difference::Added { column, field } => format!("added {column} {}", Type::from(&*field.field_type)),
        Difference::Dropped { column, .. } => format!("dropped {column}"),
        Difference::Renamed { column, from } => format!("renamed {from} to {column}"),
        Difference::Widened { column, from, to } => format!("changed {column} from {from} to {to}"),
        Difference::Doc { column, .. } => format!("changed the comment of {column}"),
        Difference::Default { column, .. } => format!("changed the default of {column}"),
        Difference::Nullability { column, required: true } => format!("made {column} required"),
        Difference::Nullability { column, .. } => format!("made {column} optional"),
        Difference::Moved { column, .. } => format!("moved {column}"),
        _ => "changed the identifier fields".to_owned(),
    }
}
