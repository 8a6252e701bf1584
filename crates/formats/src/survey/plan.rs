//! The columns that a read fills, and how they differ from the table's.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use iceberg::spec::{ListType, Literal, MapType, NestedField, PrimitiveType, StructType, Type};
use nunatak_schema::{ColumnPath, NewColumn, SchemaChange};
use nunatak_table::{Defaults, arrow_type, scalar_value};

use super::{ROOT, Seen, Shape};
use crate::names::Names;
use crate::reader::Job;
use crate::{Error, ErrorKind, Result};

/// One way in which files outgrow a table. A path has `element`, `key` and `value` for lists and maps.
#[derive(Clone, Debug, PartialEq)]
pub enum Drift {
    /// An optional column or nested field, at the end of its struct.
    Add {
        /// The new field.
        path: Vec<String>,
        /// The type that was inferred.
        data_type: nunatak_schema::Type,
    },
    /// A promotion that the table's format version allows.
    Widen {
        /// The field that is too narrow.
        path: Vec<String>,
        /// Its type in the table.
        from: PrimitiveType,
        /// The narrowest type that holds the values.
        to: PrimitiveType,
    },
}

impl Drift {
    /// The change that makes room.
    pub fn change(&self) -> SchemaChange {
        match self {
            Self::Add { path, data_type } => SchemaChange::Add(NewColumn::optional(path, data_type.clone())),
            Self::Widen { path, to, .. } => SchemaChange::UpdateType(path.into(), to.clone().into()),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Plan {
    /// All columns but the one for rescued data.
    pub fields: Fields,
    pub rescued_position: Option<usize>,
    pub schema: SchemaRef,
    pub drift: Vec<Drift>,
    pub notices: Vec<String>,
    /// Whether a read can test the inferred types a value at a time; see [`Seen::is_stable`].
    pub is_stable: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Fields {
    pub names: Names,
    pub columns: Vec<Column>,
}

#[derive(Debug)]
pub(crate) struct Column {
    /// Its number in the survey's shape, by which a file's styles are found.
    pub node: usize,
    pub path: ColumnPath,
    pub form: Form,
    pub data_type: DataType,
    pub is_new: bool,
    pub is_required: bool,
    /// A primitive column's type before widening.
    pub declared: Option<PrimitiveType>,
    pub seen: Seen,
    /// The write default, as an array of one value.
    pub default: Option<ArrayRef>,
    /// Whether the default is `{}`: a struct whose fields take their own defaults.
    pub defaults_to_empty: bool,
    /// Has no meaningful field ids.
    field: Arc<NestedField>,
}

#[derive(Debug)]
pub(crate) enum Form {
    Primitive(PrimitiveType),
    Struct(Fields),
    List(Box<Column>),
    Map(Box<[Column; 2]>),
    Variant,
}

impl Column {
    pub fn name(&self) -> &str {
        &self.field.name
    }
}

impl Plan {
    pub fn new(shape: &Shape, job: &Job) -> Result<Self> {
        let mut planner = Planner { shape, job, drift: Vec::new(), notices: Vec::new(), is_stable: true };
        let fields = planner.fields(ROOT, &[], false)?;
        let Planner { mut drift, notices, is_stable, .. } = planner;
        let mut schema: Vec<_> = fields
            .columns
            .iter()
            .map(|column| Field::new(column.name(), column.data_type.clone(), true))
            .collect();
        let mut rescued_position = None;
        if let Some(name) = &job.options.rescued_column {
            let declared =
                job.target.fields().iter().enumerate().find(|(_, field)| job.is_rescued_column(&field.name));
            let text = Type::Primitive(PrimitiveType::String);
            let (position, name) = match declared {
                Some((position, field)) if *field.field_type == text => (position, &field.name),
                Some((_, field)) => {
                    let message = format!("The rescued-data column {} is not a STRING.", field.name);
                    return Err(Error::new(ErrorKind::InvalidOption, message)
                        .with_hint("Give 'rescuedDataColumn' a STRING column, or a new name."));
                }
                None => {
                    drift.push(Drift::Add { path: vec![name.clone()], data_type: (&text).into() });
                    (schema.len(), name)
                }
            };
            schema.insert(position.min(schema.len()), Field::new(name, arrow_type(&text), true));
            rescued_position = Some(position);
        }
        Ok(Self {
            fields,
            rescued_position,
            schema: Arc::new(Schema::new(schema)),
            drift,
            notices,
            is_stable,
        })
    }
}

struct Planner<'a> {
    shape: &'a Shape,
    job: &'a Job,
    drift: Vec<Drift>,
    notices: Vec<String>,
    is_stable: bool,
}

impl Planner<'_> {
    fn fields(&mut self, parent: usize, path: &[String], is_in_new: bool) -> Result<Fields> {
        let mut fields = Fields::default();
        for &number in &self.shape.nodes[parent].fields {
            let node = &self.shape.nodes[number];
            let is_kept_empty = node.is_named && self.job.target.is_in_place();
            if node.declared.is_none() && !is_kept_empty && !self.shape.has_value(number) {
                continue;
            }
            let column = self.column(number, path)?;
            if column.is_new && !is_in_new {
                let path = [path, std::slice::from_ref(&node.name)].concat();
                self.drift.push(Drift::Add { path, data_type: (&*column.field.field_type).into() });
            }
            fields.names.push(&node.name);
            fields.columns.push(column);
        }
        Ok(fields)
    }

    fn column(&mut self, number: usize, parent: &[String]) -> Result<Column> {
        let node = &self.shape.nodes[number];
        let path = [parent, std::slice::from_ref(&node.name)].concat();
        let declared = node.declared.as_deref();
        let declared_type = declared.map(|field| &*field.field_type);
        let (form, new_type) = self.form(number, declared_type, &path)?;
        let data_type = arrow_type(&new_type);
        let literal = declared.and_then(|field| field.write_default.as_ref());
        let defaults_to_empty =
            matches!(literal, Some(Literal::Struct(values)) if values.iter().all(|value| value.is_none()));
        let default = match declared_type.filter(|_| literal.is_some() && !defaults_to_empty) {
            Some(old_type) => {
                let value = scalar_value(old_type, literal, Defaults::Write).map_err(Error::internal)?;
                Some(cast(&value.to_array().map_err(Error::internal)?, &data_type).map_err(Error::internal)?)
            }
            None => None,
        };
        let path = ColumnPath::Parts(path);
        if node.seen.loses_zeros() {
            self.notices.push(format!(
                "The column {path} holds numbers, so values lose their leading zeros. Codes need a STRING column."
            ));
        }
        Ok(Column {
            node: number,
            path,
            form,
            data_type,
            is_new: declared.is_none(),
            is_required: declared.is_some_and(|field| field.required),
            declared: declared_type.and_then(Type::as_primitive_type).cloned(),
            seen: node.seen,
            default,
            defaults_to_empty,
            field: Arc::new(NestedField::optional(0, &node.name, new_type)),
        })
    }

    fn form(&mut self, number: usize, declared: Option<&Type>, path: &[String]) -> Result<(Form, Type)> {
        let node = &self.shape.nodes[number];
        let is_struct = declared.map_or(node.seen.is_struct() && !node.fields.is_empty(), Type::is_struct);
        let is_list = declared.map_or(node.seen.is_list(), |declared| matches!(declared, Type::List(_)));
        Ok(match (declared, node.parts.as_slice()) {
            _ if is_struct => {
                let fields = self.fields(number, path, declared.is_none())?;
                let inner =
                    StructType::new(fields.columns.iter().map(|column| column.field.clone()).collect());
                (Form::Struct(fields), Type::Struct(inner))
            }
            (_, [element]) if is_list => {
                let element = self.column(*element, path)?;
                let list = ListType::new(element.field.clone());
                (Form::List(Box::new(element)), Type::List(list))
            }
            (Some(Type::Map(_)), [key, value]) => {
                let parts = [self.column(*key, path)?, self.column(*value, path)?];
                let map = MapType::new(parts[0].field.clone(), parts[1].field.clone());
                (Form::Map(Box::new(parts)), Type::Map(map))
            }
            (Some(variant @ Type::Variant(_)), _) => (Form::Variant, variant.clone()),
            _ => {
                let declared = declared.and_then(Type::as_primitive_type);
                let is_fixed = node.declared.as_ref().is_some_and(|field| self.job.target.is_fixed(field));
                let fixed = declared.filter(|_| is_fixed).cloned();
                let to = fixed.unwrap_or_else(|| node.seen.primitive_type(declared, self.job));
                match declared {
                    None => self.is_stable &= node.seen.is_stable(self.job),
                    Some(from) if *from != to => {
                        self.drift.push(Drift::Widen {
                            path: path.to_vec(),
                            from: from.clone(),
                            to: to.clone(),
                        });
                    }
                    Some(_) => {}
                }
                (Form::Primitive(to.clone()), Type::Primitive(to))
            }
        })
    }
}
