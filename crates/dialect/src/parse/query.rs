//! Queries: `WITH`, set operations, `SELECT` and `VALUES`.

use super::Parser;
use crate::ast::{
    Alias, CommonTable, Expr, ExprKind, GroupBy, Ident, Joined, Query, QueryBody, Select, SelectItem,
    SetOperation, SetOperator, Star,
};
use crate::error::Result;
use crate::limits::{self, MAX_GROUPING_SETS};

/// What may follow a select item or a table, and so is no alias without `AS`.
const NOT_ALIASES: [&str; 21] = [
    "FROM",
    "WHERE",
    "GROUP",
    "HAVING",
    "WINDOW",
    "QUALIFY",
    "ORDER",
    "SORT BY",
    "CLUSTER BY",
    "DISTRIBUTE BY",
    "LIMIT",
    "OFFSET",
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "MINUS",
    "LATERAL",
    "SELECT",
    "WHEN",
    "SET",
    "WITH",
];
const QUERY_STARTS: [&str; 4] = ["SELECT", "WITH", "VALUES", "TABLE"];

impl Parser<'_> {
    pub(super) fn at_query(&self) -> bool {
        self.at_any(&QUERY_STARTS) || self.at("FROM") || self.at_query_in_parens()
    }

    /// Whether the parenthesis that comes next holds a query. `((SELECT 1) + 1)` does not.
    pub(super) fn at_query_in_parens(&self) -> bool {
        let opened = (0..=limits::MAX_NESTING).take_while(|n| self.at_ahead(*n, "(")).count();
        if opened > limits::MAX_NESTING {
            // Whatever it holds is too deep, and parsing it says so.
            return true;
        }
        let starts_query = QUERY_STARTS.iter().any(|start| self.at_ahead(opened, start));
        if opened == 0 || !starts_query || matches!(self.ahead(opened + 1).text, ")" | "," | "." | "=") {
            return false;
        }
        // Each inner parenthesis must be followed by something that continues a query.
        let (mut inner, mut depth, mut at) = (opened, opened, opened);
        while inner > 1 && self.next + at < self.tokens.len() {
            match self.ahead(at).text {
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            at += 1;
            if depth < inner {
                inner = depth;
                let continues = [")", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET"];
                if !continues.iter().any(|word| self.at_ahead(at, word)) {
                    return false;
                }
            }
        }
        true
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let with = parser.with_clause()?;
            let place = parser.peek().place;
            let body = parser.set_operations(false)?;
            let order_by =
                parser.after("ORDER BY", |parser| parser.list(Self::sort_key))?.unwrap_or_default();
            parser.refuse(&["SORT BY", "CLUSTER BY", "DISTRIBUTE BY", "|>"])?;
            let limit = if parser.eat("LIMIT ALL") { None } else { parser.after("LIMIT", Self::expr)? };
            let offset = parser.after("OFFSET", Self::expr)?;
            Ok(Query { with, body, order_by, limit, offset, place })
        })
    }

    pub(super) fn with_clause(&mut self) -> Result<Vec<CommonTable>> {
        if !self.eat("WITH") {
            return Ok(Vec::new());
        }
        let recursive = !self.at("RECURSIVE AS") && self.eat("RECURSIVE");
        let definition = |parser: &mut Self| {
            let alias = parser.alias_and_columns()?;
            parser.eat("AS");
            Ok(CommonTable { alias, query: parser.in_parens(Self::query)?, recursive })
        };
        self.list(definition)
    }

    pub(super) fn alias_and_columns(&mut self) -> Result<Alias> {
        let name = self.ident()?;
        let has_columns = self.at("(") && !self.at_query_in_parens();
        Ok(Alias { name, columns: if has_columns { self.idents_in_parens()? } else { Vec::new() } })
    }

    pub(super) fn at_bare_alias(&self) -> bool {
        self.at_name() && !self.at_any(&NOT_ALIASES)
    }

    /// `INTERSECT` binds tighter than the others.
    fn set_operations(&mut self, intersections: bool) -> Result<QueryBody> {
        let operand =
            |parser: &mut Self| if intersections { parser.query_term() } else { parser.set_operations(true) };
        let first = operand(self)?;
        let mut operations = Vec::new();
        loop {
            let place = self.peek().place;
            let operator = match intersections {
                true if self.eat("INTERSECT") => SetOperator::Intersect,
                false if self.eat("UNION") => SetOperator::Union,
                false if self.eat_any(&["EXCEPT", "MINUS"]) => SetOperator::Except,
                _ if operations.is_empty() => return Ok(first),
                _ => return Ok(QueryBody::SetOperations(Box::new(first), operations)),
            };
            let all = !self.eat("DISTINCT") && self.eat("ALL");
            operations.push(SetOperation { operator, all, right: operand(self)?, place });
        }
    }

    fn query_term(&mut self) -> Result<QueryBody> {
        let start = self.peek().place;
        if self.at("(") {
            Ok(QueryBody::Nested(Box::new(self.in_parens(Self::query)?)))
        } else if self.eat("VALUES") {
            Ok(QueryBody::Values(self.rows()?, self.table_alias()?))
        } else if self.eat("TABLE") {
            let star =
                self.node(start, ExprKind::Star(Star { qualifier: Vec::new(), except: Vec::new() }))?;
            let items = vec![SelectItem { expr: star, aliases: Vec::new() }];
            let from = Some(Joined { first: self.source()?, joins: Vec::new() });
            Ok(QueryBody::Select(Box::new(Select { items, from, ..Select::default() })))
        } else if self.at_any(&["SELECT", "FROM"]) {
            Ok(QueryBody::Select(Box::new(self.select()?)))
        } else {
            Err(self.expected_one_of(&["SELECT", "VALUES", "TABLE"]))
        }
    }

    pub(super) fn rows(&mut self) -> Result<Vec<Vec<Expr>>> {
        self.list(|parser| {
            let row = parser.expr()?;
            Ok(if let ExprKind::Row(cells) = row.kind { cells } else { vec![row] })
        })
    }

    fn select(&mut self) -> Result<Select> {
        let mut select = Select { from: self.after("FROM", Self::sources)?, ..Select::default() };
        self.refuse(&["|>"])?;
        self.expect("SELECT")?;
        select.distinct = !self.eat("ALL") && self.eat("DISTINCT");
        select.items = self.list(Self::select_item)?;
        if select.from.is_none() {
            select.from = self.after("FROM", Self::sources)?;
        }
        while self.eat("LATERAL VIEW") {
            select.lateral_views.push(self.lateral_view()?);
        }
        self.refuse(&["PIVOT", "UNPIVOT"])?;
        select.filter = self.after("WHERE", Self::expr)?;
        if self.eat("GROUP") {
            self.expect("BY")?;
            select.group_by = Some(self.group_by()?);
        }
        select.having = self.after("HAVING", Self::expr)?;
        let window = |parser: &mut Self| {
            let name = parser.ident()?;
            parser.expect("AS")?;
            Ok((name, parser.window()?))
        };
        select.windows = self.after("WINDOW", |parser| parser.list(window))?.unwrap_or_default();
        select.qualify = self.after("QUALIFY", Self::expr)?;
        Ok(select)
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        let expr = self.expr()?;
        let aliases: Vec<Ident> = if self.eat("AS") {
            if self.at("(") { self.idents_in_parens()? } else { vec![self.ident()?] }
        } else if self.at_bare_alias() {
            vec![self.ident()?]
        } else {
            Vec::new()
        };
        Ok(SelectItem { expr, aliases })
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        if self.at("ALL") && !self.at_ahead(1, ",") {
            return Ok(GroupBy::All(self.advance().place));
        }
        let mut keys = Vec::new();
        let mut plain = true;
        let mut sets = vec![Vec::new()];
        loop {
            plain &= !self.at_any(&["ROLLUP (", "CUBE (", "GROUPING SETS", "( )"]);
            let factor = self.grouping_element(&mut keys)?;
            check_set_count(sets.len().saturating_mul(factor.len()))?;
            sets = sets
                .iter()
                .flat_map(|set| factor.iter().map(move |more| [&set[..], more].concat()))
                .collect();
            if !self.eat(",") {
                break;
            }
        }
        let singles: Vec<_> = (0..keys.len()).map(|key| vec![key]).collect();
        if self.eat("WITH ROLLUP") {
            sets = rollup(&singles);
        } else if self.eat("WITH CUBE") {
            sets = cube(&singles)?;
        } else if self.at("GROUPING SETS") {
            sets = self.grouping_element(&mut keys)?;
        } else if plain {
            return Ok(GroupBy::Keys(keys));
        }
        Ok(GroupBy::Sets { keys, sets })
    }

    /// The sets that one element of `GROUP BY` stands for.
    fn grouping_element(&mut self, keys: &mut Vec<Expr>) -> Result<Vec<Vec<usize>>> {
        if self.eat("GROUPING SETS") {
            let elements =
                self.in_parens(|parser| parser.list(|parser| parser.nested(|p| p.grouping_element(keys))))?;
            check_set_count(elements.iter().map(Vec::len).sum())?;
            return Ok(elements.concat());
        }
        if !self.at_any(&["ROLLUP (", "CUBE ("]) {
            return Ok(vec![self.grouping_set(keys)?]);
        }
        let is_cube = self.advance().text.eq_ignore_ascii_case("CUBE");
        let parts = self.in_parens(|parser| parser.list(|parser| parser.grouping_set(keys)))?;
        check_set_count(parts.len())?;
        if is_cube { cube(&parts) } else { Ok(rollup(&parts)) }
    }

    fn grouping_set(&mut self, keys: &mut Vec<Expr>) -> Result<Vec<usize>> {
        let first = keys.len();
        if !self.eat("( )") {
            let key = self.expr()?;
            keys.extend(if let ExprKind::Row(several) = key.kind { several } else { vec![key] });
        }
        Ok((first..keys.len()).collect())
    }
}

fn check_set_count(count: usize) -> Result<()> {
    if count > MAX_GROUPING_SETS {
        return Err(limits::exceeded(format!(
            "GROUP BY spells more than {MAX_GROUPING_SETS} grouping sets."
        )));
    }
    Ok(())
}

fn rollup(parts: &[Vec<usize>]) -> Vec<Vec<usize>> {
    (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect()
}

fn cube(parts: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
    check_set_count(1 << parts.len().min(30))?;
    let subset = |left_out: usize| {
        let kept = parts.iter().enumerate().filter(|(n, _)| left_out >> n & 1 == 0);
        kept.flat_map(|(_, part)| part.iter().copied()).collect()
    };
    Ok((0..1 << parts.len()).map(subset).collect())
}
