//! Cutting parts out of strings, and putting parts in.

use std::ops::Range;

use datafusion::arrow::array::ArrayRef;

use super::super::arguments::{INT, TEXT, apply, nullable};
use super::super::batch::{Batch, Row, check_bytes};
use super::super::scalar;
use super::{byte_offset, text_or_bytes};
use crate::access::index_of_zero;
use crate::error::Result;
use crate::functions::{Call, Function};
use crate::kernel::{Input, Kernel};
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["substring", "substr"],
        "text, start[, length]",
        "The part from a position from 1, or from the end if negative.",
        2..=3,
        |call| cut(&call, &SUBSTRING),
    ),
    scalar(&["left"], "text, length", "The first characters.", 2..=2, |call| cut(&call, &LEFT)),
    scalar(&["right"], "text, length", "The last characters.", 2..=2, |call| {
        apply(&call, &RIGHT, &[TEXT, INT], TEXT).map(nullable)
    }),
    scalar(
        &["substring_index"],
        "text, delimiter, count",
        "The text before the nth delimiter, or after the nth from the end if negative.",
        3..=3,
        |call| apply(&call, &SUBSTRING_INDEX, &[TEXT, TEXT, INT], TEXT),
    ),
    scalar(
        &["split_part"],
        "text, delimiter, n",
        "The nth part, from 1 or from the end if negative; empty if there is none.",
        3..=3,
        |call| apply(&call, &SPLIT_PART, &[TEXT, TEXT, INT], TEXT).map(nullable),
    ),
    scalar(
        &["overlay"],
        "text, replacement, start[, length]",
        "The text with a part written over.",
        3..=4,
        |call| {
            let ty = text_or_bytes(&call, [0, 1]);
            apply(&call, &OVERLAY, &[ty.clone(), ty.clone(), INT], ty)
        },
    ),
    scalar(
        &["lpad"],
        "text, length[, padding]",
        "The text cut to the length, or padded on its left.",
        2..=3,
        |call| pad(&call, &LPAD),
    ),
    scalar(
        &["rpad"],
        "text, length[, padding]",
        "The text cut to the length, or padded on its right.",
        2..=3,
        |call| pad(&call, &RPAD),
    ),
];

fn cut(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    let ty = text_or_bytes(call, [0]);
    apply(call, kernel, &[ty.clone(), INT], ty)
}

fn pad(call: &Call<'_>, kernel: &'static Kernel) -> Result<Typed> {
    let ty = text_or_bytes(call, [0, 2]);
    apply(call, kernel, &[ty.clone(), INT, ty.clone()], ty)
}

/// The units, from 0, that Spark's start and length select. The range may pass the end.
fn span(start: i32, length: i32, total: impl FnOnce() -> usize) -> Range<usize> {
    let first = match start {
        ..0 => total() as i64 + i64::from(start),
        _ => i64::from((start - 1).max(0)),
    };
    let end = (first + i64::from(length)).max(0) as usize;
    (first.max(0) as usize).min(end)..end
}

fn text_part(text: &str, start: i32, length: i32) -> &str {
    let span = span(start, length, || text.chars().count());
    let rest = text.get(byte_offset(text, span.start)..).unwrap_or("");
    rest.get(..byte_offset(rest, span.len())).unwrap_or(rest)
}

fn binary_part(bytes: &[u8], start: i32, length: i32) -> &[u8] {
    let span = span(start, length, || bytes.len());
    bytes.get(span.start..span.end.min(bytes.len())).unwrap_or_default()
}

/// A part of an argument, which is a string or a binary as `ty` says.
fn part<'a>(row: Row<'a>, argument: usize, ty: &SqlType, start: i32, length: i32) -> &'a [u8] {
    match ty {
        SqlType::Binary => binary_part(row.bytes(argument), start, length),
        _ => text_part(row.text(argument), start, length).as_bytes(),
    }
}

fn length_of(row: Row<'_>, argument: usize, ty: &SqlType) -> usize {
    if *ty == SqlType::Binary { row.bytes(argument).len() } else { row.text(argument).chars().count() }
}

