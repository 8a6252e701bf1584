//! The clauses of Iceberg's Spark extensions: partition fields, tags and branches.

use super::Parser;
use super::lexer::Kind;
use crate::ast::{CreateMode, PartitionChange, PartitionField, RefChange, RefKind, TableChange, Transform};
use crate::error::{Error, ErrorClass, Result};

impl Parser<'_> {
    pub(super) fn layout_change(&mut self) -> Result<Option<TableChange>> {
        let change = if self.eat("ADD PARTITION FIELD") {
            PartitionChange { remove: None, add: Some(self.named_partition_field()?) }
        } else if self.eat("DROP PARTITION FIELD") {
            PartitionChange { remove: Some(self.partition_field()?), add: None }
        } else if self.eat("REPLACE PARTITION FIELD") {
            let remove = Some(self.partition_field()?);
            self.expect("WITH")?;
            PartitionChange { remove, add: Some(self.named_partition_field()?) }
        } else {
            return Ok(self.ref_change()?.map(TableChange::Ref));
        };
        Ok(Some(TableChange::Partitioning(change)))
    }

    fn named_partition_field(&mut self) -> Result<PartitionField> {
        let field = self.partition_field()?;
        Ok(PartitionField { name: self.after("AS", Self::ident)?.map(|name| name.text), ..field })
    }

    pub(super) fn partition_field(&mut self) -> Result<PartitionField> {
        if !self.at_ahead(1, "(") {
            return Ok(PartitionField { column: self.path()?, transform: Transform::Identity, name: None });
        }
        let function = self.ident()?;
        self.advance();
        // The width may stand on either side of the column.
        let mut width = None;
        if self.peek().kind == Kind::Number {
            width = Some(self.whole_number()?);
            self.expect(",")?;
        }
        let column = self.path()?;
        if width.is_none() {
            width = self.after(",", Self::whole_number)?;
        }
        self.expect(")")?;
        let width = width
            .map(|width| u32::try_from(width).ok().filter(|width| (1..=i32::MAX as u32).contains(width)));
        let transform = match (function.text.to_lowercase().as_str(), width) {
            ("identity", None) => Transform::Identity,
            ("year" | "years", None) => Transform::Year,
            ("month" | "months", None) => Transform::Month,
            ("day" | "days" | "date", None) => Transform::Day,
            ("hour" | "hours" | "date_hour", None) => Transform::Hour,
            ("void", None) => Transform::Void,
            ("bucket", Some(Some(count))) => Transform::Bucket(count),
            ("truncate", Some(Some(width))) => Transform::Truncate(width),
            _ => {
                return Err(Error::new(ErrorClass::INVALID_PARTITIONING, format!("{}(…) is no partition transform.", function.text))
                    .with_hint("Use a column, year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c), with N above 0.")
                    .at(self.since(function.place)));
            }
        };
        Ok(PartitionField { column, transform, name: None })
    }

    fn ref_change(&mut self) -> Result<Option<RefChange>> {
        let verbs = ["CREATE OR REPLACE", "CREATE", "REPLACE", "DROP"];
        let kinds = [("TAG", RefKind::Tag), ("BRANCH", RefKind::Branch)];
        let mut forms = verbs.into_iter().flat_map(|verb| kinds.map(|(word, kind)| (verb, word, kind)));
        let Some((verb, _, kind)) = forms.find(|(verb, word, _)| self.eat(&format!("{verb} {word}"))) else {
            return Ok(None);
        };
        if verb == "DROP" {
            return Ok(Some(RefChange::Drop {
                kind,
                if_exists: self.eat("IF EXISTS"),
                name: self.ident()?.text,
            }));
        }
        let mode = self.create_mode(verb != "CREATE", ErrorClass::PARSE_SYNTAX_ERROR)?;
        let name = self.ident()?.text;
        let snapshot_id = self.after("AS OF VERSION", Self::whole_number)?;
        let max_ref_age_ms = self.after("RETAIN", Self::duration_ms)?;
        let (mut min_snapshots, mut max_snapshot_age_ms) = (None, None);
        if kind == RefKind::Branch && self.eat("WITH SNAPSHOT RETENTION") {
            if self.at_ahead(1, "SNAPSHOTS") {
                min_snapshots = Some(self.whole_number()?);
                self.advance();
            }
            if min_snapshots.is_none() || self.peek().kind == Kind::Number {
                max_snapshot_age_ms = Some(self.duration_ms()?);
            }
        }
        let must_exist = verb == "REPLACE" && mode == CreateMode::OrReplace;
        Ok(Some(RefChange::Set {
            kind,
            name,
            mode,
            must_exist,
            snapshot_id,
            max_ref_age_ms,
            min_snapshots,
            max_snapshot_age_ms,
        }))
    }

    fn whole_number(&mut self) -> Result<i64> {
        let digits = self.peek().text.trim_end_matches(['L', 'l']);
        let number = digits.parse().map_err(|_| self.expected("a whole number"))?;
        self.advance();
        Ok(number)
    }

    fn duration_ms(&mut self) -> Result<i64> {
        let count = self.whole_number()?;
        let unit = [("DAYS", 86_400_000), ("HOURS", 3_600_000), ("MINUTES", 60_000)]
            .into_iter()
            .find(|(unit, _)| self.eat(unit));
        Ok(count.saturating_mul(unit.ok_or_else(|| self.expected_one_of(&["DAYS", "HOURS", "MINUTES"]))?.1))
    }
}
