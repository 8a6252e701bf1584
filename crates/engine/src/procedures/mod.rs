//! `CALL system.…`, with the parameters and results of Iceberg's Spark procedures.

mod arguments;

use arguments::{Arguments, required};
use datafusion::common::ScalarValue;
use iceberg::spec::MAIN_BRANCH;
use nunatak_catalog::{Change, Object, ObjectKind, Table};
use nunatak_dialect::ast::{Expr, Ident, Path};
use nunatak_dialect::names::suggestion;
use nunatak_dialect::{Error, ErrorClass, Relation, Result, SqlType};
use nunatak_table::{
    ExpireOptions, OrphanOptions, RewriteOptions, expire_snapshots, remove_orphan_files, rollback_to_snapshot,
};

use crate::errors::Classify;
use crate::lookup::already_exists;
use crate::run::{Run, text_rows, typed_rows};

/// Each procedure with its parameters, in order. Those that only steer how Spark works, or tidy metadata, have no effect.
const PROCEDURES: [(&str, &[&str]); 5] = [
    (
        "expire_snapshots",
        &[
            "table",
            "older_than",
            "retain_last",
            "max_concurrent_deletes",
            "stream_results",
            "snapshot_ids",
            "clean_expired_metadata",
            "keep_files",
        ],
    ),
    ("register_table", &["table", "metadata_file"]),
    (
        "remove_orphan_files",
        &[
            "table",
            "older_than",
            "location",
            "dry_run",
            "max_concurrent_deletes",
            "allow_registered",
            "prefix_listing",
            "stream_results",
        ],
    ),
    ("rewrite_data_files", &["table", "strategy", "sort_order", "options", "where", "branch"]),
    ("rollback_to_snapshot", &["table", "snapshot_id"]),
];

