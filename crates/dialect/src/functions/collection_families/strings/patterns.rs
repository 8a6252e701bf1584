//! `LIKE` and the functions that take a regular expression.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Like};

use super::super::arguments::{INT, TEXT, apply, arg_as, constant, nullable, out_of_range};
use super::super::batch::{Batch, Row, check_bytes};
use super::super::scalar;
use super::basic::LOWER;
use super::regex::{Match, Pattern};
use super::{byte_offset, position_at};
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{Call, Function};
use crate::kernel::Kernel;
use crate::names::string_literal;
use crate::typed::Typed;
use crate::types::SqlType;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(
        &["like"],
        "text, pattern[, escape]",
        "Whether the text matches; `_` is any character and `%` any text.",
        2..=3,
        like,
    ),
    scalar(&["ilike"], "text, pattern[, escape]", "As `like`, ignoring case.", 2..=3, like),
    scalar(
        &["rlike", "regexp", "regexp_like"],
        "text, pattern",
        "Whether a Java regular expression matches anywhere.",
        2..=2,
        |call| with_pattern(&call, &RLIKE, &[TEXT], SqlType::Boolean),
    ),
    scalar(
        &["regexp_replace"],
        "text, pattern, replacement[, start]",
        "The text with every match replaced. `$1` in the replacement is the first group.",
        3..=4,
        |call| {
            if call.args.len() > 3
                && let ScalarValue::Int32(Some(start @ ..1)) = constant(&call, 3, &INT)?
            {
                return Err(out_of_range(&call, 3, "at least 1", start));
            }
            with_pattern(&call, &REPLACE, &[TEXT, TEXT, TEXT, INT], TEXT)
        },
    ),
    scalar(
        &["regexp_extract"],
        "text, pattern[, group]",
        "A group of the first match, by default group 1; else empty.",
        2..=3,
        |call| with_pattern(&call, &EXTRACT, &[TEXT, TEXT, INT], TEXT),
    ),
    scalar(
        &["regexp_extract_all"],
        "text, pattern[, group]",
        "An array of a group of every match.",
        2..=3,
        |call| with_pattern(&call, &EXTRACT_ALL, &[TEXT, TEXT, INT], SqlType::array(TEXT, true)),
    ),
    scalar(&["regexp_count"], "text, pattern", "The number of matches.", 2..=2, |call| {
        with_pattern(&call, &COUNT, &[TEXT], INT)
    }),
    scalar(&["regexp_substr"], "text, pattern", "The first match, or null.", 2..=2, |call| {
        with_pattern(&call, &SUBSTR, &[TEXT], TEXT).map(nullable)
    }),
    scalar(
        &["regexp_instr"],
        "text, pattern",
        "The position of the first match, from 1, or 0.",
        2..=3,
        |call| with_pattern(&call, &INSTR, &[TEXT, TEXT, INT], INT),
    ),
    scalar(
        &["split"],
        "text, pattern[, limit]",
        "An array of the parts between matches; at most `limit` if positive.",
        2..=3,
        |call| with_pattern(&call, &SPLIT, &[TEXT, TEXT, INT], SqlType::array(TEXT, false)),
    ),
];

fn like(call: Call<'_>) -> Result<Typed> {
    let (context, mut text) = (call.context, arg_as(&call, 0, &TEXT)?);
    let escape = match if call.args.len() > 2 { constant(&call, 2, &TEXT)? } else { "\\".into() }
        .try_as_str()
        .flatten()
    {
        Some(escape) if escape.chars().count() == 1 => Typed::string(escape),
        _ => {
            return Err(Error::new(ErrorClass::INVALID_ESC, "The escape of LIKE must be one character."));
        }
    };
    let mut pattern = LIKE_PATTERN.call(context, vec![arg_as(&call, 1, &TEXT)?, escape], TEXT);
    // DataFusion's ILIKE folds case, where Spark compares in lower case.
    if call.name == "ilike" {
        (text, pattern) = (LOWER.call(context, vec![text], TEXT), LOWER.call(context, vec![pattern], TEXT));
    }
    let nullable = text.nullable || pattern.nullable;
    let like = Like::new(false, Box::new(text.expr), Box::new(pattern.expr), None, false);
    Ok(Typed::new(Expr::Like(like), SqlType::Boolean, nullable))
}

/// Checks a pattern, and writes it with the backslash as its escape, which is all that DataFusion takes.
static LIKE_PATTERN: Kernel = new_kernel!("like_pattern", |input| {
    Batch::of(input)?.texts(|row| {
        let (mut characters, escape, mut rewritten) = (row.text(0).chars(), row.text(1), String::new());
        let invalid = |class, fault: &str| {
            Error::new(
                class,
                format!("In the pattern {}, the escape character {fault}.", string_literal(row.text(0))),
            )
            .with_hint("Write it twice to match it.")
        };
        while let Some(next) = characters.next() {
            let literal = match escape.starts_with(next).then(|| characters.next()) {
                None if next != '\\' => {
                    rewritten.push(next);
                    continue;
                }
                None => next,
                Some(Some(escaped)) if "_%".contains(escaped) || escaped == next => escaped,
                Some(Some(other)) => {
                    return Err(invalid(ErrorClass::ESC_IN_THE_MIDDLE, &format!("precedes '{other}'")));
                }
                Some(None) => return Err(invalid(ErrorClass::ESC_AT_THE_END, "comes last")),
            };
            rewritten.extend("_%\\".contains(literal).then_some('\\'));
            rewritten.push(literal);
        }
        Ok(Some(rewritten))
    })
});

