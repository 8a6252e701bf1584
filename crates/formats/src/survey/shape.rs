//! The tree of the table's fields and of those that files bring, each with a summary of its values.

use iceberg::spec::{NestedFieldRef, PrimitiveType, Type};

use super::Seen;
use crate::error::Fault;
use crate::json::{Json, Kind, Tape, duplicate_key};
use crate::limits::too_many_columns;
use crate::names::{Names, tidy};
use crate::reader::Job;
use crate::value::{Origin, Value};
use crate::{MAX_COLUMNS, Result};

/// The node of the record itself.
pub(crate) const ROOT: usize = 0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub(super) name: String,
    /// `None` for a field that the table lacks.
    pub(super) declared: Option<NestedFieldRef>,
    pub(super) seen: Seen,
    /// False for a CSV field with an empty name, which is nothing until it has a value.
    pub is_named: bool,
    pub(super) fields: Vec<usize>,
    /// A list's element, or a map's key and value.
    pub(super) parts: Vec<usize>,
    names: Names,
    parent: usize,
    is_part: bool,
    /// The last object that had this field, which tells a repeated key.
    last_object: u64,
}

impl Node {
    fn declared_type(&self) -> Option<&Type> {
        self.declared.as_ref().map(|field| &*field.field_type)
    }

    /// Whether the node takes any value as a string, so that there is nothing to learn from one.
    pub fn is_text(&self) -> bool {
        match self.declared_type() {
            Some(declared) => matches!(declared, Type::Primitive(PrimitiveType::String)),
            None => self.seen.is_text(),
        }
    }

    fn add(&mut self, value: Value, job: &Job) {
        match self.declared.as_ref().map(|field| &*field.field_type) {
            None => self.seen.add(value, None, job),
            Some(Type::Primitive(declared)) => self.seen.add(value, Some(declared), job),
            Some(_) => {}
        }
    }
}

/// Nodes come after their parents. The table's come first, so they have the same number in every shape.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub nodes: Vec<Node>,
    declared_nodes: usize,
    objects: u64,
}

impl Shape {
    /// The table's fields, without the rescued-data column.
    pub fn new(job: &Job) -> Self {
        let mut shape = Self { nodes: vec![Node::default()], declared_nodes: 0, objects: 0 };
        for field in job.target.fields().iter().filter(|field| !job.is_rescued_column(&field.name)) {
            shape.declare(ROOT, field, false);
        }
        shape.declared_nodes = shape.nodes.len();
        shape
    }

    fn declare(&mut self, parent: usize, field: &NestedFieldRef, is_part: bool) {
        let node = self.push(parent, &field.name, is_part);
        self.nodes[node].declared = Some(field.clone());
        match &*field.field_type {
            Type::Struct(inner) => inner.fields().iter().for_each(|field| self.declare(node, field, false)),
            Type::List(list) => self.declare(node, &list.element_field, true),
            Type::Map(map) => {
                [&map.key_field, &map.value_field].iter().for_each(|part| self.declare(node, part, true))
            }
            Type::Primitive(_) | Type::Variant(_) => {}
        }
    }

    fn push(&mut self, parent: usize, name: &str, is_part: bool) -> usize {
        let node = self.nodes.len();
        self.nodes.push(Node { name: name.to_owned(), parent, is_part, ..Node::default() });
        let parent = &mut self.nodes[parent];
        if is_part {
            parent.parts.push(node);
        } else {
            parent.fields.push(node);
            parent.names.push(name);
        }
        node
    }

    fn add(&mut self, parent: usize, name: &str, is_part: bool) -> Result<usize> {
        if self.nodes.len() - self.declared_nodes >= MAX_COLUMNS {
            return Err(too_many_columns());
        }
        Ok(self.push(parent, tidy(name), is_part))
    }

