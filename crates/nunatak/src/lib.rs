//! Spark SQL on Apache Iceberg tables, where a schema change never surprises a reader.
//!
//! ```
//! use nunatak::prelude::*;
//!
//! # #[tokio::main]
//! # async fn main() -> nunatak::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let warehouse = folder.path();
//! let lake = Session::open(warehouse).await?;
//! lake.sql("CREATE TABLE orders AS SELECT 1 AS id").await?;
//! lake.sql("CREATE VIEW recent WITH SCHEMA EVOLUTION AS SELECT * FROM orders").await?;
//!
//! lake.table("orders").await?
//!     .update_schema()
//!     .add_required_column("channel", Type::STRING)
//!     .update_column_default("channel", "unknown")
//!     .commit()
//!     .await?;
//!
//! // The view has followed, and the old row reads the default.
//! let batches = lake.sql("SELECT * FROM recent WHERE channel = 'unknown'").await?.collect().await?;
//! assert_eq!((batches[0].num_rows(), batches[0].num_columns()), (1, 2));
//! # Ok(())
//! # }
//! ```

/// The version of Arrow in which results arrive.
pub use datafusion::arrow;
pub use nunatak_dialect::{Error, ErrorClass, Field, IntervalUnit, Place, Result, SqlType, Zone};
pub use nunatak_engine::{Effect, Finding, Options, Progress, Rows, SchemaUpdate, Session, Table};
pub use nunatak_schema::{ColumnPath, DefaultValue, EditSchema, NewColumn, Type};

/// What most programs need: `use nunatak::prelude::*;`.
pub mod prelude {
    pub use crate::{EditSchema, NewColumn, Session, Type};
}

/// Prints the values of a result as the command line does.
pub mod format {
    pub use nunatak_dialect::{display_value, write_json};
}

/// Cuts a script into the statements that [`Session::sql`] takes one at a time.
pub mod script {
    pub use nunatak_dialect::{MAX_STATEMENT_BYTES, ScriptStatement, Splitter, statement_too_long};
}
