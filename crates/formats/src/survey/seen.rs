//! A summary of a column's values, and the type that follows from it.
//!
//! Summaries merge in any order to the same result, so chunks can be surveyed in parallel. A read from a sample
//! merges each unusual value into the sample's summary, to see whether it would have changed the type.

use iceberg::spec::PrimitiveType;

use super::Style;
use super::numbers::Numbers;
use crate::reader::Job;
use crate::value::{DateOrder, Mark, Moment, Number, Origin, Reading, Value, is_one_of, non_finite};

/// The days from 1970 that nanosecond timestamps surely reach, with either reading of day and month.
const NANOSECOND_DAYS: i32 = 106_380;

const TEXT: u32 = 1;
const NUMBER: u32 = 1 << 1;
const NON_FINITE: u32 = 1 << 2;
const BOOLEAN: u32 = 1 << 3;
/// The word "no", which by itself may be Norway.
const NO: u32 = 1 << 4;
const DATE: u32 = 1 << 5;
/// A number that a pattern such as `yyyyMMdd` matches too.
const DIGIT_DATE: u32 = 1 << 6;
const OBJECT: u32 = 1 << 7;
const ARRAY: u32 = 1 << 8;
const TIME: u32 = 1 << 9;
const OFFSET: u32 = 1 << 10;
const NANOS: u32 = 1 << 11;
const FAR_DATE: u32 = 1 << 12;
/// `01234`, where the table has an exact number.
const LEADING_ZERO: u32 = 1 << 13;
/// The kinds of value that can share a type other than string.
const FAMILIES: [u32; 5] = [NUMBER | NON_FINITE, BOOLEAN | NO, DATE, OBJECT, ARRAY];

/// What values reveal, or leave in doubt, about how a file spells a column.
pub(super) mod clue {
    pub const POINT: u8 = 1;
    pub const COMMA: u8 = 1 << 1;
    /// `1.234`
    pub const DOUBTFUL_POINT: u8 = 1 << 2;
    /// `1,234`
    pub const DOUBTFUL_COMMA: u8 = 1 << 3;
    pub const DAY_FIRST: u8 = 1 << 4;
    pub const MONTH_FIRST: u8 = 1 << 5;
    /// `03/04/2025`
    pub const DOUBTFUL_DATE: u8 = 1 << 6;
    /// `03.04.2025`
    pub const DOTTED_DATE: u8 = 1 << 7;
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seen {
    kinds: u32,
    pub(super) clues: u8,
    /// The numbers if the decimal separator is a point. They differ from `comma` only by doubtful values.
    point: Numbers,
    comma: Numbers,
}

impl Seen {
    /// Adds a value of a column that is declared with this type, or else is new.
    pub fn add(&mut self, value: Value, declared: Option<&PrimitiveType>, job: &Job) {
        use PrimitiveType as T;
        match declared {
            _ if value.is_blank() => {}
            None if self.is_text() => {}
            None => self.kinds |= self.add_new(value, job),
            Some(ty @ (T::Int | T::Long | T::Float | T::Double | T::Decimal { .. })) => {
                if let [b'0', rest @ ..] = value.text.trim().as_bytes()
                    && !rest.is_empty()
                    && rest.iter().all(u8::is_ascii_digit)
                    && !matches!(ty, T::Float | T::Double)
                {
                    self.kinds |= LEADING_ZERO;
                }
                self.add_number(value, Number::read(value).forced(job.options.values.mark), declared);
            }
            Some(T::Date | T::Timestamp | T::Timestamptz | T::TimestampNs | T::TimestamptzNs) => {
                let needs_timestamp = self.add_moment(value.text.trim(), job).is_some_and(|moment| {
                    let nanos = moment.nanos_of_day();
                    nanos != 0 && nanos % 1000 == 0 && moment.offset().is_none()
                });
                self.kinds |= if needs_timestamp { TIME } else { 0 };
            }
            Some(_) => {}
        }
    }

    pub(super) fn add_container(&mut self, is_object: bool) {
        self.kinds |= if is_object { OBJECT } else { ARRAY };
    }

    /// Gives the kinds of a value in a new column.
    fn add_new(&mut self, value: Value, job: &Job) -> u32 {
        if !job.options.infers_types {
            return TEXT;
        }
        let (text, options) = (value.text.trim(), &job.options.values);
        if value.origin != Origin::JsonString {
            let reading = Number::read(value).forced(options.mark);
            if let Reading::Same(number) | Reading::Only(_, number) | Reading::Either(number, _) = reading {
                if !number.may_be_code {
                    self.add_number(value, reading, None);
                    let moment = options.patterns.iter().find_map(|pattern| pattern.read(text));
                    return moment.map_or(NUMBER, |moment| DIGIT_DATE | traits_of(&moment));
                }
            } else if is_one_of(text, &["true", "false", "yes"]) {
                return BOOLEAN;
            } else if is_one_of(text, &["no"]) {
                return NO;
            } else if non_finite(text).is_some() {
                return NON_FINITE;
            }
        }
        self.add_moment(text, job).map_or(TEXT, |moment| DATE | traits_of(&moment))
    }

