//! Options by the names that Spark and Databricks give them.

use encoding_rs::Encoding;

use super::{BinaryFormat, Format, Options};
use crate::error::excerpt;
use crate::value::{DateOrder, Mark, Pattern, Zone};
use crate::{Error, ErrorKind, Result};

/// Each option's name, followed by its aliases.
const SHARED: &[&[&str]] = &[
    &["binaryFormat"],
    &["compression"],
    &["dateFormat"],
    &["dateOrder"],
    &["decimalSeparator"],
    &["encoding", "charset"],
    &["inferSchema"],
    &["mergeSchema"],
    &["mode"],
    &["multiLine"],
    &["rescuedDataColumn"],
    &["timestampFormat"],
    &["timestampNTZFormat"],
    &["timeZone"],
];
const CSV: &[&[&str]] = &[
    &["comment"],
    &["escape"],
    &["header"],
    &["ignoreLeadingWhiteSpace"],
    &["ignoreTrailingWhiteSpace"],
    &["keepEmptyRows"],
    &["lineSep"],
    &["nullValue"],
    &["quote"],
    &["sep", "delimiter"],
    &["skipRows"],
];
const JSON: &[&[&str]] = &[&["lineSep"], &["primitivesAsString"]];

/// What a value should have been.
type Expected = &'static str;

