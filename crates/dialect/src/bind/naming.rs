//! The names that Spark gives to columns without an alias.

use datafusion::common::ScalarValue;

use super::Binder;
use super::scope::Scope;
use crate::ast::{Call, Expr, ExprKind, FrameBound, SortKey, UnaryOp, WindowSpec};
use crate::functions::{self, Kind};
use crate::limits::with_stack;
use crate::ops::BinaryOp;
use crate::typed::Typed;
use crate::types::SqlType;
use crate::{cast, literal};

/// Optional arguments that Spark spells out: the function, how many arguments were written, and the rest.
const IMPLIED_ARGUMENTS: [(&str, usize, &str); 21] = [
    ("substring", 2, "2147483647"),
    ("substr", 2, "2147483647"),
    ("split", 2, "-1"),
    ("round", 1, "0"),
    ("bround", 1, "0"),
    ("regexp_replace", 3, "1"),
    ("regexp_extract", 2, "1"),
    ("regexp_extract_all", 2, "1"),
    ("lpad", 2, " "),
    ("rpad", 2, " "),
    ("replace", 2, ""),
    ("locate", 2, "1"),
    ("position", 2, "1"),
    ("sort_array", 1, "true"),
    ("months_between", 2, "true"),
    ("unix_timestamp", 1, "yyyy-MM-dd HH:mm:ss"),
    ("from_unixtime", 1, "yyyy-MM-dd HH:mm:ss"),
    ("lag", 1, "1, NULL"),
    ("lag", 2, "NULL"),
    ("lead", 1, "1, NULL"),
    ("lead", 2, "NULL"),
];
const PRINTED_IN_CAPITALS: [&str; 22] = [
    "rlike",
    "rank",
    "dense_rank",
    "percent_rank",
    "ceil",
    "floor",
    "sqrt",
    "cbrt",
    "exp",
    "pow",
    "power",
    "log10",
    "log2",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "degrees",
    "radians",
];
const CAST_FUNCTIONS: [&str; 12] = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "date",
    "timestamp",
    "binary",
    "string",
];

impl Binder<'_> {
    /// The name, and whether it counts as made up: a stored view refuses those.
    pub(super) fn column_name(&self, expr: &Expr, scope: &Scope<'_>) -> (String, bool) {
        let cast_operand = match &expr.kind {
            ExprKind::Cast { value, .. } => Some(&**value),
            ExprKind::Call(call) if CAST_FUNCTIONS.contains(&call.name.as_str()) => call.args.first(),
            _ => None,
        };
        match cast_operand.and_then(Expr::as_name) {
            Some(column) if column.parts.len() == 1 + self.qualifier_length(column) => {
                (column.last().to_owned(), false)
            }
            _ => (Printer { binder: self, scope }.expr(expr), !only_extracts(expr)),
        }
    }

    fn qualifier_length(&self, name: &crate::ast::Path) -> usize {
        self.qualifier_lengths.get(&name.place).copied().unwrap_or(0).min(name.parts.len() - 1)
    }
}

fn only_extracts(expr: &Expr) -> bool {
    use ExprKind::{Boolean, Bytes, Field, Interval, Name, Null, Number, String, Subscript, TypedLiteral};
    match &expr.kind {
        Null | Boolean(_) | Number(_) | String(_) | Bytes(_) | TypedLiteral(..) | Interval(_) | Name(_) => {
            true
        }
        Field(..) | Subscript(..) => expr.kind.children().into_iter().all(only_extracts),
        _ => false,
    }
}

struct Printer<'a, 'b> {
    binder: &'a Binder<'b>,
    scope: &'a Scope<'a>,
}

