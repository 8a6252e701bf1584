//! Every field of a schema, by id and by name.

use std::collections::HashMap;

use iceberg::spec::{NestedFieldRef, Type};

use crate::{ColumnPath, Error, ErrorKind, Result};

pub(crate) type FieldId = i32;

/// The fields directly inside a type.
pub(crate) fn children(data_type: &Type) -> Vec<NestedFieldRef> {
    match data_type {
        Type::Struct(inner) => inner.fields().to_vec(),
        Type::List(list) => vec![list.element_field.clone()],
        Type::Map(map) => vec![map.key_field.clone(), map.value_field.clone()],
        Type::Primitive(_) | Type::Variant(_) => Vec::new(),
    }
}

/// A list's element or a map's value.
pub(crate) fn content(data_type: &Type) -> Option<&NestedFieldRef> {
    match data_type {
        Type::List(list) => Some(&list.element_field),
        Type::Map(map) => Some(&map.value_field),
        _ => None,
    }
}

pub(crate) fn same_name(a: &str, b: &str, case_sensitive: bool) -> bool {
    a == b || (!case_sensitive && a.to_lowercase() == b.to_lowercase())
}

pub(crate) struct Node {
    pub field: NestedFieldRef,
    pub parent: Option<FieldId>,
    pub path: ColumnPath,
    pub depth: usize,
    /// False for an element, a key or a value.
    pub in_struct: bool,
}

#[derive(Default)]
pub(crate) struct Index {
    /// Parents come before their children, and siblings in order.
    nodes: Vec<Node>,
    by_id: HashMap<FieldId, usize>,
    by_parent: HashMap<Option<FieldId>, Vec<usize>>,
    by_parent_and_lower_case_name: HashMap<(Option<FieldId>, String), Vec<usize>>,
    by_name: HashMap<String, usize>,
    by_lower_case_name: HashMap<String, usize>,
    /// Two fields with one dotted name.
    duplicate: Option<(usize, usize)>,
    /// Two fields whose dotted names differ only in case.
    twins: Option<(usize, usize)>,
}

impl Index {
    pub fn new(columns: &[NestedFieldRef]) -> Self {
        let mut index = Self::default();
        let mut short_names = Vec::new();
        index.insert_all(columns, None, "", &mut short_names);
        // A full name wins over another field's short one.
        for (name, position) in short_names {
            if !index.by_name.contains_key(&name) {
                index.insert_name(name, position);
            }
        }
        index
    }

    fn insert_all(
        &mut self,
        fields: &[NestedFieldRef],
        parent: Option<usize>,
        short_prefix: &str,
        short_names: &mut Vec<(String, usize)>,
    ) {
        for field in fields {
            let parent = parent.and_then(|position| self.nodes.get(position));
            let is_content =
                parent.and_then(|p| content(&p.field.field_type)).is_some_and(|c| c.id == field.id);
            let node = Node {
                field: field.clone(),
                parent: parent.map(|parent| parent.field.id),
                path: parent.map_or(&ColumnPath::ROOT, |parent| &parent.path).child(&field.name),
                depth: parent.map_or(1, |parent| parent.depth + 1),
                in_struct: parent.is_none_or(|parent| parent.field.field_type.is_struct()),
            };
            let position = self.nodes.len();
            self.by_id.insert(field.id, position);
            self.by_parent.entry(node.parent).or_default().push(position);
            let key = (node.parent, field.name.to_lowercase());
            self.by_parent_and_lower_case_name.entry(key).or_default().push(position);
            self.insert_name(node.path.dotted(), position);
            self.nodes.push(node);

            let short_name = format!("{short_prefix}{}", field.name);
            let is_omitted = is_content && field.field_type.is_struct();
            let prefix = if is_omitted { short_prefix.to_owned() } else { format!("{short_name}.") };
            self.insert_all(&children(&field.field_type), Some(position), &prefix, short_names);
            short_names.push((short_name, position));
        }
    }