impl Options {
    /// Reads options whose names ignore case. `docs/file-formats.md` lists them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidOption`] if one is unknown, given twice, or has a value that it can't take.
    pub fn parse<K: AsRef<str>, V: AsRef<str>>(
        format: Format,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        let invalid = |message| Error::new(ErrorKind::InvalidOption, message);
        let mut options = Self::new(format);
        let mut given = Vec::new();
        for (key, value) in pairs {
            let (name, value) = (canonical_name(format, key.as_ref())?, value.as_ref());
            if given.contains(&name) {
                return Err(invalid(format!("The option '{name}' is given twice.")).with_hint("Keep one."));
            }
            given.push(name);
            options.set(name, value).map_err(|expected| {
                invalid(format!("The option '{name}' can't be {}.", excerpt(value)))
                    .with_hint(format!("Give it {expected}."))
            })?;
        }
        let csv = &options.csv;
        let separator = csv.separator.as_deref().unwrap_or_default().as_bytes();
        let is_taken = |byte: Option<u8>| byte.is_some_and(|byte| separator.contains(&byte));
        if [csv.quote, csv.escape, csv.comment].into_iter().any(is_taken)
            || (csv.comment.is_some() && csv.comment == csv.quote)
        {
            return Err(invalid(
                "One character has two roles among 'sep', 'quote', 'escape' and 'comment'.".into(),
            )
            .with_hint("Give each a character of its own."));
        }
        let values = &mut options.values;
        values.order = values.order.or_else(|| values.patterns.iter().find_map(Pattern::order));
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Expected> {
        let (csv, values) = (&mut self.csv, &mut self.values);
        let word = value.trim().to_ascii_lowercase();
        let flag = || word.parse::<bool>().map_err(|_| "'true' or 'false'");
        match name {
            "binaryFormat" => {
                values.binary = match word.as_str() {
                    "base64" => BinaryFormat::Base64,
                    "hex" => BinaryFormat::Hex,
                    "utf8" | "utf-8" => BinaryFormat::Utf8,
                    _ => return Err("'base64', 'hex' or 'utf8'"),
                };
            }
            "comment" => csv.comment = character(value)?,
            "dateFormat" | "timestampFormat" | "timestampNTZFormat" => values.patterns.push(
                Pattern::parse(value)
                    .ok_or("a pattern with a year, a month and a day, such as 'dd/MM/yyyy HH:mm:ss'")?,
            ),
            "dateOrder" => {
                values.order = Some(match word.as_str() {
                    "dmy" => DateOrder::DayFirst,
                    "mdy" => DateOrder::MonthFirst,
                    _ => return Err("'DMY' or 'MDY'"),
                });
            }
            "decimalSeparator" => {
                values.mark = Some(match value {
                    "." => Mark::Point,
                    "," => Mark::Comma,
                    _ => return Err("'.' or ','"),
                });
            }
            "encoding" => self.encoding = Some(encoding(&word)?),
            "escape" => csv.escape = character(value)?,
            "header" => csv.header = Some(flag()?),
            "ignoreLeadingWhiteSpace" => csv.trims_start = Some(flag()?),
            "ignoreTrailingWhiteSpace" => csv.trims_end = Some(flag()?),
            "inferSchema" => self.infers_types = flag()?,
            "keepEmptyRows" => csv.keeps_empty_rows = flag()?,
            "mode" => {
                csv.pads_short_rows = match word.as_str() {
                    "failfast" => false,
                    "permissive" => true,
                    _ => return Err("'FAILFAST' or 'PERMISSIVE', since no row is ever dropped"),
                };
            }
            "nullValue" => csv.null_value = Some(value.to_owned()).filter(|value| !value.is_empty()),
            "primitivesAsString" => self.infers_types = !flag()?,
            "quote" => csv.quote = character(value)?,
            "rescuedDataColumn" if word.is_empty() => return Err("a column's name, such as '_rescued_data'"),
            "rescuedDataColumn" => self.rescued_column = Some(value.trim().to_owned()),
            "sep" if value.is_empty() || value.contains(['\r', '\n']) => {
                return Err("a separator, such as ';'");
            }
            "sep" => csv.separator = Some(value.replace("\\t", "\t")),
            "skipRows" => {
                csv.skip_rows = word.parse().map_err(|_| "a number of lines")?;
                csv.has_no_title = true;
            }
            "timeZone" => {
                let zone = Zone::parse(value.trim());
                values.zone =
                    Some(zone.ok_or("a region such as 'Europe/Oslo', or an offset such as '+02:00'")?);
            }
            // The rest ask for what happens anyway.
            "compression" if matches!(word.as_str(), "auto" | "none" | "uncompressed" | "gzip" | "zstd") => {}
            "compression" => return Err("'gzip', 'zstd' or 'none'"),
            "lineSep" if matches!(value, "\n" | "\r" | "\r\n" | "\\n" | "\\r" | "\\r\\n") => {}
            "lineSep" => return Err("'\\n', '\\r' or '\\r\\n'"),
            _ => _ = flag()?,
        }
        Ok(())
    }
}

fn canonical_name(format: Format, key: &str) -> Result<&'static str> {
    let (label, own) = match format {
        Format::Csv => ("CSV", CSV),
        Format::Json => ("JSON", JSON),
    };
    let known = || SHARED.iter().chain(own).flat_map(|names| names.iter().map(|name| (*name, names[0])));
    if let Some((_, canonical)) = known().find(|(name, _)| name.eq_ignore_ascii_case(key.trim())) {
        return Ok(canonical);
    }
    let typed: String = key.chars().take(64).flat_map(char::to_lowercase).collect();
    let nearest = known()
        .map(|(name, _)| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .max_by(|one, other| one.0.total_cmp(&other.0));
    let hint = match nearest {
        Some((likeness, name)) if likeness >= 0.8 => format!("Did you mean '{name}'?"),
        _ => format!("The options are {}.", known().map(|(name, _)| name).collect::<Vec<_>>().join(", ")),
    };
    Err(Error::new(ErrorKind::InvalidOption, format!("{label} has no option {}.", excerpt(key)))
        .with_hint(hint))
}

fn character(value: &str) -> Result<Option<u8>, Expected> {
    match value.as_bytes() {
        [] | [0] => Ok(None),
        [byte] if !byte.is_ascii_whitespace() => Ok(Some(*byte)),
        _ => Err("one ASCII character, or '' for none"),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, Expected> {
    let label = match label {
        "utf-8-sig" => "utf-8",
        "utf16" => "utf-16",
        "latin-1" => "latin1",
        "cp932" => "shift_jis",
        other => other,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("an encoding such as 'UTF-8', 'UTF-16', 'windows-1252' or 'Shift_JIS'")
}