/// A literal pattern that we cannot run is refused at once, so that no view is stored with it.
fn with_pattern(
    call: &Call<'_>,
    kernel: &'static Kernel,
    types: &[SqlType],
    result: SqlType,
) -> Result<Typed> {
    if let Some(ScalarValue::Utf8View(Some(pattern))) = call.args.get(1).and_then(Typed::as_literal) {
        Pattern::of(pattern)?;
    }
    apply(call, kernel, types, result)
}

static RLIKE: Kernel = new_kernel!("rlike", |input| {
    Batch::of(input)?.booleans(|row| Pattern::of(row.text(1))?.is_match(row.text(0)).map(Some))
});

static SPLIT: Kernel = new_kernel!("split", |input| {
    let batch = Batch::of(input)?;
    batch
        .text_lists(|row| Pattern::of(row.text(1))?.split(row.text(0), row.amount(2)).map(Some))?
        .finish(input.result)
});

static COUNT: Kernel = new_kernel!("regexp_count", |input| {
    Batch::of(input)?
        .ints(|row| Ok(Some(Pattern::of(row.text(1))?.matches(row.text(0), false)?.count() as i32)))
});

static SUBSTR: Kernel = new_kernel!("regexp_substr", |input| {
    Batch::of(input)?.texts(|row| {
        let first = Pattern::of(row.text(1))?.matches(row.text(0), false)?.next();
        Ok(first.and_then(|found| found.group(0)).filter(|text| !text.is_empty()))
    })
});

static INSTR: Kernel = new_kernel!("regexp_instr", |input| {
    Batch::of(input)?.ints(|row| {
        let first = Pattern::of(row.text(1))?.matches(row.text(0), false)?.next();
        Ok(Some(first.map_or(0, |found| position_at(row.text(0), found.span.start))))
    })
});

/// The group that the third argument asks for, in each of the first `limit` matches.
fn extracted<'a>(row: Row<'a>, limit: usize) -> Result<Vec<&'a str>> {
    let (pattern, wanted) = (Pattern::of(row.text(1))?, row.int_or(2, 1));
    let group =
        |found: Match<'a>| match usize::try_from(wanted).ok().filter(|group| *group <= pattern.group_count())
        {
            Some(group) => Ok(found.group(group).unwrap_or("")),
            None => Err(Error::new(
                ErrorClass::REGEX_GROUP_INDEX,
                format!(
                    "The pattern {} has {} groups, and no group {wanted}.",
                    string_literal(row.text(1)),
                    pattern.group_count()
                ),
            )
            .with_hint("Group 0 is the whole match.")),
        };
    pattern.matches(row.text(0), wanted != 0)?.take(limit).map(group).collect()
}

static EXTRACT: Kernel = new_kernel!("regexp_extract", |input| {
    Batch::of(input)?.texts(|row| Ok(Some(extracted(row, 1)?.pop().unwrap_or(""))))
});

static EXTRACT_ALL: Kernel = new_kernel!("regexp_extract_all", |input| {
    Batch::of(input)?.text_lists(|row| extracted(row, usize::MAX).map(Some))?.finish(input.result)
});

static REPLACE: Kernel = new_kernel!("regexp_replace", |input| {
    Batch::of(input)?.texts(|row| {
        let (pattern, replacement, skipped) =
            (Pattern::of(row.text(1))?, row.text(2), row.amount(3).saturating_sub(1));
        let (before, text) = row.text(0).split_at(byte_offset(row.text(0), skipped));
        let (mut result, mut copied) = (before.to_owned(), 0);
        if skipped > 0 && text.is_empty() {
            return Ok(Some(result));
        }
        for found in pattern.matches(text, replacement.contains('$'))? {
            result += text.get(copied..found.span.start).unwrap_or("");
            expand(&mut result, replacement, &pattern, &found)?;
            copied = found.span.end;
        }
        Ok(Some(result + text.get(copied..).unwrap_or("")))
    })
});

/// Writes Java's replacement text for one match.
fn expand(out: &mut String, replacement: &str, pattern: &Pattern, found: &Match<'_>) -> Result<()> {
    let invalid = || {
        let message = format!(
            "The replacement {} has a stray $ or \\, or names no group.",
            string_literal(replacement)
        );
        Error::new(ErrorClass::INVALID_REGEXP_REPLACE, message)
            .with_hint("Put a backslash before a literal $ or \\.")
    };
    let mut rest = replacement.chars().peekable();
    while let Some(next) = rest.next() {
        match next {
            '\\' => out.push(rest.next().ok_or_else(invalid)?),
            '$' => {
                let group = if rest.next_if_eq(&'{').is_some() {
                    let name: String = std::iter::from_fn(|| rest.next_if(|c| *c != '}')).collect();
                    rest.next().and(pattern.group_named(&name))
                } else {
                    // A further digit belongs to the number only while there is such a group.
                    let longer = |group: usize, c: &char| {
                        Some(group * 10 + c.to_digit(10)? as usize)
                            .filter(|group| *group <= pattern.group_count())
                    };
                    let mut group = rest.next().and_then(|c| longer(0, &c));
                    while let Some(extended) = group.and_then(|group| longer(group, rest.peek()?)) {
                        group = rest.next().and(Some(extended));
                    }
                    group
                };
                out.push_str(found.group(group.ok_or_else(invalid)?).unwrap_or(""));
            }
            other => out.push(other),
        }
        check_bytes(out.len())?;
    }
    Ok(())
}
