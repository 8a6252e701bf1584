//! What becomes of a value that can't go into a column: a full survey, the rescued data, or an error.

use iceberg::spec::PrimitiveType;

use super::rescue::{Path, Rescued, quoted};
use crate::ErrorKind;
use crate::error::{Fault, excerpt};
use crate::reader::Job;
use crate::survey::{Column, Form, Plan};
use crate::value::{Moment, Reading, Refusal, is_one_of};

pub(crate) struct Context<'a> {
    pub job: &'a Job,
    pub plan: &'a Plan,
    /// Whether the plan comes from a sample, which any value may prove wrong.
    pub is_sampled: bool,
    /// The row that is being filled.
    pub row: usize,
    pub(super) rescued: Rescued,
}

impl<'a> Context<'a> {
    pub fn new(job: &'a Job, plan: &'a Plan, is_sampled: bool) -> Self {
        Self { job, plan, is_sampled, row: 0, rescued: Rescued::default() }
    }

    pub(super) fn rescues(&self) -> bool {
        self.plan.rescued_position.is_some()
    }

    pub(super) fn rescue(&mut self, path: &Path, json: String) {
        self.rescued.push(self.row, path, json);
    }

    pub fn rescue_text(&mut self, key: &str, text: &str) {
        self.rescue(&Path::key(None, key), quoted(text));
    }

    /// Succeeds if a value of a field that the plan lacks is to be rescued.
    pub fn allow_unknown(&self, name: &str, offset: usize) -> Result<(), Fault> {
        if self.is_sampled && !self.job.rescues_drift() {
            return Err(Fault::survey_needed(offset));
        }
        if self.rescues() {
            return Ok(());
        }
        let message = format!("the field {} had no value when the file was surveyed.", excerpt(name));
        Err(Fault::new(offset, ErrorKind::Io, message, "The file changed while it was read. Try again."))
    }

    /// Succeeds if a value that its column refused is to be rescued.
    pub(super) fn allow_refused(
        &self,
        column: &Column,
        refusal: Refusal,
        text: &str,
        offset: usize,
    ) -> Result<(), Fault> {
        if self.is_sampled && column.is_new {
            return Err(Fault::survey_needed(offset));
        }
        if refusal == Refusal::DoesNotFit && self.rescues() && !column.is_required {
            return Ok(());
        }
        Err(self.refused(column, refusal, text, offset))
    }

    pub(super) fn refused(&self, column: &Column, refusal: Refusal, text: &str, offset: usize) -> Fault {
        let (value, path) = (excerpt(text), &column.path);
        match refusal {
            Refusal::AmbiguousNumber => Fault::new(
                offset,
                ErrorKind::Ambiguous,
                format!(
                    "{value} in column {path} is ambiguous: its separator may mark thousands or a fraction."
                ),
                "Set the option 'decimalSeparator' to '.' or ','.",
            ),
            Refusal::AmbiguousDate => Fault::new(
                offset,
                ErrorKind::Ambiguous,
                format!("{value} in column {path} is ambiguous: the day or the month may come first."),
                "Set the option 'dateFormat', such as 'dd/MM/yyyy' or 'MM/dd/yyyy', or 'dateOrder' to 'DMY' or 'MDY'.",
            ),
            Refusal::DoesNotFit => {
                let rescue = if column.is_required {
                    "The column is NOT NULL, so its values can't be rescued."
                } else {
                    "To load the row and keep the value as JSON, set the option 'rescuedDataColumn'."
                };
                Fault::new(
                    offset,
                    ErrorKind::ValueDoesNotFit,
                    format!("{value} does not fit column {path} of type {}.", type_name(&column.form)),
                    format!("{} {rescue}", self.advice(&column.form, text.trim())),
                )
            }
        }
    }

    fn advice(&self, form: &Form, text: &str) -> &'static str {
        use PrimitiveType as T;
        if is_one_of(text, &["null", "na", "n/a", "#n/a", "none", "\\n", "-"]) && self.job.is_csv() {
            return "If it stands for null, give it to the option 'nullValue'.";
        }
        let Form::Primitive(primitive) = form else {
            return "Correct the value.";
        };
        match (primitive, Moment::read(text, &self.job.options.values)) {
            (
                T::Date | T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs,
                Reading::Neither,
            ) => "Correct it, or describe its spelling with the option 'dateFormat' or 'timestampFormat'.",
            (T::Timestamptz | T::TimestamptzNs, _) if self.job.options.values.zone().is_none() => {
                "Name the file's time zone with the option 'timeZone'."
            }
            (T::Date | T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs, _) => {
                "The type would lose its time, its offset or its last digits."
            }
            (T::Binary | T::Fixed(_), _) => "Check the option 'binaryFormat'.",
            _ => "Correct the value: no legal widening of the type holds it.",
        }
    }
}

/// The type as Spark names it.
fn type_name(form: &Form) -> String {
    let name = match form {
        Form::Primitive(PrimitiveType::Long) => "BIGINT",
        Form::Primitive(PrimitiveType::Timestamp) => "TIMESTAMP_NTZ",
        Form::Primitive(PrimitiveType::Timestamptz) => "TIMESTAMP",
        Form::Primitive(PrimitiveType::TimestampNs) => "TIMESTAMP_NTZ_NS",
        Form::Primitive(PrimitiveType::TimestamptzNs) => "TIMESTAMP_NS",
        Form::Primitive(other) => return other.to_string().to_uppercase().replace(' ', ""),
        Form::Struct(_) => "STRUCT",
        Form::List(_) => "ARRAY",
        Form::Map(_) => "MAP",
        Form::Variant => "VARIANT",
    };
    name.to_owned()
}
