//! Calls of functions.

use std::sync::Arc;

use datafusion::arrow::datatypes as arrow;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::LambdaVariable;

use super::scope::{AliasRule, Labelled, Scope};
use super::{Binder, group, is_aggregate, is_window};
use crate::ast::{self, ExprKind};
use crate::context::Context;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::{
    self, AggregateCall, BoundLambda, Call, Function, Generated, Kind, LambdaArguments, LambdaCall, MANY,
};
use crate::names::{dotted, nearest, quoted};
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{ops, plan};

const TAKE_IGNORE_NULLS: [&str; 11] = [
    "collect_list",
    "array_agg",
    "collect_set",
    "first",
    "first_value",
    "last",
    "last_value",
    "any_value",
    "lag",
    "lead",
    "nth_value",
];
/// Functions whose value depends on when they are called. `unix_timestamp` is one only without arguments.
const READ_THE_CLOCK: [&str; 8] = [
    "current_date",
    "curdate",
    "current_timestamp",
    "now",
    "localtimestamp",
    "current_time",
    "current_timezone",
    "unix_timestamp",
];

impl Binder<'_> {
    pub(super) fn call(&mut self, call: &ast::Call, scope: &Scope<'_>, context: &Context) -> Result<Typed> {
        if let Some(value) = self.query_function(call, scope)? {
            return Ok(value);
        }
        let function = find(&call.name)?;
        check_modifiers(call, function.kind)?;
        self.read_session |= call.args.is_empty() && READ_THE_CLOCK.contains(&call.name.as_str());
        match function.kind {
            Kind::Scalar(bind) => {
                let arguments = self.arguments(call, function, scope, context)?;
                let aggregate = arguments
                    .args
                    .iter()
                    .find(|arg| call.name == "typeof" && plan::contains(&arg.expr, is_aggregate))
                    .cloned();
                let value = bind(arguments)?;
                // `typeof` needs no value, but its aggregate still makes the query one that groups.
                match aggregate {
                    Some(aggregate) => {
                        ops::case_when(context, vec![(ops::is_null(aggregate), value.clone())], Some(value))
                    }
                    None => Ok(value),
                }
            }
            Kind::Aggregate(bind) | Kind::Window(bind) => {
                bind(self.aggregate_call(call, function, scope, context)?)
            }
            Kind::HigherOrder(bind) => {
                check_arity(&call.name, function, call.args.len())?;
                bind(LambdaCall {
                    name: &call.name,
                    context,
                    args: &mut Lambdas { binder: self, args: &call.args, scope },
                })
            }
            Kind::Generator(_) => {
                let message =
                    format!("{} gives rows, so it can't be part of an expression or a condition.", call.name);
                Err(Error::new(ErrorClass::UNSUPPORTED_GENERATOR_NESTED_IN_EXPRESSIONS, message)
                    .with_hint("Put it alone in the select list, or in a LATERAL VIEW."))
            }
        }
    }

    /// The functions that need to know about the query around them.
    fn query_function(&mut self, call: &ast::Call, scope: &Scope<'_>) -> Result<Option<Typed>> {
        Ok(Some(match (call.name.as_str(), call.args.len()) {
            ("grouping", 1) | ("grouping_id", _) => {
                group::grouping(call.name == "grouping", self.exprs(&call.args, scope)?)
            }
            (name @ ("current_catalog" | "current_database" | "current_schema"), 0) => {
                self.read_session = true;
                let parts = self.resolver.current_namespace().into_iter();
                Typed::string(if name == "current_catalog" {
                    parts.take(1).collect()
                } else {
                    dotted(parts.skip(1))
                })
            }
            _ => return Ok(None),
        }))
    }

    /// Binds the call if it is one of a generator.
    pub(super) fn generator(&mut self, call: &ast::Call, scope: &Scope<'_>) -> Result<Option<Generated>> {
        let Some(function @ Function { kind: Kind::Generator(bind), .. }) = functions::find(&call.name)
        else {
            return Ok(None);
        };
        check_modifiers(call, function.kind)?;
        bind(self.arguments(call, function, scope, self.context)?).map(Some)
    }

    fn arguments<'c>(
        &mut self,
        call: &'c ast::Call,
        function: &Function,
        scope: &Scope<'_>,
        context: &'c Context,
    ) -> Result<Call<'c>> {
        let mut bound: Vec<Labelled> = Vec::new();
        for arg in &call.args {
            match &arg.kind {
                ExprKind::Star(star) if call.name == "count" && call.args.len() == 1 && !call.distinct => {
                    if !star.qualifier.is_empty() || !star.except.is_empty() {
                        let error = Error::new(
                            ErrorClass::STAR_WITH_TABLE_IN_COUNT,
                            "count takes a plain star only.",
                        );
                        return Err(error.with_hint("Write count(*), or name the columns.").at(arg.place));
                    }
                    bound.push(Typed::int(1).into());
                }
                ExprKind::Star(star) => {
                    bound.extend(self.star(star, arg.place, scope).map_err(|error| error.at(arg.place))?)
                }
                ExprKind::Field(_, field) => {
                    bound.push(Labelled { name: Some(field.text.clone()), ..self.labelled(arg, scope)? })
                }
                ExprKind::Subscript(_, index) => {
                    let name = if let ExprKind::String(key) = &index.kind { Some(key.clone()) } else { None };
                    bound.push(Labelled { name, ..self.labelled(arg, scope)? });
                }
                _ => bound.push(self.labelled(arg, scope)?),
            }
        }
        if call.name == "struct" && bound.len() == call.args.len() {
            call.args
                .iter()
                .zip(&bound)
                .filter(|(arg, _)| !matches!(arg.kind, ExprKind::Star(_)))
                .for_each(|(arg, field)| self.names_implicitly(arg, field));
        }
        check_arity(&call.name, function, bound.len())?;
        let (args, arg_names) = bound.into_iter().map(|arg| (arg.value, arg.name)).unzip();
        Ok(Call { name: &call.name, args, arg_names, context })
    }

    fn aggregate_call<'c>(
        &mut self,
        call: &'c ast::Call,
        function: &Function,
        scope: &Scope<'_>,
        context: &'c Context,
    ) -> Result<AggregateCall<'c>> {
        let over = call.over.as_ref().map(|window| self.over(window, call, function, scope)).transpose()?;
        // An aggregate works on the input's rows, so there a column wins over an alias of the same name.
        let scope = &Scope {
            alias_rule: if over.is_some() { scope.alias_rule } else { AliasRule::Columns },
            ..*scope
        };
        let mut plain = self.arguments(call, function, scope, context)?;
        let condition = |filter| self.condition(filter, scope, "FILTER", ErrorClass::FILTER_NOT_BOOLEAN);
        let filter = call.filter.as_ref().map(condition).transpose()?;
        // DataFusion computes the arguments on the rows that the filter removes too, where they may fail.
        let is_computed = |arg: &&mut Typed| arg.expr.any_column_refs() && arg.expr.try_as_col().is_none();
        for (arg, filter) in plain
            .args
            .iter_mut()
            .filter(is_computed)
            .zip(filter.iter().filter(|filter| !filter.is_volatile()).cycle())
        {
            arg.expr = datafusion::logical_expr::when(filter.clone(), std::mem::take(&mut arg.expr)).end()?;
            arg.nullable = true;
        }
        let within_group: Vec<_> =
            call.within_group.iter().map(|key| self.sort_key(key, scope)).collect::<Result<_>>()?;
        let inputs = || {
            plain
                .args
                .iter()
                .chain(within_group.iter().map(|(key, _)| key))
                .map(|arg| &arg.expr)
                .chain(&filter)
        };
        if over.is_none() {
            if inputs().any(|input| plan::contains(input, |part| is_aggregate(part) || is_window(part))) {
                let message =
                    format!("{} can't take an aggregate or a window function as its argument.", call.name);
                return Err(Error::new(ErrorClass::NESTED_AGGREGATE_FUNCTION, message)
                    .with_hint("Compute the inner one in a subquery."));
            }
            if inputs().any(Expr::contains_outer) && !inputs().any(Expr::any_column_refs) {
                let error =
                    Error::unsupported("an aggregate of only the outer query's columns inside a subquery");
                return Err(error.with_hint("Compute the aggregate in a subquery in FROM."));
            }
        }
        Ok(AggregateCall {
            call: plain,
            distinct: call.distinct,
            filter,
            ignore_nulls: call.ignore_nulls,
            within_group,
            over,
        })
    }
}

