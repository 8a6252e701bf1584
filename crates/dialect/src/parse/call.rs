//! Function calls: plain ones, those with keywords inside, and their windows.

use super::Parser;
use super::lexer::Kind;
use crate::ast::{Call, Expr, ExprKind, Frame, FrameBound, SortKey, Window, WindowSpec};
use crate::error::{Error, Result};

/// Functions whose first of three arguments is a unit, written as a bare word.
const TAKE_A_UNIT: [&str; 7] =
    ["timestampadd", "dateadd", "date_add", "timestampdiff", "datediff", "date_diff", "timediff"];

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        let name = self.ident()?.text.to_lowercase();
        let kind = match name.as_str() {
            "exists" if self.at_query_in_parens() => ExprKind::Exists(Box::new(self.in_parens(Self::query)?)),
            "cast" | "try_cast" => self.in_parens(|parser| {
                let value = Box::new(parser.expr()?);
                parser.expect("AS")?;
                Ok(ExprKind::Cast { value, to: parser.data_type()?, is_try: name == "try_cast" })
            })?,
            _ => {
                let mut call = self.arguments(name)?;
                self.modifiers(&mut call)?;
                ExprKind::Call(Box::new(call))
            }
        };
        self.node(start, kind)
    }

    /// An expression, perhaps with an alias.
    pub(super) fn argument(&mut self) -> Result<Expr> {
        if self.at_ahead(1, "=>") {
            return Err(Error::unsupported("named arguments to functions").at(self.peek().place));
        }
        let expr = self.expr()?;
        match self.after("AS", Self::ident)? {
            Some(alias) => self.node(expr.place, ExprKind::Aliased(Box::new(expr), alias)),
            None => Ok(expr),
        }
    }

    /// The parenthesized part of a call.
    pub(super) fn arguments(&mut self, name: String) -> Result<Call> {
        let mut call = Call { name, ..Call::default() };
        self.expect("(")?;
        if self.eat(")") {
            return Ok(call);
        }
        call.distinct = self.eat("DISTINCT");
        if self.at("ALL") && !matches!(self.ahead(1).text, "," | ")") {
            self.advance();
        }
        match call.name.as_str() {
            "extract" if self.at_ahead(1, "FROM") => {
                let field = self.advance();
                let text = if field.kind == Kind::String { field.string() } else { field.name() };
                call.args.push(self.node(field.place, ExprKind::String(text))?);
            }
            "position" => {
                call.args.push(self.nested(Self::value)?);
                call.args.extend(self.after("IN", Self::expr)?);
            }
            "trim" => self.trim_arguments(&mut call)?,
            _ => call.args.push(self.argument()?),
        }
        let separators: &[&str] = match call.name.as_str() {
            "extract" | "substring" | "substr" | "overlay" => &[",", "PLACING", "FROM", "FOR"],
            _ => &[","],
        };
        while self.eat_any(separators) {
            call.args.push(self.argument()?);
        }
        call.ignore_nulls = self.null_treatment();
        self.expect(")")?;
        if TAKE_A_UNIT.contains(&call.name.as_str())
            && let [unit, _, _] = call.args.as_mut_slice()
            && let Some(word) = unit.as_name().map(|path| path.last().to_uppercase())
        {
            unit.kind = ExprKind::String(word);
        }
        Ok(call)
    }

    fn trim_arguments(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("LEADING") {
            call.name = "ltrim".into();
        } else if self.eat("TRAILING") {
            call.name = "rtrim".into();
        } else {
            self.eat("BOTH");
        }
        if !self.at("FROM") {
            call.args.push(self.expr()?);
        }
        call.args.extend(self.after("FROM", Self::expr)?);
        Ok(())
    }

    fn null_treatment(&mut self) -> Option<bool> {
        if self.eat("IGNORE NULLS") { Some(true) } else { self.eat("RESPECT NULLS").then_some(false) }
    }

    fn modifiers(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("WITHIN GROUP (") {
            self.expect("ORDER BY")?;
            call.within_group = self.list(Self::sort_key)?;
            self.expect(")")?;
        }
        if self.eat("FILTER (") {
            self.expect("WHERE")?;
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.ignore_nulls = self.null_treatment().or(call.ignore_nulls);
        call.over = self.after("OVER", Self::window)?;
        Ok(())
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        if self.at_name() {
            return Ok(Window::Named(self.ident()?));
        }
        self.in_parens(|parser| {
            if parser.at_name() && parser.at_ahead(1, ")") {
                return Ok(Window::Named(parser.ident()?));
            }
            let partitioned = parser.eat_any(&["PARTITION BY", "DISTRIBUTE BY"]);
            let partition_by = if partitioned { parser.list(Self::expr)? } else { Vec::new() };
            let order_by = if parser.eat_any(&["ORDER BY", "SORT BY"]) {
                parser.list(Self::sort_key)?
            } else {
                Vec::new()
            };
            let frame = parser.at_any(&["ROWS", "RANGE"]).then(|| parser.frame()).transpose()?;
            Ok(Window::Spec(Box::new(WindowSpec { partition_by, order_by, frame })))
        })
    }

    fn frame(&mut self) -> Result<Frame> {
        let by_rows = self.advance().text.eq_ignore_ascii_case("ROWS");
        if !self.eat("BETWEEN") {
            return Ok(Frame { by_rows, start: self.frame_bound()?, end: FrameBound::CurrentRow });
        }
        let start = self.frame_bound()?;
        self.expect("AND")?;
        Ok(Frame { by_rows, start, end: self.frame_bound()? })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        let distance = if self.eat("UNBOUNDED") { None } else { Some(self.expr()?) };
        if self.eat("PRECEDING") {
            Ok(FrameBound::Preceding(distance))
        } else if self.eat("FOLLOWING") {
            Ok(FrameBound::Following(distance))
        } else {
            Err(self.expected_one_of(&["PRECEDING", "FOLLOWING"]))
        }
    }

    pub(super) fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expr()?;
        let ascending = self.eat("ASC") || !self.eat("DESC");
        let nulls_first = self.eat("NULLS FIRST") || (!self.eat("NULLS LAST") && ascending);
        Ok(SortKey { expr, ascending, nulls_first })
    }
}
