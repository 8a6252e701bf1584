//! Iceberg schema evolution with column defaults, as a pure function of table metadata.
//!
//! List changes in an [`UpdateSchema`], apply it to the `iceberg` crate's `TableMetadata`, and commit the
//! resulting updates and requirements to any catalog. Nothing here does I/O.
//!
//! ```
//! use iceberg::spec::{FormatVersion, Literal, PartitionSpec, SortOrder, TableMetadataBuilder};
//! use nunatak_schema::{EditSchema, NewColumn, Type, UpdateSchema, new_table_schema};
//!
//! let schema = new_table_schema(&[NewColumn::required("id", Type::INT)], FormatVersion::V3)?;
//! let table = TableMetadataBuilder::new(
//!     schema,
//!     PartitionSpec::unpartition_spec(),
//!     SortOrder::unsorted_order(),
//!     "memory:/shop/orders".to_owned(),
//!     FormatVersion::V3,
//!     Default::default(),
//! )?
//! .build()?
//! .metadata;
//!
//! let evolved = UpdateSchema::new()
//!     .update_column("id", Type::LONG)
//!     .add_required_column("channel", Type::STRING)
//!     .update_column_default("channel", "unknown")
//!     .apply(&table)?;
//!
//! // What a catalog does with the result.
//! for requirement in evolved.requirements() {
//!     requirement.check(Some(&table))?;
//! }
//! let mut next = table.into_builder(None);
//! for update in evolved.updates() {
//!     next = update.clone().apply(next)?;
//! }
//! let table = next.build()?.metadata;
//!
//! let channel = table.current_schema().field_by_name("channel").unwrap();
//! assert_eq!(channel.initial_default, Some(Literal::string("unknown")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Defaults
//!
//! Iceberg stores two defaults for a column: the initial one, which rows older than the column read, and
//! the write default, which fills in for a value that a write omits. This API speaks of one. Adding a column
//! sets both, and a later change sets only the write default, so it never alters an existing row.
//!
//! `iceberg` 0.11 can't write every valid default as JSON. It turns NaN and the infinities into null, spells
//! `{}` with a null for each field, and panics on a zoned timestamp before 1970 that has a fraction of a
//! second. A catalog must write those itself; [`DefaultValue`] displays as the right text.
//!
//! # Differences from Iceberg Java
//!
//! The rules and the field ids are those of Iceberg Java 1.10, except that:
//!
//! - Format 3 may widen a date to a timestamp, and give a struct the default `{}`. Each gives a [`Notice`].
//! - A required column may get its default from a later change of the update that adds it.
//! - A default that Java would round, cut or overflow is refused, and so is a change that Java would ignore.
//! - Identifier fields follow their columns through renames.
//! - The name mapping never passes a name from one column to another.

mod audit;
mod change;
mod default;
mod diff;
mod draft;
mod error;
mod evolved;
mod fresh;
mod index;
mod layout;
mod path;
mod promote;
mod properties;
mod rebase;
mod types;
mod update;
mod validate;

pub use audit::{check_evolution, check_first_schema, check_readable};
pub use change::{EditSchema, Position, RestoredColumn, SchemaChange};
pub use default::DefaultValue;
pub use diff::{Difference, describe_changes};
pub use error::{Error, ErrorKind, Result};
pub use evolved::{Evolved, Notice};
pub use fresh::{MAX_NESTING, new_table_schema};
pub use path::ColumnPath;
pub use promote::can_promote;
pub use types::{NewColumn, Type};
pub use update::UpdateSchema;