fn find(name: &str) -> Result<&'static Function> {
    functions::find(name).ok_or_else(|| {
        let hint = match nearest(name, functions::function_names()) {
            Some(known) => format!("Did you mean {}? SHOW FUNCTIONS lists them all.", quoted(known)),
            None => "SHOW FUNCTIONS lists the functions that it has.".to_owned(),
        };
        Error::new(ErrorClass::UNRESOLVED_ROUTINE, format!("nunatak has no function {}.", quoted(name)))
            .with_hint(hint)
    })
}

fn check_arity(name: &str, function: &Function, count: usize) -> Result<()> {
    if function.arity.contains(&count) {
        return Ok(());
    }
    let wanted = match (*function.arity.start(), *function.arity.end()) {
        (least, MANY) => format!("at least {least}"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} to {most}"),
    };
    Err(Error::new(
        ErrorClass::WRONG_NUM_ARGS,
        format!("The number of arguments to {name} must be {wanted}, not {count}."),
    )
    .with_hint(format!("Call it as {name}({}).", function.parameters)))
}

fn check_modifiers(call: &ast::Call, kind: Kind) -> Result<()> {
    let name = &call.name;
    let is_aggregate = matches!(kind, Kind::Aggregate(_));
    match (kind, &call.over) {
        (Kind::Window(_), None) => {
            let error = Error::new(
                ErrorClass::WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE,
                format!("{name} needs a window."),
            );
            return Err(error.with_hint("Add OVER (ORDER BY …)."));
        }
        (Kind::Scalar(_) | Kind::Generator(_) | Kind::HigherOrder(_), Some(_)) => {
            let message =
                format!("{name} is neither an aggregate nor a window function, so it takes no OVER clause.");
            return Err(Error::new(ErrorClass::UNSUPPORTED_EXPR_FOR_WINDOW, message));
        }
        (Kind::Aggregate(_), Some(_)) if call.distinct => {
            let error = Error::new(
                ErrorClass::DISTINCT_WINDOW_FUNCTION_UNSUPPORTED,
                "A window function takes no DISTINCT.",
            );
            return Err(error.with_hint("Use collect_set(…) OVER (…)."));
        }
        _ => {}
    }
    let takes_order =
        ["percentile_cont", "percentile_disc", "mode", "listagg", "string_agg"].contains(&name.as_str());
    let misplaced = [
        ("DISTINCT", call.distinct && !is_aggregate),
        ("FILTER", call.filter.is_some() && !is_aggregate),
        ("WITHIN GROUP", !call.within_group.is_empty() && !takes_order),
        (
            "IGNORE NULLS or RESPECT NULLS",
            call.ignore_nulls.is_some() && !TAKE_IGNORE_NULLS.contains(&name.as_str()),
        ),
    ];
    match misplaced.into_iter().find(|(_, present)| *present) {
        Some((syntax, _)) => {
            Err(Error::new(ErrorClass::INVALID_SQL_SYNTAX, format!("{name} does not take {syntax}.")))
        }
        None => Ok(()),
    }
}