impl Printer<'_, '_> {
    fn expr(&self, expr: &Expr) -> String {
        with_stack(|| match &expr.kind {
            ExprKind::Null => "NULL".into(),
            ExprKind::Parameter(_) => "?".into(),
            ExprKind::Boolean(value) => value.to_string(),
            ExprKind::Number(text) => self.value(literal::number(text).ok()),
            ExprKind::String(text) => text.clone(),
            ExprKind::Bytes(bytes) => format!("X'{}'", hex::encode_upper(bytes)),
            ExprKind::TypedLiteral(ty, text) => {
                format!("{} '{}'", ty.sql(), self.value(literal::typed(self.binder.context, ty, text).ok()))
            }
            ExprKind::Interval(text) => self.value(literal::interval(text).ok()),
            ExprKind::Name(_) if expr.is_word("current_date") || expr.is_word("current_timestamp") => {
                format!("{}()", expr.as_name().map_or("", |path| path.last()).to_lowercase())
            }
            ExprKind::Name(path) => path.parts[self.binder.qualifier_length(path)..].join("."),
            ExprKind::Star(star) => {
                let columns = self
                    .scope
                    .columns
                    .iter()
                    .filter(|column| self.binder.has_qualifier(column, &star.qualifier));
                columns.map(|column| column.field.name.as_str()).collect::<Vec<_>>().join(", ")
            }
            ExprKind::Field(base, name) => format!("{}.{}", self.expr(base), name.text),
            ExprKind::Subscript(base, index) => match &index.kind {
                ExprKind::String(name) if self.is_struct(base) => format!("{}.{name}", self.expr(base)),
                _ => format!("{}[{}]", self.expr(base), self.expr(index)),
            },
            ExprKind::Unary(op, operand) => unary(*op, &self.expr(operand)),
            ExprKind::Binary(op, left, right) => binary(*op, &self.expr(left), &self.expr(right)),
            ExprKind::Chain(op, operands) => self.chain(*op, operands),
            ExprKind::Cast { value, to, is_try } => {
                format!("{}CAST({} AS {})", if *is_try { "TRY_" } else { "" }, self.expr(value), to.sql())
            }
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref())
            }
            ExprKind::Between { value, low, high } => {
                format!("between({}, {}, {})", self.expr(value), self.expr(low), self.expr(high))
            }
            ExprKind::InList(value, items) => format!("({} IN ({}))", self.expr(value), self.list(items)),
            ExprKind::InSubquery(value, query) => {
                format!("({} IN (listquery({})))", self.expr(value), self.outer_names(query))
            }
            ExprKind::Exists(query) => format!("exists({})", self.outer_names(query)),
            ExprKind::Subquery(query) => format!("scalarsubquery({})", self.outer_names(query)),
            ExprKind::Row(items) => format!("struct({})", self.list(items)),
            ExprKind::Aliased(value, alias) => format!("{} AS {}", self.expr(value), alias.text),
            ExprKind::Lambda(names, body) => format!(
                "lambdafunction({}{})",
                self.expr(body),
                ", namedlambdavariable()".repeat(names.len())
            ),
            ExprKind::Call(call) => self.call(call),
        })
    }

    fn list(&self, items: &[Expr]) -> String {
        items.iter().map(|item| self.expr(item)).collect::<Vec<_>>().join(", ")
    }

    fn value(&self, literal: Option<Typed>) -> String {
        let text = literal.and_then(|literal| {
            cast::convert(self.binder.context, literal, &SqlType::String).constant().ok()?
        });
        if let Some(ScalarValue::Utf8View(Some(text))) = text { text } else { String::new() }
    }

    fn is_struct(&self, expr: &Expr) -> bool {
        self.binder.struct_subscripts.contains(&expr.place)
    }

    fn outer_names(&self, query: &crate::ast::Query) -> String {
        self.binder.correlations.get(&query.place).map_or_else(String::new, |names| names.join(", "))
    }

    fn chain(&self, op: BinaryOp, operands: &[Expr]) -> String {
        match operands {
            [only] => self.expr(only),
            _ => {
                let (left, right) = operands.split_at(operands.len().div_ceil(2));
                binary(op, &self.chain(op, left), &self.chain(op, right))
            }
        }
    }

    fn case(&self, operand: Option<&Expr>, branches: &[(Expr, Expr)], otherwise: Option<&Expr>) -> String {
        let mut text = "CASE".to_owned();
        for (when, then) in branches {
            let condition = operand.map_or_else(
                || self.expr(when),
                |operand| binary(BinaryOp::Eq, &self.expr(operand), &self.expr(when)),
            );
            text += &format!(" WHEN {condition} THEN {}", self.expr(then));
        }
        text + &otherwise.map(|value| format!(" ELSE {}", self.expr(value))).unwrap_or_default() + " END"
    }

    fn call(&self, call: &Call) -> String {
        let mut args = match (call.name.as_str(), &call.args[..]) {
            ("count", [Expr { kind: ExprKind::Star(_), .. }]) => "1".to_owned(),
            ("like", [value, pattern]) => return format!("{} LIKE {}", self.expr(value), self.expr(pattern)),
            ("extract", [field, source]) => format!("{} FROM {}", self.expr(field), self.expr(source)),
            ("if", args) => return format!("(IF({}))", self.list(args)),
            (_, args) => self.list(args),
        };
        let implied = IMPLIED_ARGUMENTS
            .iter()
            .find(|(name, written, _)| *name == call.name && *written == call.args.len());
        args.extend(implied.map(|(.., rest)| format!(", {rest}")));
        let name = if PRINTED_IN_CAPITALS.contains(&call.name.as_str()) {
            call.name.to_uppercase()
        } else {
            call.name.clone()
        };
        let mut text = format!("{name}({}{args})", if call.distinct { "DISTINCT " } else { "" });
        text.extend(call.filter.iter().map(|filter| format!(" FILTER (WHERE {})", self.expr(filter))));
        let spec =
            call.over.as_ref().and_then(|window| self.binder.window_spec(window, self.scope.windows).ok());
        text.extend(spec.map(|spec| format!(" OVER ({})", self.window(call, spec))));
        text
    }

    fn window(&self, call: &Call, spec: &WindowSpec) -> String {
        let mut text = String::new();
        if !spec.partition_by.is_empty() {
            text += &format!("PARTITION BY {} ", self.list(&spec.partition_by));
        }
        if !spec.order_by.is_empty() {
            text += &format!(
                "ORDER BY {} ",
                spec.order_by.iter().map(|key| self.sort_key(key)).collect::<Vec<_>>().join(", ")
            );
        }
        let is_aggregate =
            functions::find(&call.name).is_some_and(|function| matches!(function.kind, Kind::Aggregate(_)));
        let offset = call.args.get(1).map_or_else(|| "1".to_owned(), |offset| self.expr(offset));
        text + &match (&spec.frame, call.name.as_str()) {
            (Some(frame), _) => {
                let unit = if frame.by_rows { "ROWS" } else { "RANGE" };
                format!(
                    "{unit} BETWEEN {} AND {}",
                    self.frame_bound(&frame.start),
                    self.frame_bound(&frame.end)
                )
            }
            (None, "lag") => format!("ROWS BETWEEN -{offset} FOLLOWING AND -{offset} FOLLOWING"),
            (None, "lead") => format!("ROWS BETWEEN {offset} FOLLOWING AND {offset} FOLLOWING"),
            (None, _) if spec.order_by.is_empty() => {
                "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING".into()
            }
            (None, name) if is_aggregate || matches!(name, "cume_dist" | "nth_value") => {
                "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".into()
            }
            (None, _) => "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW".into(),
        }
    }

    fn sort_key(&self, key: &SortKey) -> String {
        let (direction, nulls) =
            (if key.ascending { "ASC" } else { "DESC" }, if key.nulls_first { "FIRST" } else { "LAST" });
        format!("{} {direction} NULLS {nulls}", self.expr(&key.expr))
    }

    fn frame_bound(&self, bound: &FrameBound) -> String {
        let distance = |expr: &Option<Expr>| {
            expr.as_ref().map_or_else(|| "UNBOUNDED".to_owned(), |expr| self.expr(expr))
        };
        match bound {
            FrameBound::Preceding(expr) => format!("{} PRECEDING", distance(expr)),
            FrameBound::CurrentRow => "CURRENT ROW".into(),
            FrameBound::Following(expr) => format!("{} FOLLOWING", distance(expr)),
        }
    }
}

