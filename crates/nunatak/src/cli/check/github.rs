//! The findings as GitHub Actions' workflow commands, which annotate the script's lines.

use nunatak::Finding;

use super::review::{Level, Review, explanation, title};
use crate::cli::terminal::escaped_except;

pub fn render(review: &Review) -> String {
    let annotations: String = review.findings.iter().map(|finding| annotation(review, finding)).collect();
    format!("{annotations}{}: {}\n", review.verdict(), review.summary())
}

fn annotation(review: &Review, finding: &Finding) -> String {
    let command = match review.level(finding) {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Notice => "notice",
    };
    let statement = review.statement(finding.statement);
    let place = statement.and_then(|statement| {
        let file = statement.file()?;
        // GitHub compares the path with those of the pull request as text.
        let file = property(file.strip_prefix("./").unwrap_or(file));
        Some(format!("file={file},line={},endLine={},", statement.line, statement.last_line()))
    });
    // The job's log shows the message without the title.
    let (title, explanation) = (title(finding), explanation(finding));
    let message = data(&format!("{title}\n{explanation}"));
    format!("::{command} {}title={}::{message}\n", place.unwrap_or_default(), property(&title))
}

fn data(text: &str) -> String {
    escaped_except(text, &['\r', '\n']).replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
