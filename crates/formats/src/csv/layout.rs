//! What the head of a CSV file says about the rest.

use std::collections::HashSet;

use super::dialect::{Dialect, line_end};
use super::records::Flaw;
use super::sniff::{Row, sniff};
use crate::ErrorKind;
use crate::error::{Fault, excerpt};
use crate::input::count_lines;
use crate::names::fold;
use crate::reader::Job;

#[derive(Debug)]
pub(crate) struct Layout {
    pub dialect: Dialect,
    pub(super) fields: Vec<Field>,
    /// How many fields a row needs. Those after them have no name, and come from trailing separators.
    pub(super) fewest_fields: usize,
    /// Whether the file quotes every field, so that `""` is its way to write null.
    pub(super) quotes_nulls: bool,
    /// Whether spaces after a field are padding.
    pub(super) trims_end: bool,
    pub notice: Option<String>,
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub is_unnamed: bool,
    /// Whether an earlier field or the rescued-data column has the name, so that its values are rescued.
    pub is_displaced: bool,
}

impl Layout {
    /// The layout and the offset of the first row of data, or `None` if more of the file is needed.
    pub fn find(head: &str, is_whole: bool, job: &Job) -> Result<Option<(Self, usize)>, Fault> {
        let options = &job.options.csv;
        let head = if is_whole { head } else { whole_lines(head) };
        let (declared, mut start) = separator_line(head).map_or((None, 0), |(text, end)| (Some(text), end));
        let line_starts =
            std::iter::successors(Some(0), |at| (*at < head.len()).then(|| line_end(head.as_bytes(), *at).1));
        start = start.max(line_starts.take(options.skip_rows.saturating_add(1)).last().unwrap_or(0));

        let sniffed =
            sniff(head, start, options.separator.as_deref().or(declared), options, &job.table_names)?;
        let first = sniffed.rows.get(sniffed.header);
        match first.map(|row| row.flaw) {
            None | Some(Some(Flaw::UnclosedQuote(_))) if !is_whole => return Ok(None),
            Some(Some(flaw)) => return Err(flaw.into()),
            _ => {}
        }
        let mut layout = Self {
            dialect: Dialect::new(&sniffed.separator, options, first.is_some_and(|row| row.is_padded)),
            fields: Vec::new(),
            fewest_fields: 0,
            quotes_nulls: first.is_some_and(quotes_needlessly),
            trims_end: options.trims_end.unwrap_or(first.is_some_and(|row| row.is_aligned)),
            notice: None,
        };
        let Some(first) = first else {
            return Ok(Some((layout, head.len())));
        };
        if let [title, ..] = &sniffed.rows[..sniffed.header] {
            layout.notice = Some(format!(
                "the header is on line {}, and the title above it was skipped: {}.",
                count_lines(&head.as_bytes()[..first.start]) + 1,
                excerpt(head[title.start..first.start].trim())
            ));
        }
        layout.name_fields(first, job)?;
        Ok(Some((layout, if options.header == Some(false) { start } else { first.end })))
    }

    fn name_fields(&mut self, first: &Row, job: &Job) -> Result<(), Fault> {
        let options = &job.options.csv;
        let malformed = |message, hint| Err(Fault::new(first.start, ErrorKind::Malformed, message, hint));
        let (names, fewest) = match (&options.column_names, options.header) {
            (Some(names), _) => (names, names.len()),
            (None, Some(false)) => (&job.table_columns, first.fields.len()),
            (None, None)
                if first.typed > 0
                    && first.matches(&job.table_names) == 0
                    && !job.table_columns.is_empty() =>
            {
                return malformed(
                    format!(
                        "the first row names none of the table's columns: {}.",
                        excerpt(&first.fields.join(", "))
                    ),
                    "If the file has no header, set the option 'header' to 'false'. If this is one, set it to 'true'.",
                );
            }
            (None, _) => (&first.fields, first.reach()),
        };
        self.fewest_fields = fewest;
        let mut taken = HashSet::new();
        for position in 0..fewest.max(first.fields.len()) {
            let given = names.get(position).filter(|name| !name.is_empty());
            let name = given.cloned().unwrap_or_else(|| format!("_c{position}"));
            let is_repeat = !taken.insert(job.table_names.find(&name).ok_or_else(|| fold(&name)));
            if is_repeat && job.options.rescued_column.is_none() {
                return malformed(
                    format!("two columns are named {}.", excerpt(&name)),
                    "Rename one, or set the option 'rescuedDataColumn' to keep the second one's values there.",
                );
            }
            let is_unnamed = given.is_none() && (options.header != Some(false) || position >= first.reach());
            let is_displaced = is_repeat || job.is_rescued_column(&name);
            self.fields.push(Field { name, is_unnamed, is_displaced });
        }
        Ok(())
    }
}

fn whole_lines(head: &str) -> &str {
    let head = head.strip_suffix('\r').unwrap_or(head);
    &head[..head.rfind(['\n', '\r']).map_or(0, |last| last + 1)]
}

/// The separator that a first line of `sep=;` declares, and where that line ends.
fn separator_line(head: &str) -> Option<(&str, usize)> {
    let (end, next) = line_end(head.as_bytes(), 0);
    let (key, rest) = head[..end].trim_start_matches('"').split_at_checked(4)?;
    let (separator, padding) = rest.split_at(rest.chars().next()?.len_utf8());
    let is_padding = |character| "\",; \t".contains(character) || separator.starts_with(character);
    (key.eq_ignore_ascii_case("sep=") && separator != "\"" && padding.chars().all(is_padding))
        .then_some((separator, next))
}

fn quotes_needlessly(row: &Row) -> bool {
    let needs_none =
        |field: &String| !field.is_empty() && !field.contains([',', ';', '\t', '|', '"', '\r', '\n']);
    row.is_all_quoted && row.fields.iter().any(needs_none)
}