struct Lambdas<'a, 'b> {
    binder: &'a mut Binder<'b>,
    args: &'a [ast::Expr],
    scope: &'a Scope<'a>,
}

impl<'a> Lambdas<'a, '_> {
    fn argument(&self, index: usize) -> Result<&'a ast::Expr> {
        self.args
            .get(index)
            .ok_or_else(|| Error::internal("a function read an argument that it was not given"))
    }
}

impl LambdaArguments for Lambdas<'_, '_> {
    fn count(&self) -> usize {
        self.args.len()
    }

    fn value(&mut self, index: usize) -> Result<Typed> {
        self.binder.expr(self.argument(index)?, self.scope)
    }

    fn lambda(&mut self, index: usize, offered: &[(SqlType, bool)], required: usize) -> Result<BoundLambda> {
        let argument = self.argument(index)?;
        // Spark takes a plain expression as a lambda that ignores its parameters.
        let (names, body): (Vec<Option<&str>>, _) = match &argument.kind {
            ExprKind::Lambda(names, body) => {
                (names.iter().map(|name| Some(name.text.as_str())).collect(), &**body)
            }
            _ => (vec![None; required], argument),
        };
        if !(required..=offered.len()).contains(&names.len()) {
            let message =
                format!("The lambda takes {} parameters, and the function passes {required}.", names.len());
            return Err(Error::new(ErrorClass::INVALID_LAMBDA_FUNCTION_CALL_NUM_ARGS_MISMATCH, message)
                .at(argument.place));
        }
        let mut in_reach = self.scope.parameters.to_vec();
        let mut parameters = Vec::new();
        for (name, (ty, nullable)) in names.into_iter().zip(offered) {
            // Named by position, so that a lambda in GROUP BY equals its twin in the select list.
            let id = format!("parameter{}", in_reach.len());
            let variable =
                LambdaVariable::new(id.clone(), Some(Arc::new(arrow::Field::new(&id, ty.to_arrow(), true))));
            let value = Typed::new(Expr::LambdaVariable(variable), ty.clone(), *nullable);
            in_reach.push(Labelled { name: name.map(str::to_owned), ..value.into() });
            parameters.push(Field::new(id, ty.clone(), *nullable));
        }
        let body = self.binder.expr(body, &Scope { parameters: &in_reach, ..*self.scope })?;
        Ok(BoundLambda { parameters, body })
    }
}