    /// Finds or adds a field, which is likely at position `expected`. `None` if its values are rescued.
    pub fn field(&mut self, parent: usize, name: &str, expected: usize, job: &Job) -> Result<Option<usize>> {
        let known = &self.nodes[parent];
        match known.names.find_near(name, expected) {
            Some(position) => Ok(Some(known.fields[position])),
            None if job.rescues_drift() || (parent == ROOT && job.is_rescued_column(name)) => Ok(None),
            None => self.add(parent, name, false).map(Some),
        }
    }

    fn element(&mut self, list: usize) -> Result<usize> {
        self.nodes[list].parts.first().copied().map_or_else(|| self.add(list, "element", true), Ok)
    }

    /// Adds what another shape has seen, and gives the number that each of its nodes has here.
    pub fn merge(&mut self, other: &Self) -> Result<Vec<usize>> {
        let mut numbers = Vec::with_capacity(other.nodes.len());
        for (number, node) in other.nodes.iter().enumerate() {
            let number = if number < self.declared_nodes {
                number
            } else if node.is_part {
                self.element(numbers[node.parent])?
            } else {
                let parent: usize = numbers[node.parent];
                match self.nodes[parent].names.find(&node.name) {
                    Some(position) => self.nodes[parent].fields[position],
                    None => self.add(parent, &node.name, false)?,
                }
            };
            self.nodes[number].seen.merge(&node.seen);
            self.nodes[number].is_named |= node.is_named;
            numbers.push(number);
        }
        Ok(numbers)
    }

    /// Observes a CSV field. Where the table has a nested type, the field holds JSON.
    pub fn observe_cell(&mut self, node: usize, text: &str, job: &Job) -> Result<(), Fault> {
        if matches!(self.nodes[node].declared_type(), None | Some(Type::Primitive(_))) {
            self.nodes[node].add(Value { text, origin: Origin::Cell }, job);
            return Ok(());
        }
        Tape::default().parse_whole(text).map_or(Ok(()), |json| self.observe(node, json, job))
    }

    fn observe(&mut self, number: usize, json: Json, job: &Job) -> Result<(), Fault> {
        let node = &mut self.nodes[number];
        if let Some(value) = json.scalar() {
            node.add(value, job);
            return Ok(());
        }
        if node.declared.is_none() && json.kind() != Kind::Null {
            node.seen.add_container(json.kind() == Kind::Object);
        }
        match (json.kind(), node.declared_type()) {
            (_, None) if node.seen.is_text() && node.seen.has_scalar() => Ok(()),
            (Kind::Object, None | Some(Type::Struct(_))) => self.observe_object(number, json, job),
            (Kind::Array, None | Some(Type::List(_))) => {
                let element = self.element(number).map_err(|error| Fault { offset: json.offset(), error })?;
                json.items().try_for_each(|item| self.observe(element, item, job))
            }
            (Kind::Object, Some(Type::Map(_))) => {
                let (keys, values) = (node.parts[0], node.parts[1]);
                json.members().try_for_each(|(text, value)| {
                    self.nodes[keys].add(Value { text, origin: Origin::JsonString }, job);
                    self.observe(values, value, job)
                })
            }
            _ => Ok(()),
        }
    }

    pub fn observe_object(&mut self, parent: usize, object: Json, job: &Job) -> Result<(), Fault> {
        self.objects += 1;
        let this_object = self.objects;
        for (position, (key, value)) in object.members().enumerate() {
            let field = self.field(parent, key, position, job);
            let Some(field) = field.map_err(|error| Fault { offset: value.offset(), error })? else {
                continue;
            };
            self.nodes[field].is_named = true;
            if std::mem::replace(&mut self.nodes[field].last_object, this_object) != this_object {
                self.observe(field, value, job)?;
            } else if job.options.rescued_column.is_none() {
                return Err(duplicate_key(key, value.offset()));
            }
        }
        Ok(())
    }

    /// Whether the node, or any under it, has met a value.
    pub(super) fn has_value(&self, number: usize) -> bool {
        let node = &self.nodes[number];
        node.seen.has_scalar() || node.fields.iter().chain(&node.parts).any(|child| self.has_value(*child))
    }
}