    fn insert_name(&mut self, name: String, position: usize) {
        if let Some(other) = self.by_lower_case_name.insert(name.to_lowercase(), position)
            && other != position
        {
            self.twins.get_or_insert((other, position));
        }
        if let Some(other) = self.by_name.insert(name, position) {
            self.duplicate.get_or_insert((other, position));
        }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn get(&self, id: FieldId) -> Option<&Node> {
        self.nodes.get(*self.by_id.get(&id)?)
    }

    /// The fields directly inside a field, or the top-level columns.
    pub fn children(&self, parent: Option<FieldId>) -> impl Iterator<Item = &Node> {
        self.by_parent.get(&parent).into_iter().flatten().filter_map(|position| self.nodes.get(*position))
    }

    /// The field, then its parent, and so on up to the top-level column.
    pub fn lineage(&self, id: FieldId) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.get(id), |node| self.get(node.parent?))
    }

    fn pair(&self, positions: Option<(usize, usize)>) -> Option<(&Node, &Node)> {
        let (first, second) = positions?;
        self.nodes.get(first).zip(self.nodes.get(second))
    }

    /// Two fields that no name could tell apart, with the error that says so.
    pub fn name_clash(&self, case_sensitive: bool) -> Option<(Error, [FieldId; 2])> {
        if let Some((first, second)) = self.pair(self.duplicate) {
            let message = if first.path == second.path {
                format!("Two columns would be named {}.", first.path)
            } else {
                format!("Columns {} and {} would have the same full name.", first.path, second.path)
            };
            let error = Error::new(ErrorKind::ColumnExists, message, "Choose another name for one of them.");
            return Some((error.on(&second.path), [first.field.id, second.field.id]));
        }
        let (first, second) = self.pair(self.twins).filter(|_| !case_sensitive)?;
        Some((twins_error(first, second), [first.field.id, second.field.id]))
    }

    pub fn find(&self, path: &ColumnPath, case_sensitive: bool) -> Result<Option<&Node>> {
        match path {
            ColumnPath::Dotted(name) => self.find_dotted(name, case_sensitive),
            ColumnPath::Parts(parts) => self.find_parts(parts, case_sensitive),
        }
    }

    fn find_dotted(&self, name: &str, case_sensitive: bool) -> Result<Option<&Node>> {
        let position = if case_sensitive {
            self.by_name.get(name)
        } else if let Some((first, second)) = self.pair(self.twins) {
            return Err(twins_error(first, second));
        } else {
            self.by_lower_case_name.get(&name.to_lowercase())
        };
        Ok(position.and_then(|position| self.nodes.get(*position)))
    }

    fn find_parts(&self, parts: &[String], case_sensitive: bool) -> Result<Option<&Node>> {
        let mut found: Option<&Node> = None;
        for part in parts {
            let mut next = self.find_child(found.map(|node| node.field.id), part, case_sensitive)?;
            if next.is_none()
                && let Some(held) = found.and_then(|node| content(&node.field.field_type))
                && held.field_type.is_struct()
            {
                next = self.find_child(Some(held.id), part, case_sensitive)?;
            }
            if next.is_none() {
                return Ok(None);
            }
            found = next;
        }
        Ok(found)
    }

    pub fn find_child(
        &self,
        parent: Option<FieldId>,
        name: &str,
        case_sensitive: bool,
    ) -> Result<Option<&Node>> {
        let positions = self.by_parent_and_lower_case_name.get(&(parent, name.to_lowercase()));
        let candidates = positions.into_iter().flatten().filter_map(|position| self.nodes.get(*position));
        let mut matches = candidates.filter(|node| !case_sensitive || node.field.name == name);
        match (matches.next(), matches.next()) {
            (Some(first), Some(second)) => Err(twins_error(first, second)),
            (only, _) => Ok(only),
        }
    }
}

fn twins_error(first: &Node, second: &Node) -> Error {
    Error::new(
        ErrorKind::AmbiguousName,
        format!("The names {} and {} differ only in case, and case is ignored.", first.path, second.path),
        "Give one of them another name; to rename an existing one, use a case-sensitive update.",
    )
    .on(&second.path)
}
