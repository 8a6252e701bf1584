//! The changed objects and the affected views, as a Mermaid flowchart.

use std::collections::{BTreeMap, BTreeSet};

use nunatak::{Effect, Finding};

use super::review::effects;
use crate::cli::terminal::escaped;

const CHANGED_STYLE: &str = "fill:#e5e7eb,stroke:#374151,color:#111827";

#[derive(Default)]
struct Node {
    /// Its id, since a name may hold anything.
    number: usize,
    effects: BTreeSet<Effect>,
    is_cause: bool,
}

#[derive(Default)]
struct Graph {
    nodes: BTreeMap<String, Node>,
    /// From what is read to what reads it.
    edges: BTreeSet<(usize, usize)>,
    /// From a further cause to its view, by a path that the finding doesn't give.
    dotted: BTreeSet<(usize, usize)>,
}

impl Graph {
    fn node(&mut self, name: &str) -> &mut Node {
        let number = self.nodes.len();
        self.nodes.entry(name.to_owned()).or_insert_with(|| Node { number, ..Node::default() })
    }

    fn add(&mut self, finding: &Finding) {
        let name = match finding.statement {
            Some(number) if finding.effect == Effect::Invalid => format!("Statement {number}"),
            _ => finding.object.clone(),
        };
        let path = finding.causes.first().into_iter().chain(&finding.through).chain([&name]);
        let path: Vec<_> = path.map(|name| self.node(name).number).collect();
        self.edges.extend(path.iter().copied().zip(path.iter().copied().skip(1)));

        let node = self.node(&name);
        node.effects.extend(effects(finding));
        let view = node.number;
        for (index, cause) in finding.causes.iter().enumerate() {
            let node = self.node(cause);
            node.is_cause = true;
            let edge = (node.number, view);
            self.dotted.extend((index > 0).then_some(edge));
        }
    }
}

pub fn render(findings: &[Finding]) -> String {
    let mut graph = Graph::default();
    findings.iter().for_each(|finding| graph.add(finding));
    let mut nodes: Vec<_> = graph.nodes.iter().collect();
    nodes.sort_by_key(|(_, node)| node.number);

    let mut lines = vec!["flowchart LR".to_owned()];
    let mut classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, node) in nodes {
        let class = match node.effects.first() {
            Some(&worst) => Some((worst.name(), style(worst))),
            None => node.is_cause.then_some(("changed", CHANGED_STYLE)),
        };
        let names: Vec<_> = node.effects.iter().map(|effect| effect.name()).collect();
        let note = match class {
            Some((class, _)) if names.is_empty() => format!("<br/>{class}"),
            Some(_) => format!("<br/>{}", names.join(", ")),
            None => String::new(),
        };
        lines.push(format!("n{}[\"{}{note}\"]", node.number, label(name)));
        if let Some(class) = class {
            classes.entry(class).or_default().push(format!("n{}", node.number));
        }
    }
    if findings.is_empty() {
        lines.push("none[\"No findings\"]".to_owned());
    }
    for (edges, arrow) in [(&graph.edges, "-->"), (&(&graph.dotted - &graph.edges), "-.->")] {
        let edges = edges.iter().filter(|(from, to)| from != to);
        lines.extend(edges.map(|(from, to)| format!("n{from} {arrow} n{to}")));
    }
    for ((class, style), members) in classes {
        let class = class.replace('-', "_");
        lines.extend([format!("classDef {class} {style}"), format!("class {} {class}", members.join(","))]);
    }
    lines.join("\n    ") + "\n"
}

/// Each sets its text's colour too, so that it reads on a dark page.
fn style(effect: Effect) -> &'static str {
    match effect {
        Effect::Breaks | Effect::Invalid => "fill:#fecaca,stroke:#b91c1c,color:#450a0a",
        Effect::ChangesResults => "fill:#fed7aa,stroke:#c2410c,color:#431407",
        Effect::Unchecked => "fill:#e9d5ff,stroke:#7e22ce,color:#3b0764",
        Effect::Adapts => "fill:#bfdbfe,stroke:#1d4ed8,color:#172554",
        Effect::Heals => "fill:#bbf7d0,stroke:#15803d,color:#052e16",
        _ => "fill:#fef08a,stroke:#a16207,color:#422006",
    }
}

/// Mermaid reads Markdown, HTML and some of its own keywords even inside quotes. So only letters, digits,
/// dots and an underscore within a word stay as they are, and the rest become its numeric entities.
fn label(name: &str) -> String {
    let chars: Vec<char> = escaped(name).chars().collect();
    let is_in_word =
        |index: Option<usize>| index.and_then(|index| chars.get(index)).is_some_and(|c| c.is_alphanumeric());
    let written = |(index, &c): (usize, &char)| {
        let is_inner_underscore = c == '_' && is_in_word(index.checked_sub(1)) && is_in_word(Some(index + 1));
        if c.is_alphanumeric() || c == '.' || is_inner_underscore {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    chars.iter().enumerate().map(written).collect()
}
