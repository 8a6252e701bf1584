//! The rescued-data column: for each row, a JSON object of the values that fit nowhere else.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};

const FILE_PATH: &str = "_file_path";

/// The way from a record to a value, last step first.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub parent: Option<&'a Path<'a>>,
    pub step: Step<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Path<'a> {
    pub fn key(parent: Option<&'a Path<'a>>, key: &'a str) -> Self {
        Self { parent, step: Step::Key(key) }
    }

    fn keys(&self) -> Vec<String> {
        let mut keys = self.parent.map(Path::keys).unwrap_or_default();
        keys.push(match self.step {
            Step::Key(key) => key.to_owned(),
            Step::Index(index) => index.to_string(),
        });
        keys
    }
}

/// Values with their rows and paths, each as JSON text.
#[derive(Default)]
pub(super) struct Rescued(Vec<(usize, Vec<String>, String)>);

impl Rescued {
    pub fn push(&mut self, row: usize, path: &Path, json: String) {
        self.0.push((row, path.keys(), json));
    }

    pub fn finish(mut self, rows: usize, file: &str) -> ArrayRef {
        self.0.sort_by_key(|(row, ..)| *row);
        let mut values = self.0.into_iter().peekable();
        let mut column = StringViewBuilder::with_capacity(rows);
        for row in 0..rows {
            if values.peek().is_none_or(|value| value.0 != row) {
                column.append_null();
                continue;
            }
            // The path claims its key first, in case a file has the same one, and is written last.
            let mut object = Object::default();
            object.insert(&[FILE_PATH.to_owned()], quoted(file));
            while let Some((_, keys, json)) = values.next_if(|value| value.0 == row) {
                object.insert(&keys, json);
            }
            object.members.rotate_left(1);
            column.append_value(object.json());
        }
        Arc::new(column.finish())
    }
}

pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[derive(Default)]
struct Object {
    members: Vec<(String, Member)>,
    /// For each key, its member and how often it was wanted again.
    positions: HashMap<String, (usize, usize)>,
}

enum Member {
    Value(String),
    Object(Object),
}

impl Object {
    /// A key that is taken gets a number: `a#2`.
    fn insert(&mut self, keys: &[String], json: String) {
        let [key, rest @ ..] = keys else {
            return;
        };
        let Some((position, repeats)) = self.positions.get_mut(key) else {
            let member = if rest.is_empty() {
                Member::Value(json)
            } else {
                let mut inner = Self::default();
                inner.insert(rest, json);
                Member::Object(inner)
            };
            self.positions.insert(key.clone(), (self.members.len(), 1));
            self.members.push((key.clone(), member));
            return;
        };
        match &mut self.members[*position].1 {
            Member::Object(inner) if !rest.is_empty() => inner.insert(rest, json),
            _ => {
                *repeats += 1;
                let numbered = [&[format!("{key}#{repeats}")], rest].concat();
                self.insert(&numbered, json);
            }
        }
    }

    fn json(&self) -> String {
        let member = |(key, member): &(String, Member)| match member {
            Member::Value(json) => format!("{}:{json}", quoted(key)),
            Member::Object(inner) => format!("{}:{}", quoted(key), inner.json()),
        };
        format!("{{{}}}", self.members.iter().map(member).collect::<Vec<_>>().join(","))
    }
}
