//! Decides how one file spells each column's numbers and dates.

use super::seen::clue::{
    COMMA, DAY_FIRST, DOTTED_DATE, DOUBTFUL_COMMA, DOUBTFUL_DATE, DOUBTFUL_POINT, MONTH_FIRST, POINT,
};
use super::{Seen, Shape};
use crate::value::{DateOrder, Mark};

const DOUBTFUL_NUMBERS: u8 = DOUBTFUL_POINT | DOUBTFUL_COMMA;
const DOUBTFUL_DATES: u8 = DOUBTFUL_DATE | DOTTED_DATE;

/// Where a part is `None`, each value must speak for itself, and a doubtful one is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Style {
    pub mark: Option<Mark>,
    /// Whether no value in the file bears the mark out.
    pub is_assumed: bool,
    pub order: Option<DateOrder>,
    clues: u8,
}

impl Style {
    /// `file_clues` are those of all the file's columns.
    fn of(clues: u8, file_clues: u8, has_semicolons: bool) -> Self {
        let mark = match (clues & (POINT | COMMA), clues & DOUBTFUL_NUMBERS, file_clues & (POINT | COMMA)) {
            (POINT, ..) => Some(Mark::Point),
            (COMMA, ..) => Some(Mark::Comma),
            (0, 0, _) => None,
            (0, _, POINT) => Some(Mark::Point),
            (0, DOUBTFUL_COMMA, COMMA) => Some(Mark::Comma),
            // Semicolons go with decimal commas. Without them, `1.234` is how any program writes a fraction.
            (0, _, COMMA) if has_semicolons => Some(Mark::Comma),
            (0, DOUBTFUL_POINT, 0) if !has_semicolons => Some(Mark::Point),
            _ => None,
        };
        let order = match (clues & (DAY_FIRST | MONTH_FIRST), clues & DOUBTFUL_DATES) {
            (DAY_FIRST, _) | (0, DOTTED_DATE) => Some(DateOrder::DayFirst),
            (MONTH_FIRST, _) => Some(DateOrder::MonthFirst),
            _ => None,
        };
        Self { mark, is_assumed: mark.is_some() && file_clues & (POINT | COMMA) == 0, order, clues }
    }

    /// Whether the column has doubtful values and nothing of its own to settle them, so the rest of the
    /// file might.
    pub fn is_provisional(self) -> bool {
        let is_open = |doubts: u8, evidence: u8| self.clues & doubts != 0 && self.clues & evidence == 0;
        is_open(DOUBTFUL_NUMBERS, POINT | COMMA) || is_open(DOUBTFUL_DATES, DAY_FIRST | MONTH_FIRST)
    }

    /// Whether the style might have been another, had the survey seen these values.
    pub fn is_upset_by(self, seen: &Seen) -> bool {
        let settled_numbers = if self.mark.is_some() { DOUBTFUL_NUMBERS } else { 0 };
        let settled_dates = if self.order.is_some() { DOUBTFUL_DATES } else { 0 };
        seen.clues & !(self.clues | settled_numbers | settled_dates) != 0
    }
}

/// Gives the style of each node of one file's shape, and settles its summary.
pub(crate) fn settle_file(shape: &mut Shape, has_semicolons: bool) -> Vec<Style> {
    // What text happens to look like is no evidence.
    let clues = |seen: &Seen| if seen.is_text() { 0 } else { seen.clues };
    let file_clues = shape.nodes.iter().fold(0, |all, node| all | clues(&node.seen));
    let settle = |node: &mut super::shape::Node| {
        let style = Style::of(clues(&node.seen), file_clues, has_semicolons);
        node.seen.settle(style, node.declared.is_none());
        style
    };
    shape.nodes.iter_mut().map(settle).collect()
}