fn unary(op: UnaryOp, operand: &str) -> String {
    match op {
        UnaryOp::Plus => format!("(+ {operand})"),
        UnaryOp::Minus => format!("(- {operand})"),
        UnaryOp::BitNot => format!("~{operand}"),
        UnaryOp::Not => format!("(NOT {operand})"),
        UnaryOp::IsNull => format!("({operand} IS NULL)"),
        UnaryOp::IsNotNull => format!("({operand} IS NOT NULL)"),
    }
}

fn binary(op: BinaryOp, left: &str, right: &str) -> String {
    let symbol = match op {
        BinaryOp::NotEq => return unary(UnaryOp::Not, &binary(BinaryOp::Eq, left, right)),
        BinaryOp::Add => "+",
        BinaryOp::Subtract => "-",
        BinaryOp::Multiply => "*",
        BinaryOp::Divide => "/",
        BinaryOp::IntegerDivide => "div",
        BinaryOp::Remainder => "%",
        BinaryOp::Eq => "=",
        BinaryOp::Lt => "<",
        BinaryOp::LtEq => "<=",
        BinaryOp::Gt => ">",
        BinaryOp::GtEq => ">=",
        BinaryOp::NullSafeEq => "<=>",
        BinaryOp::And => "AND",
        BinaryOp::Or => "OR",
        BinaryOp::BitAnd => "&",
        BinaryOp::BitOr => "|",
        BinaryOp::BitXor => "^",
        BinaryOp::ShiftLeft => "<<",
        BinaryOp::ShiftRight => ">>",
    };
    format!("({left} {symbol} {right})")
}