fn parts(input: &Input<'_>, bounds: fn(Row<'_>) -> (i32, i32)) -> Result<ArrayRef> {
    let batch = Batch::of(input)?;
    match input.result {
        SqlType::Binary => {
            batch.binaries(|row| Ok(Some(binary_part(row.bytes(0), bounds(row).0, bounds(row).1))))
        }
        _ => batch.texts(|row| {
            let (start, length) = bounds(row);
            Ok(Some(text_part(row.text(0), start, length)))
        }),
    }
}

static SUBSTRING: Kernel =
    new_kernel!("substring", |input| parts(input, |row| (row.int(1), row.int_or(2, i32::MAX))));
static LEFT: Kernel = new_kernel!("left", |input| parts(input, |row| (1, row.int(1))));
static RIGHT: Kernel = new_kernel!("right", |input| parts(input, |row| (-row.int(1).max(0), row.int(1))));

static OVERLAY: Kernel = new_kernel!("overlay", |input| {
    let ty = input.result;
    Batch::of(input)?.texts_or_binaries(ty, |row| {
        let (start, length) = (row.int(2), row.int_or(3, -1));
        let length = if length < 0 { length_of(row, 1, ty) as i32 } else { length };
        let (before, after) = (
            part(row, 0, ty, 1, start.wrapping_sub(1)),
            part(row, 0, ty, start.wrapping_add(length), i32::MAX),
        );
        Ok(Some([before, row.bytes(1), after].concat()))
    })
});

static LPAD: Kernel = new_kernel!("lpad", |input| padded(input, true));
static RPAD: Kernel = new_kernel!("rpad", |input| padded(input, false));

fn padded(input: &Input<'_>, on_left: bool) -> Result<ArrayRef> {
    let ty = input.result;
    Batch::of(input)?.texts_or_binaries(ty, |row| {
        let (kept, missing) =
            (part(row, 0, ty, 1, row.int(1)), row.amount(1).saturating_sub(length_of(row, 0, ty)));
        let filling = if row.count() < 3 {
            check_bytes(missing)?;
            vec![if *ty == SqlType::Binary { 0 } else { b' ' }; missing]
        } else if let width @ 1.. = length_of(row, 2, ty) {
            check_bytes((missing / width).saturating_mul(row.bytes(2).len()))?;
            [&row.bytes(2).repeat(missing / width), part(row, 2, ty, 1, (missing % width) as i32)].concat()
        } else {
            Vec::new()
        };
        Ok(Some(if on_left { [&filling, kept].concat() } else { [kept, &filling].concat() }))
    })
}

static SUBSTRING_INDEX: Kernel = new_kernel!("substring_index", |input| {
    Batch::of(input)?.texts(|row| {
        let (text, delimiter, count) = (row.text(0), row.text(1), row.int(2));
        let Some(skipped) = (count.unsigned_abs() as usize).checked_sub(1).filter(|_| !delimiter.is_empty())
        else {
            return Ok(Some(""));
        };
        // Occurrences may overlap.
        let mut starts =
            (0..text.len()).filter(|at| text.get(*at..).is_some_and(|rest| rest.starts_with(delimiter)));
        let part = match count {
            1.. => starts.nth(skipped).and_then(|at| text.get(..at)),
            _ => starts.nth_back(skipped).and_then(|at| text.get(at + delimiter.len()..)),
        };
        Ok(Some(part.unwrap_or(text)))
    })
});

static SPLIT_PART: Kernel = new_kernel!("split_part", |input| {
    Batch::of(input)?.texts(|row| {
        let (text, delimiter, n) = (row.text(0), row.text(1), row.int(2));
        let skipped = (n.unsigned_abs() as usize).checked_sub(1).ok_or_else(index_of_zero)?;
        let part = match n {
            _ if delimiter.is_empty() => (skipped == 0).then_some(text),
            1.. => text.split(delimiter).nth(skipped),
            _ => text
                .split(delimiter)
                .count()
                .checked_sub(skipped + 1)
                .and_then(|index| text.split(delimiter).nth(index)),
        };
        Ok(Some(part.unwrap_or("")))
    })
});
