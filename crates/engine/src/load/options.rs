//! `FORMAT_OPTIONS` and `COPY_OPTIONS`.

use nunatak_dialect::ast::{CopyInto, FileColumns, FileFormat};
use nunatak_dialect::names::{string_literal, suggestion};
use nunatak_dialect::{Context, Error, ErrorClass, Result};
use nunatak_formats::{Format, Options};

use crate::errors::Classify;

const RESCUED: &str = "rescuedDataColumn";
const MERGE_SCHEMA: &str = "mergeSchema";

pub(super) struct LoadOptions {
    pub force: bool,
    pub merges_schema: bool,
    pub reading: Reading,
    pub columns: FileColumns,
}

pub(super) enum Reading {
    Text(Box<Options>),
    Parquet { rescued_column: Option<String> },
}

/// A list of options, whose names ignore case.
pub(crate) struct Given<'a>(&'a [(String, String)]);

impl<'a> Given<'a> {
    /// Refuses a name that is not known, or is given twice.
    pub fn checked(clause: &str, given: &'a [(String, String)], known: &[&str]) -> Result<Self> {
        for (at, (name, _)) in given.iter().enumerate() {
            if !known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
                let message = format!("{clause} has no option {}.", string_literal(name));
                let hint = suggestion(name, "options", known).unwrap_or_else(|| "Leave it out.".into());
                return Err(invalid(message).with_hint(hint));
            }
            if given.iter().take(at).any(|(earlier, _)| earlier.eq_ignore_ascii_case(name)) {
                let message = format!("The option {} is given twice.", string_literal(name));
                return Err(invalid(message).with_hint("Remove one of them."));
            }
        }
        Ok(Self(given))
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        let Some(text) = self.text(name) else { return Ok(default) };
        text.trim().to_lowercase().parse().map_err(|_| {
            invalid(format!("The option {name} can't be {}.", string_literal(text)))
                .with_hint("Use 'true' or 'false'.")
        })
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorClass::INVALID_INPUT, message)
}

/// `None` for Parquet.
pub(super) fn text_options(
    format: FileFormat,
    given: &[(String, String)],
    context: &Context,
) -> Result<Option<Options>> {
    let format = match format {
        FileFormat::Csv => Format::Csv,
        FileFormat::Json => Format::Json,
        FileFormat::Parquet => return Ok(None),
    };
    let options = Options::parse(format, given.iter().map(|(name, value)| (name, value))).classify()?;
    Ok(Some(options.with_time_zone(context.zone.name())))
}

impl LoadOptions {
    pub fn parse(copy: &CopyInto, context: &Context) -> Result<Self> {
        if copy.copy_options.iter().any(|(name, _)| name.eq_ignore_ascii_case(RESCUED)) {
            return Err(invalid(format!("COPY_OPTIONS has no option '{RESCUED}'."))
                .with_hint("Put it in FORMAT_OPTIONS."));
        }
        let has_header_option =
            copy.format_options.iter().any(|(name, _)| name.eq_ignore_ascii_case("header"));
        match (&copy.columns, copy.format) {
            (FileColumns::ByName, _) => {}
            (_, FileFormat::Csv) if has_header_option => {}
            // Elsewhere these forms imply that there is no header, and we assume one.
            (_, FileFormat::Csv) => {
                return Err(invalid(
                    "With BY POSITION or a list of columns, the first line may be a header or a row.".into(),
                )
                .with_hint("Say which, with FORMAT_OPTIONS ('header' = 'true') or 'false'."));
            }
            _ => {
                return Err(invalid("BY POSITION and a list of columns are for CSV only.".into())
                    .with_hint("Leave that out, and the columns match by name."));
            }
        }
        let given = Given::checked("COPY_OPTIONS", &copy.copy_options, &["force", MERGE_SCHEMA])?;
        let reading = match text_options(copy.format, &copy.format_options, context)? {
            Some(options) => Reading::Text(Box::new(options)),
            None => {
                let given = Given::checked("PARQUET", &copy.format_options, &[MERGE_SCHEMA, RESCUED])?;
                given.flag(MERGE_SCHEMA, true)?;
                Reading::Parquet { rescued_column: given.text(RESCUED).map(|name| name.trim().to_owned()) }
            }
        };
        Ok(Self {
            force: given.flag("force", false)?,
            merges_schema: given.flag(MERGE_SCHEMA, false)?,
            reading,
            columns: copy.columns.clone(),
        })
    }

    pub fn rescued_column(&self) -> Option<&str> {
        match &self.reading {
            Reading::Text(options) => options.rescued_data_column(),
            Reading::Parquet { rescued_column } => rescued_column.as_deref(),
        }
    }
}