impl Run {
    fn procedure<'a>(
        &'a self,
        procedure: &Path,
        args: &'a [(Option<Ident>, Expr)],
    ) -> Result<(&'static str, Arguments<'a>)> {
        let in_system = matches!(self.levels(procedure.parent()), [namespace] if namespace.eq_ignore_ascii_case("system"));
        let Some((name, parameters)) =
            PROCEDURES.into_iter().find(|(name, _)| in_system && name.eq_ignore_ascii_case(procedure.last()))
        else {
            let known = PROCEDURES.map(|(name, _)| format!("system.{name}"));
            let hint = suggestion(
                &format!("system.{}", procedure.last()),
                "procedures",
                &known.each_ref().map(String::as_str),
            );
            let error =
                Error::new(ErrorClass::FAILED_TO_LOAD_ROUTINE, format!("There is no procedure {procedure}."));
            return Err(error.with_optional_hint(hint).at(procedure.place));
        };
        Ok((name, Arguments::new(args, parameters, &self.context)?))
    }

    /// In a preview only registering is run. It gives the table whose rows the call would change, if any.
    pub async fn rehearse_call(
        &self,
        procedure: &Path,
        args: &[(Option<Ident>, Expr)],
    ) -> Result<Option<Table>> {
        match self.procedure(procedure, args)? {
            ("register_table", args) => self.register_table(&args).await.map(|_| None),
            (name, args) => {
                Ok(Some(self.table(&args.table()?, name).await?).filter(|_| name == "rollback_to_snapshot"))
            }
        }
    }

    pub async fn call(&self, procedure: &Path, args: &[(Option<Ident>, Expr)]) -> Result<Relation> {
        self.require_right_to_write()?;
        let (name, args) = &self.procedure(procedure, args)?;
        match *name {
            "expire_snapshots" => self.expire_snapshots(args).await,
            "register_table" => self.register_table(args).await,
            "remove_orphan_files" => self.remove_orphan_files(args).await,
            "rewrite_data_files" => self.rewrite_data_files(args).await,
            _ => self.rollback_to_snapshot(args).await,
        }
    }

    async fn register_table(&self, args: &Arguments<'_>) -> Result<Relation> {
        let ident = self.new_ident(&args.table()?).await?;
        if let Some(taken) = self.find_entry(&ident).await? {
            return Err(already_exists(&taken));
        }
        let metadata_location = required("metadata_file", args.text("metadata_file")?)?;
        self.commit(vec![Change::Register {
            ident: ident.clone(),
            kind: ObjectKind::Table,
            metadata_location,
        }])
        .await?;
        let table = self.find(&ident, true).await?.and_then(Object::into_table);
        let snapshot = table.as_ref().and_then(|table| table.metadata().current_snapshot());
        let total = |key: &str| {
            snapshot.and_then(|snapshot| snapshot.summary().additional_properties.get(key)?.parse().ok())
        };
        one_row([
            ("current_snapshot_id", ScalarValue::Int64(snapshot.map(|snapshot| snapshot.snapshot_id()))),
            ("total_records_count", ScalarValue::Int64(total("total-records"))),
            ("total_data_files_count", ScalarValue::Int64(total("total-data-files"))),
        ])
    }

    async fn rewrite_data_files(&self, args: &Arguments<'_>) -> Result<Relation> {
        if args.text("strategy")?.is_some_and(|strategy| !strategy.eq_ignore_ascii_case("binpack"))
            || args.text("sort_order")?.is_some()
        {
            return Err(Error::unsupported("sorting while compacting")
                .with_hint("Leave strategy and sort_order out."));
        }
        let mut options = RewriteOptions::default();
        (options.options, options.branch) =
            (args.options("options")?, args.text("branch")?.unwrap_or(MAIN_BRANCH.into()));
        let done = self.compact(&args.table()?, &options, args.text("where")?.as_deref()).await?;
        let int = |count: u64| ScalarValue::from(i32::try_from(count).unwrap_or(i32::MAX));
        one_row([
            ("rewritten_data_files_count", int(done.rewritten_data_files_count)),
            ("added_data_files_count", int(done.added_data_files_count)),
            ("rewritten_bytes_count", bigint(done.rewritten_bytes_count)),
            ("failed_data_files_count", int(0)),
            ("removed_delete_files_count", int(done.removed_delete_files_count)),
        ])
    }

    async fn expire_snapshots(&self, args: &Arguments<'_>) -> Result<Relation> {
        let table = self.table(&args.table()?, "expire_snapshots").await?;
        let mut options = ExpireOptions::default();
        (options.older_than_ms, options.retain_last) =
            (args.time("older_than")?, args.number("retain_last")?);
        (options.snapshot_ids, options.keep_files) =
            (args.numbers("snapshot_ids")?, args.flag("keep_files")?);
        self.activity.check()?;
        let done = expire_snapshots(self.catalog(), &table, &options).await.classify()?;
        one_row([
            ("deleted_data_files_count", bigint(done.deleted_data_files_count)),
            ("deleted_position_delete_files_count", bigint(done.deleted_position_delete_files_count)),
            ("deleted_equality_delete_files_count", bigint(done.deleted_equality_delete_files_count)),
            ("deleted_manifest_files_count", bigint(done.deleted_manifest_files_count)),
            ("deleted_manifest_lists_count", bigint(done.deleted_manifest_lists_count)),
            ("deleted_statistics_files_count", bigint(done.deleted_statistics_files_count)),
        ])
    }

    async fn remove_orphan_files(&self, args: &Arguments<'_>) -> Result<Relation> {
        let table = self.table(&args.table()?, "remove_orphan_files").await?;
        let mut options = OrphanOptions::default();
        (options.older_than_ms, options.location) = (args.time("older_than")?, args.text("location")?);
        options.dry_run = args.flag("dry_run")?;
        options.allow_registered = self.may_delete_registered(
            args.flag("allow_registered")? || self.state.settings.deletes_registered_files(),
        )?;
        self.activity.check()?;
        let orphans = remove_orphan_files(self.catalog(), &table, &options).await.classify()?;
        text_rows(
            &["orphan_file_location"],
            orphans.into_iter().map(|location| vec![Some(location)]).collect(),
        )
    }

    async fn rollback_to_snapshot(&self, args: &Arguments<'_>) -> Result<Relation> {
        let table = self.table(&args.table()?, "rollback_to_snapshot").await?;
        let id = required("snapshot_id", args.number("snapshot_id")?)?;
        self.require_fit_for_current_schema(&table, id).await?;
        self.activity.check()?;
        let done = rollback_to_snapshot(self.catalog(), &table, id).await.classify()?;
        one_row([
            ("previous_snapshot_id", done.previous_snapshot_id.into()),
            ("current_snapshot_id", done.current_snapshot_id.into()),
        ])
    }
}

fn bigint(count: u64) -> ScalarValue {
    i64::try_from(count).unwrap_or(i64::MAX).into()
}

fn one_row<const N: usize>(values: [(&str, ScalarValue); N]) -> Result<Relation> {
    let columns = values
        .each_ref()
        .map(|(name, value)| (*name, SqlType::from_arrow(&value.data_type()).unwrap_or(SqlType::Null)));
    typed_rows(&columns, vec![values.map(|(_, value)| value).into()])
}