    fn add_number(&mut self, value: Value, reading: Reading<Mark, Number>, declared: Option<&PrimitiveType>) {
        let (clue, point, comma) = match reading {
            Reading::Neither => return,
            Reading::Same(number) => (0, number, None),
            Reading::Only(Mark::Point, number) => (clue::POINT, number, None),
            Reading::Only(Mark::Comma, number) => (clue::COMMA, number, None),
            Reading::Either(point, comma) if value.text.contains('.') => {
                (clue::DOUBTFUL_POINT, point, Some(comma))
            }
            Reading::Either(point, comma) => (clue::DOUBTFUL_COMMA, point, Some(comma)),
        };
        let point = Numbers::of(&point, declared);
        self.clues |= clue;
        self.point.merge(&point);
        self.comma.merge(&comma.map_or(point, |comma| Numbers::of(&comma, declared)));
    }

    fn add_moment(&mut self, text: &str, job: &Job) -> Option<Moment> {
        let is_dotted = || text.bytes().find(|byte| !byte.is_ascii_digit()) == Some(b'.');
        let (clue, moment) = match Moment::read(text, &job.options.values) {
            Reading::Neither => return None,
            Reading::Same(moment) => (0, moment),
            Reading::Only(DateOrder::DayFirst, moment) => (clue::DAY_FIRST, moment),
            Reading::Only(DateOrder::MonthFirst, moment) => (clue::MONTH_FIRST, moment),
            Reading::Either(moment, _) if is_dotted() => (clue::DOTTED_DATE, moment),
            Reading::Either(moment, _) => (clue::DOUBTFUL_DATE, moment),
        };
        self.clues |= clue;
        Some(moment)
    }

    pub fn merge(&mut self, other: &Self) {
        self.kinds |= other.kinds;
        self.clues |= other.clues;
        self.point.merge(&other.point);
        self.comma.merge(&other.comma);
    }

    /// Reads the doubtful numbers in a file's style. A new column that mixes two styles is text.
    pub fn settle(&mut self, style: Style, is_new: bool) {
        if style.mark == Some(Mark::Comma) {
            self.point = self.comma;
        }
        self.comma = self.point;
        let has_both = |clues| self.clues & clues == clues;
        if is_new && (has_both(clue::POINT | clue::COMMA) || has_both(clue::DAY_FIRST | clue::MONTH_FIRST)) {
            self.kinds |= TEXT;
        }
        self.clues = 0;
    }

    /// Whether a new column is a string whatever else comes.
    pub fn is_text(&self) -> bool {
        let families = FAMILIES.iter().filter(|family| self.kinds & **family != 0).count();
        self.kinds & TEXT != 0
            || families > 1
            || (self.kinds & DIGIT_DATE != 0 && self.kinds & (NO | BOOLEAN | OBJECT | ARRAY) != 0)
    }

    pub fn loses_zeros(&self) -> bool {
        self.kinds & LEADING_ZERO != 0
    }

    pub(super) fn has_scalar(&self) -> bool {
        self.kinds & !(OBJECT | ARRAY) != 0
    }

    pub(super) fn is_struct(&self) -> bool {
        self.kinds == OBJECT
    }

    pub(super) fn is_list(&self) -> bool {
        self.kinds == ARRAY
    }

    /// The type of a column whose summary is settled: inferred, or the declared one, widened if need be.
    pub fn primitive_type(&self, declared: Option<&PrimitiveType>, job: &Job) -> PrimitiveType {
        use PrimitiveType as T;
        let Some(declared) = declared else {
            return self.inferred(job);
        };
        let needed = match declared {
            T::Int if self.point.is_wide => T::Long,
            T::Float if self.point.is_wide => T::Double,
            T::Decimal { scale, .. } => {
                T::Decimal { precision: self.point.whole_digits + scale, scale: *scale }
            }
            T::Date if self.kinds & TIME != 0 => T::Timestamp,
            _ => declared.clone(),
        };
        if job.may_widen(declared, &needed) { needed } else { declared.clone() }
    }

    fn inferred(&self, job: &Job) -> PrimitiveType {
        use PrimitiveType as T;
        let has = |kinds| self.kinds & kinds != 0;
        if self.is_text() {
            T::String
        } else if has(NUMBER) {
            self.point.inferred(has(NON_FINITE))
        } else if has(BOOLEAN) {
            T::Boolean
        } else if has(NON_FINITE) || !has(DATE | DIGIT_DATE) {
            T::String
        } else if has(NANOS) {
            match (job.has_nanoseconds() && !has(FAR_DATE), has(OFFSET)) {
                (false, _) => T::String,
                (true, true) => T::TimestamptzNs,
                (true, false) => T::TimestampNs,
            }
        } else if has(OFFSET) {
            T::Timestamptz
        } else if has(TIME) {
            T::Timestamp
        } else {
            T::Date
        }
    }

    /// Whether further values can change a new column's type only if one of them alone does. Only then can
    /// a read from a sample, which tests one value at a time, tell that the sample was right.
    pub(super) fn is_stable(&self, job: &Job) -> bool {
        match self.inferred(job) {
            PrimitiveType::String => self.is_text(),
            PrimitiveType::Decimal { scale, .. } => self.point.has_stable_scale(scale),
            PrimitiveType::TimestampNs | PrimitiveType::TimestamptzNs => false,
            _ => self.kinds & DIGIT_DATE == 0,
        }
    }
}

fn traits_of(moment: &Moment) -> u32 {
    let when = |holds: bool, kind: u32| if holds { kind } else { 0 };
    when(moment.time.is_some(), TIME)
        | when(moment.offset().is_some(), OFFSET)
        | when(moment.nanos_of_day() % 1000 != 0, NANOS)
        | when(moment.days.abs() > NANOSECOND_DAYS, FAR_DATE)
}
