//! The findings as one line of JSON.

use nunatak::{Field, Finding};
use serde_json::{Value, json};

use super::review::Review;
use crate::cli::output;
use crate::cli::terminal::Stream;

pub fn render(review: &Review) -> String {
    let findings: Value = review.findings.iter().map(|finding| entry(review, finding)).collect();
    let document = json!({"findings": findings, "passed": review.passes()});
    let mut line = Vec::new();
    output::json::append(&mut line, document.to_string().as_bytes(), Stream::stdout().is_terminal);
    format!("{}\n", String::from_utf8_lossy(&line))
}

fn entry(review: &Review, finding: &Finding) -> Value {
    let statement = review.statement(finding.statement);
    json!({
        "statement": finding.statement.unwrap_or(0),
        "object": finding.object,
        "effect": finding.effect.name(),
        "through": finding.through,
        "message": finding.message,
        "fix": finding.fix.as_deref().unwrap_or_default(),
        "also": finding.also.iter().map(|effect| effect.name()).collect::<Value>(),
        "causes": finding.causes,
        "file": statement.and_then(|statement| statement.file()),
        "line": statement.map(|statement| statement.line),
        "before": columns(&finding.before),
        "after": columns(&finding.after),
        "fails": review.fails(finding),
    })
}

fn columns(fields: &[Field]) -> Value {
    fields.iter().map(|field| json!({"name": field.name, "type": field.ty.to_string()})).collect()
}
