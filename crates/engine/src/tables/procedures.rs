//! `CALL system.…`, with the argument names of Iceberg's Spark procedures.

use datafusion::common::ScalarValue;
use nunatak_catalog::{Change, Object, ObjectKind};
use nunatak_dialect::ast::{Expr, Ident, Path};
use nunatak_dialect::names::{quoted, suggestion};
use nunatak_dialect::{Context, Error, ErrorClass, Relation, Result, SqlType, evaluate_constant, parse_path};

use crate::lookup::already_exists;
use crate::run::{Run, typed_rows};

const PROCEDURES: [&str; 1] = ["register_table"];

impl Run {
    pub async fn call(&self, procedure: &Path, args: &[(Option<Ident>, Expr)]) -> Result<Relation> {
        let in_system = matches!(self.levels(procedure.parent()), [namespace] if namespace.eq_ignore_ascii_case("system"));
        match procedure.last().to_lowercase().as_str() {
            "register_table" if in_system => {
                self.register_table(&Arguments::new(args, &["table", "metadata_file"], &self.context)?).await
            }
            name => {
                let known: Vec<_> = PROCEDURES.iter().map(|known| format!("system.{known}")).collect();
                let hint = suggestion(
                    &format!("system.{name}"),
                    "procedures",
                    &known.iter().map(String::as_str).collect::<Vec<_>>(),
                );
                Err(Error::new(
                    ErrorClass::FAILED_TO_LOAD_ROUTINE,
                    format!("There is no procedure {procedure}."),
                )
                .with_optional_hint(hint)
                .at(procedure.place))
            }
        }
    }

    async fn register_table(&self, args: &Arguments<'_>) -> Result<Relation> {
        let name = args.table()?;
        let ident = self.new_ident(&name).await?;
        if let Some(taken) = self.find_entry(&ident).await? {
            return Err(already_exists(&taken));
        }
        let metadata_location = args.text("metadata_file")?;
        self.commit(vec![Change::Register {
            ident: ident.clone(),
            kind: ObjectKind::Table,
            metadata_location,
        }])
        .await?;
        let table = self.find(&ident, true).await?.and_then(Object::into_table);
        let snapshot = table.as_ref().and_then(|table| table.metadata().current_snapshot());
        let total = |key: &str| {
            ScalarValue::Int64(
                snapshot.and_then(|snapshot| snapshot.summary().additional_properties.get(key)?.parse().ok()),
            )
        };
        let columns = ["current_snapshot_id", "total_records_count", "total_data_files_count"]
            .map(|name| (name, SqlType::BigInt));
        let id = ScalarValue::Int64(snapshot.map(|snapshot| snapshot.snapshot_id()));
        typed_rows(&columns, vec![vec![id, total("total-records"), total("total-data-files")]])
    }
}

/// A call's arguments, by their parameters' names.
struct Arguments<'a> {
    given: Vec<(&'static str, &'a Expr)>,
    context: &'a Context,
}

impl<'a> Arguments<'a> {
    fn new(
        args: &'a [(Option<Ident>, Expr)],
        parameters: &[&'static str],
        context: &'a Context,
    ) -> Result<Self> {
        let mut given: Vec<(&'static str, &Expr)> = Vec::new();
        for (position, (name, value)) in args.iter().enumerate() {
            let parameter = match name {
                Some(name) => parameters
                    .iter()
                    .find(|known| known.eq_ignore_ascii_case(&name.text))
                    .ok_or_else(|| {
                        Error::new(
                            ErrorClass::UNRECOGNIZED_PARAMETER_NAME,
                            format!("The procedure has no parameter {}.", quoted(&name.text)),
                        )
                        .with_optional_hint(suggestion(&name.text, "parameters", parameters))
                        .at(name.place)
                    })?,
                None => parameters.get(position).ok_or_else(|| {
                    Error::new(
                        ErrorClass::WRONG_NUM_ARGS,
                        format!("The procedure takes at most {} arguments.", parameters.len()),
                    )
                    .at(value.place)
                })?,
            };
            if given.iter().any(|(known, _)| known == parameter) {
                return Err(Error::new(
                    ErrorClass::WRONG_NUM_ARGS,
                    format!("The parameter {parameter} is given twice."),
                )
                .at(value.place));
            }
            given.push((parameter, value));
        }
        Ok(Self { given, context })
    }

    fn required(&self, parameter: &str) -> Result<&'a Expr> {
        self.given.iter().find(|(known, _)| *known == parameter).map(|(_, value)| *value).ok_or_else(|| {
            Error::new(
                ErrorClass::REQUIRED_PARAMETER_NOT_FOUND,
                format!("The procedure needs the parameter {parameter}."),
            )
            .with_hint(format!("Add {parameter} => '…'."))
        })
    }

    fn text(&self, parameter: &str) -> Result<String> {
        let value = self.required(parameter)?;
        match evaluate_constant(value, self.context)? {
            Some((ScalarValue::Utf8View(Some(text)), _)) => Ok(text),
            _ => Err(Error::new(
                ErrorClass::UNEXPECTED_INPUT_TYPE,
                format!("The parameter {parameter} needs a string."),
            )
            .at(value.place)),
        }
    }

    fn table(&self) -> Result<Path> {
        let place = self.required("table")?.place;
        let name = parse_path(&self.text("table")?)
            .map_err(|error| error.within("The parameter table").at(place))?;
        Ok(Path { place, ..name })
    }
}
