//! The findings as a JUnit report.

use nunatak::Finding;

use super::review::{Review, explanation, title};
use crate::cli::terminal::escaped_except;

const NAME_WIDTH: usize = 120;
/// The class of the cases that belong to no statement.
const VIEWS: &str = "views";

struct Case<'a> {
    name: String,
    class: &'a str,
    /// The file and the line.
    place: Option<(&'a str, usize)>,
    failing: Vec<&'a Finding>,
    others: Vec<&'a Finding>,
}

pub fn render(review: &Review) -> String {
    let cases = cases(review);
    let failures = cases.iter().filter(|case| !case.failing.is_empty()).count();
    let totals = format!(r#"name="nunatak check" tests="{}" failures="{failures}" errors="0""#, cases.len());
    let cases: String = cases.iter().map(element).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites {totals}>\n  <testsuite {totals}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn cases<'a>(review: &'a Review) -> Vec<Case<'a>> {
    let case = |name: String, class: &'a str, place: Option<(&'a str, usize)>, findings: Vec<&'a Finding>| {
        let (failing, others) = findings.into_iter().partition(|finding| review.fails(finding));
        Case { name, class, place, failing, others }
    };
    let mut groups = review.by_statement();
    let mut cases = Vec::new();
    for (number, statement) in (1..).zip(review.script.iter().flatten()) {
        let name = format!("Statement {number}: {}", statement.shortened(NAME_WIDTH));
        let place = statement.file().map(|file| (file, statement.line));
        cases.push(case(name, &statement.source, place, groups.remove(&Some(number)).unwrap_or_default()));
    }
    let views = groups.into_values().flatten();
    cases.extend(views.map(|finding| case(finding.object.clone(), VIEWS, None, vec![finding])));
    // Some CI systems take a report without cases for a failed run.
    if cases.is_empty() {
        cases.push(case(review.summary(), VIEWS, None, Vec::new()));
    }
    cases
}

/// A case has one failure at most, since many readers show no more.
fn element(case: &Case<'_>) -> String {
    let mut xml =
        format!(r#"    <testcase name="{}" classname="{}""#, attribute(&case.name), attribute(case.class));
    if let Some((file, line)) = case.place {
        xml += &format!(r#" file="{}" line="{line}""#, attribute(file));
    }
    if case.failing.is_empty() && case.others.is_empty() {
        return xml + "/>\n";
    }
    xml += ">\n";
    if let Some(worst) = case.failing.iter().map(|finding| finding.effect).min() {
        let titles: Vec<_> = case.failing.iter().map(|finding| title(finding)).collect();
        let (kind, message, body) = (worst.name(), attribute(&titles.join("; ")), body(&case.failing));
        xml += &format!("      <failure type=\"{kind}\" message=\"{message}\">{body}</failure>\n");
    }
    if !case.others.is_empty() {
        xml += &format!("      <system-out>{}</system-out>\n", body(&case.others));
    }
    xml + "    </testcase>\n"
}

fn body(findings: &[&Finding]) -> String {
    let paragraphs: Vec<_> =
        findings.iter().map(|finding| format!("{}\n{}", title(finding), explanation(finding))).collect();
    text(&paragraphs.join("\n\n"))
}

/// XML has no way to hold most control characters, nor U+FFFE and U+FFFF, so they are written out.
fn text(text: &str) -> String {
    let pairs = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\u{fffe}', "\\ufffe"),
        ('\u{ffff}', "\\uffff"),
    ];
    pairs.iter().fold(escaped_except(text, &['\n']).into_owned(), |text, (from, to)| text.replace(*from, to))
}

fn attribute(value: &str) -> String {
    text(value).replace('\n', "&#10;")
}
