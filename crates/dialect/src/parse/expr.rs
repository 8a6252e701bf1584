//! Expressions, with Spark's precedence.

use super::Parser;
use super::lexer::Kind;
use super::parameters::MARKER;
use crate::ast::{Call, Expr, ExprKind, Star, UnaryOp};
use crate::error::{Error, Place, Result};
use crate::limits::{self, MAX_NESTING};
use crate::ops::BinaryOp;
use crate::types::SqlType;

/// Each operator with how tightly it binds. `||` has no operator of its own: it calls `concat`.
const OPERATORS: [(&str, u8, Option<BinaryOp>); 21] = [
    ("*", 7, Some(BinaryOp::Multiply)),
    ("/", 7, Some(BinaryOp::Divide)),
    ("%", 7, Some(BinaryOp::Remainder)),
    ("DIV", 7, Some(BinaryOp::IntegerDivide)),
    ("+", 6, Some(BinaryOp::Add)),
    ("-", 6, Some(BinaryOp::Subtract)),
    ("||", 6, None),
    ("<<", 5, Some(BinaryOp::ShiftLeft)),
    ("> >", 5, Some(BinaryOp::ShiftRight)),
    ("&", 4, Some(BinaryOp::BitAnd)),
    ("^", 3, Some(BinaryOp::BitXor)),
    ("|", 2, Some(BinaryOp::BitOr)),
    ("=", 1, Some(BinaryOp::Eq)),
    ("==", 1, Some(BinaryOp::Eq)),
    ("<=>", 1, Some(BinaryOp::NullSafeEq)),
    ("<>", 1, Some(BinaryOp::NotEq)),
    ("!=", 1, Some(BinaryOp::NotEq)),
    ("<=", 1, Some(BinaryOp::LtEq)),
    ("<", 1, Some(BinaryOp::Lt)),
    ("> =", 1, Some(BinaryOp::GtEq)),
    (">", 1, Some(BinaryOp::Gt)),
];

const INTERVAL_UNITS: [&str; 9] =
    ["YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"];

