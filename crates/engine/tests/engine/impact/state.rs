//! What readers see of a catalog, found by reading it.

use std::collections::BTreeMap;

use nunatak_dialect::{ErrorClass, SqlType};

use crate::lake::{Lake, wait};
use crate::recorded::answer_json;

/// A table or a view that resolves. A leaf is a column that is no struct, or a field such as `s.x`.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub names: Vec<String>,
    pub types: Vec<String>,
    pub leaves: Vec<String>,
    /// The values of the leaves, in sorted rows.
    pub rows: Vec<Vec<String>>,
}

impl Reading {
    fn of(lake: &Lake, name: &str) -> Option<Self> {
        let answer = match wait(lake.session.sql(&format!("SELECT * FROM {name}"))) {
            Ok(answer) => answer,
            Err(error) if error.class() == ErrorClass::INTERNAL_ERROR => panic!("{name}: {error}"),
            Err(_) => return None,
        };
        let (columns, zone) = (answer.columns().to_vec(), answer.zone().clone());
        let json = answer_json(&columns, &wait(answer.collect()).unwrap(), &zone).unwrap();
        let (mut leaves, mut pointers) = (Vec::new(), Vec::new());
        for (position, column) in columns.iter().enumerate() {
            if let SqlType::Struct(fields) = &column.ty {
                leaves.extend(fields.iter().map(|field| format!("{}.{}", column.name, field.name)));
                pointers.extend(fields.iter().map(|field| format!("/{position}/{}", field.name)));
            } else {
                leaves.push(column.name.clone());
                pointers.push(format!("/{position}"));
            }
        }
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in json["rows"].as_array().unwrap() {
            let value = |pointer: &String| row.pointer(pointer).cloned().unwrap_or_default().to_string();
            rows.push(pointers.iter().map(value).collect());
        }
        rows.sort();
        Some(Self {
            names: columns.iter().map(|column| column.name.clone()).collect(),
            types: columns.iter().map(|column| column.ty.to_string()).collect(),
            leaves,
            rows,
        })
    }

    /// The rows, cut down to the leaves that `other` has too.
    pub fn rows_shared_with(&self, other: &Self) -> Vec<BTreeMap<String, String>> {
        let shared = |row: &Vec<String>| -> BTreeMap<String, String> {
            let values = self.leaves.iter().cloned().zip(row.iter().cloned());
            values.filter(|(leaf, _)| other.leaves.contains(leaf)).collect()
        };
        let mut rows: Vec<_> = self.rows.iter().map(shared).collect();
        rows.sort();
        rows
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub mode: String,
    pub sql: String,
    /// `None` if it is broken.
    pub reading: Option<Reading>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub tables: BTreeMap<String, Reading>,
    pub views: BTreeMap<String, View>,
}

impl State {
    pub fn of(lake: &Lake) -> Self {
        let mut state = Self { tables: BTreeMap::new(), views: BTreeMap::new() };
        let views =
            lake.rows("SELECT table_name, schema_mode, view_definition FROM information_schema.views");
        for row in views.as_array().unwrap() {
            let [name, mode, sql] = [0_usize, 1, 2].map(|column| row[column].as_str().unwrap().to_owned());
            let reading = Reading::of(lake, &name);
            state.views.insert(name, View { mode, sql, reading });
        }
        for name in super::generate::TABLES {
            state.tables.extend(Reading::of(lake, name).map(|reading| (name.to_owned(), reading)));
        }
        state
    }

    /// The tables, and the views that resolve.
    pub fn readable(&self) -> Vec<(&String, &Reading)> {
        let views = self.views.iter().filter_map(|(name, view)| Some((name, view.reading.as_ref()?)));
        self.tables.iter().chain(views).collect()
    }

    pub fn add_view(&mut self, lake: &Lake, name: String) {
        let row = lake.rows(&format!(
            "SELECT schema_mode, view_definition FROM information_schema.views WHERE table_name = '{name}'"
        ));
        let [mode, sql] = [0_usize, 1].map(|column| row[0][column].as_str().unwrap().to_owned());
        let reading = Reading::of(lake, &name);
        self.views.insert(name, View { mode, sql, reading });
    }
}