/// Words that start a clause, and so can't start an expression without quotes.
const CLAUSE_STARTS: [&str; 9] =
    ["SELECT", "FROM", "WHERE", "GROUP BY", "ORDER BY", "HAVING", "UNION", "WHEN", "THEN"];

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.chain(BinaryOp::Or))
    }

    pub(super) fn node(&self, start: Place, kind: ExprKind) -> Result<Expr> {
        let depth = 1 + kind.children().iter().map(|child| child.depth).max().unwrap_or(0);
        if depth > MAX_NESTING {
            return Err(limits::too_deep().at(self.previous().place));
        }
        Ok(Expr { kind, place: self.since(start), last: self.previous().place, depth })
    }

    pub(super) fn call_node(&self, start: Place, name: &str, args: Vec<Expr>) -> Result<Expr> {
        self.node(start, ExprKind::Call(Box::new(Call { name: name.to_owned(), args, ..Call::default() })))
    }

    fn unary_node(&self, start: Place, op: UnaryOp, operand: Expr) -> Result<Expr> {
        self.node(start, ExprKind::Unary(op, Box::new(operand)))
    }

    fn negated_if(&self, negated: bool, expr: Expr) -> Result<Expr> {
        if negated { self.unary_node(expr.place, UnaryOp::Not, expr) } else { Ok(expr) }
    }

    fn chain(&mut self, op: BinaryOp) -> Result<Expr> {
        let is_or = op == BinaryOp::Or;
        let operand = |parser: &mut Self| if is_or { parser.chain(BinaryOp::And) } else { parser.negation() };
        let first = operand(self)?;
        let keyword = if is_or { "OR" } else { "AND" };
        if !self.at(keyword) {
            return Ok(first);
        }
        let start = first.place;
        let mut operands = vec![first];
        while self.eat(keyword) {
            operands.push(operand(self)?);
        }
        self.node(start, ExprKind::Chain(op, operands))
    }

    fn negation(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        if self.eat_any(&["NOT", "!"]) {
            let operand = self.nested(Self::negation)?;
            return self.unary_node(start, UnaryOp::Not, operand);
        }
        let value = self.value()?;
        self.predicate(value)
    }

    fn predicate(&mut self, value: Expr) -> Result<Expr> {
        if self.eat("IS") {
            return self.is_predicate(value);
        }
        let negated = self.at("NOT");
        let keywords = ["BETWEEN", "IN (", "LIKE", "ILIKE", "RLIKE", "REGEXP"];
        let Some(keyword) = keywords.into_iter().find(|keyword| self.at_ahead(negated.into(), keyword))
        else {
            return Ok(value);
        };
        self.next += usize::from(negated) + 1;
        let start = value.place;
        let predicate = match keyword {
            "BETWEEN" => {
                let low = Box::new(self.value()?);
                self.expect("AND")?;
                let high = Box::new(self.value()?);
                self.node(start, ExprKind::Between { value: Box::new(value), low, high })?
            }
            "IN (" => {
                let kind = if self.at_query_in_parens() {
                    ExprKind::InSubquery(Box::new(value), Box::new(self.in_parens(Self::query)?))
                } else {
                    ExprKind::InList(Box::new(value), self.in_parens(|parser| parser.list(Self::expr))?)
                };
                self.node(start, kind)?
            }
            "LIKE" | "ILIKE" => return self.like(&keyword.to_lowercase(), value, negated),
            _ => {
                let pattern = self.value()?;
                self.call_node(start, "rlike", vec![value, pattern])?
            }
        };
        self.negated_if(negated, predicate)
    }

    fn like(&mut self, function: &str, value: Expr, negated: bool) -> Result<Expr> {
        let start = value.place;
        if self.at_any(&["ANY (", "SOME (", "ALL ("]) {
            let op =
                if self.advance().text.eq_ignore_ascii_case("ALL") { BinaryOp::And } else { BinaryOp::Or };
            let patterns = self.in_parens(|parser| parser.list(Self::expr))?;
            if patterns.len() > 1 && value.depth > 8 {
                // Each pattern copies the value, so nesting these would grow exponentially.
                return Err(Error::unsupported("LIKE ANY or LIKE ALL on so deep an expression").at(start));
            }
            let test = |pattern| {
                self.negated_if(negated, self.call_node(start, function, vec![value.clone(), pattern])?)
            };
            return self
                .node(start, ExprKind::Chain(op, patterns.into_iter().map(test).collect::<Result<_>>()?));
        }
        let mut args = vec![value, self.value()?];
        args.extend(self.after("ESCAPE", Self::primary)?);
        self.negated_if(negated, self.call_node(start, function, args)?)
    }

    fn is_predicate(&mut self, value: Expr) -> Result<Expr> {
        let start = value.place;
        let negated = self.eat("NOT");
        if self.eat_any(&["NULL", "UNKNOWN"]) {
            return self.unary_node(start, if negated { UnaryOp::IsNotNull } else { UnaryOp::IsNull }, value);
        }
        let (other, negated) = if self.eat("DISTINCT FROM") {
            (self.value()?, !negated)
        } else if self.at_any(&["TRUE", "FALSE"]) {
            (self.primary()?, negated)
        } else {
            return Err(self.expected_one_of(&["NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM"]));
        };
        let same =
            self.node(start, ExprKind::Binary(BinaryOp::NullSafeEq, Box::new(value), Box::new(other)))?;
        self.negated_if(negated, same)
    }

    /// An expression with no `AND`, `OR`, `NOT` or predicate outside parentheses.
    pub(super) fn value(&mut self) -> Result<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, looser: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some(&(symbol, tightness, op)) = OPERATORS.iter().find(|(symbol, ..)| self.at(symbol))
            && tightness > looser
        {
            self.eat(symbol);
            let unsigned_shift = op == Some(BinaryOp::ShiftRight) && self.eat(">");
            let right = self.binary(tightness)?;
            let start = left.place;
            left = match op {
                _ if unsigned_shift => self.call_node(start, "shiftrightunsigned", vec![left, right])?,
                Some(op) => self.node(start, ExprKind::Binary(op, Box::new(left), Box::new(right)))?,
                None => self.call_node(start, "concat", vec![left, right])?,
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        let op = match self.peek().text {
            "-" if self.ahead(1).kind != Kind::Number => UnaryOp::Minus,
            "+" => UnaryOp::Plus,
            "~" => UnaryOp::BitNot,
            _ => return self.postfix(),
        };
        self.advance();
        let operand = self.nested(Self::unary)?;
        self.unary_node(start, op, operand)
    }

    fn postfix(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        let mut expr = self.primary()?;
        loop {
            self.refuse(&["COLLATE"])?;
            let kind = if self.eat("[") {
                let index = self.expr()?;
                self.expect("]")?;
                ExprKind::Subscript(Box::new(expr), Box::new(index))
            } else if self.eat(".") {
                let field = self.ident()?;
                match expr.kind {
                    ExprKind::Name(mut path) => {
                        path.parts.push(field.text);
                        ExprKind::Name(path)
                    }
                    _ => ExprKind::Field(Box::new(expr), field),
                }
            } else if self.eat("::") {
                ExprKind::Cast { value: Box::new(expr), to: self.data_type()?, is_try: false }
            } else {
                return Ok(expr);
            };
            expr = self.node(start, kind)?;
        }
    }

    pub(super) fn primary(&mut self) -> Result<Expr> {
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (Kind::Number, _) => ExprKind::Number(self.advance().text.to_owned()),
            (Kind::String, _) => ExprKind::String(self.string()?),
            (Kind::Hex, _) => ExprKind::Bytes(self.advance().bytes()?),
            (_, "-") if self.ahead(1).kind == Kind::Number => {
                self.advance();
                ExprKind::Number(format!("-{}", self.advance().text))
            }
            (_, MARKER) => self.parameter()?,
            (_, "*") => self.star(Vec::new())?,
            (_, "(") => return self.parenthesized(),
            (Kind::Word | Kind::Quoted, _) if !self.at_any(&CLAUSE_STARTS) => return self.word(),
            _ => return Err(self.expected("an expression")),
        };
        self.node(token.place, kind)
    }

    fn star(&mut self, qualifier: Vec<String>) -> Result<ExprKind> {
        self.expect("*")?;
        let has_except = self.at("EXCEPT (") && !self.at_ahead(2, "SELECT") && self.eat("EXCEPT");
        let except = if has_except { self.in_parens(|parser| parser.list(Self::path))? } else { Vec::new() };
        Ok(ExprKind::Star(Star { qualifier, except }))
    }

    fn parenthesized(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        if self.at_query_in_parens() {
            let query = self.in_parens(Self::query)?;
            return self.node(start, ExprKind::Subquery(Box::new(query)));
        }
        let mut items = self.in_parens(|parser| parser.list(Self::argument))?;
        if self.eat("->") {
            let name = |item: &Expr| match item.as_name() {
                Some(path) if path.parts.len() == 1 => {
                    Ok(crate::ast::Ident { text: path.last().into(), place: path.place })
                }
                _ => Err(self.expected("names as the parameters of a lambda")),
            };
            let parameters = items.iter().map(name).collect::<Result<_>>()?;
            let body = self.expr()?;
            return self.node(start, ExprKind::Lambda(parameters, Box::new(body)));
        }
        match items.pop() {
            Some(only) if items.is_empty() => Ok(Expr { last: self.previous().place, ..only }),
            last => self.node(start, ExprKind::Row(items.into_iter().chain(last).collect())),
        }
    }

    fn word(&mut self) -> Result<Expr> {
        let start = self.peek().place;
        let kind = if self.eat("NULL") {
            ExprKind::Null
        } else if self.at_any(&["TRUE", "FALSE"]) {
            ExprKind::Boolean(self.advance().text.eq_ignore_ascii_case("TRUE"))
        } else if self.eat("CASE") {
            self.case()?
        } else if let Some(literal) = self.typed_literal()? {
            literal
        } else if self.at_ahead(1, "->") {
            let parameter = self.ident()?;
            self.advance();
            ExprKind::Lambda(vec![parameter], Box::new(self.expr()?))
        } else if self.at_ahead(1, "(") {
            return self.call();
        } else {
            let path = self.path()?;
            if self.at("(") {
                return Err(
                    Error::unsupported(format!("functions in a namespace, such as {path}")).at(path.place)
                );
            }
            if self.eat(".") { self.star(path.parts)? } else { ExprKind::Name(path) }
        };
        self.node(start, kind)
    }

    fn case(&mut self) -> Result<ExprKind> {
        let operand = if self.at("WHEN") { None } else { Some(Box::new(self.expr()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("WHEN") {
            self.expect("WHEN")?;
            let condition = self.expr()?;
            self.expect("THEN")?;
            branches.push((condition, self.expr()?));
        }
        let otherwise = self.after("ELSE", Self::expr)?.map(Box::new);
        self.expect("END")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }

    fn typed_literal(&mut self) -> Result<Option<ExprKind>> {
        if self.at("INTERVAL") && (self.ahead(1).kind == Kind::String || self.at_interval_part(1)) {
            return Ok(Some(self.interval()));
        }
        if self.ahead(1).kind != Kind::String {
            return Ok(None);
        }
        let ty = match self.peek().text.to_ascii_uppercase().as_str() {
            "DATE" => SqlType::Date,
            "TIME" => SqlType::Time,
            "TIMESTAMP" | "TIMESTAMP_LTZ" => SqlType::Timestamp,
            "TIMESTAMP_NTZ" => SqlType::TimestampNtz,
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(ExprKind::TypedLiteral(ty, self.string()?)))
    }

    fn at_interval_unit(&self, distance: usize) -> bool {
        let word = self.ahead(distance).text;
        let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
        INTERVAL_UNITS.iter().any(|unit| singular.eq_ignore_ascii_case(unit))
    }

    /// Whether `[sign] value unit` starts `distance` tokens ahead.
    fn at_interval_part(&self, distance: usize) -> bool {
        let value = distance + usize::from(matches!(self.ahead(distance).text, "+" | "-"));
        matches!(self.ahead(value).kind, Kind::Number | Kind::String) && self.at_interval_unit(value + 1)
    }

    fn interval(&mut self) -> ExprKind {
        self.advance();
        let first = self.next;
        while self.at_interval_part(0) {
            self.eat_any(&["+", "-"]);
            self.next += 2;
        }
        if self.next == first {
            self.advance();
        } else if self.at("TO") && self.at_interval_unit(1) {
            self.next += 2;
        }
        let words = self.tokens[first..self.next].iter().map(|token| match token.kind {
            Kind::String => format!("'{}'", token.string()),
            _ => token.text.to_owned(),
        });
        ExprKind::Interval(words.collect::<Vec<_>>().join(" "))
    }
}
