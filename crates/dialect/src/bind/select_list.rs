//! The select list: stars, aliases and generators.

use super::Binder;
use super::expr::refuse_variant;
use super::generate::Generator;
use super::mentions::{Implicit, Mention, Mentioned};
use super::scope::{AliasRule, Labelled, Scope, as_outer_reference, unresolved};
use crate::ast::{self, ExprKind, Path, SelectItem, Star};
use crate::error::{Error, ErrorClass, Place, Result};
use crate::functions::{self, Call, Kind};
use crate::names::{dotted, quoted, suggestion};
use crate::typed::Typed;
use crate::types::{Field, SqlType};
use crate::{access, assign};

#[derive(Default)]
pub(super) struct SelectList {
    /// Each has a name.
    pub items: Vec<Labelled>,
    /// For each item, where it was written and whether it has an alias.
    pub origins: Vec<(Place, bool)>,
    pub generators: Vec<Generator>,
}

impl Binder<'_> {
    pub(super) fn select_list<'i>(
        &mut self,
        items: impl Iterator<Item = &'i SelectItem>,
        targets: Option<&[Field]>,
        scope: &Scope<'_>,
    ) -> Result<SelectList> {
        let mut list = SelectList::default();
        let mut aliases = Vec::new();
        for item in items {
            let scope = &scope.with_aliases(&aliases, AliasRule::Columns);
            let target = targets.and_then(|targets| targets.get(list.items.len()));
            target.inspect(|target| super::parameters::suggest(&item.expr, &target.ty));
            let default = target.filter(|_| item.expr.is_word("DEFAULT"));
            let outputs = match default {
                Some(target) if self.find_column(&["default".into()], scope.columns)?.is_none() => {
                    assign::default_of(target)
                        .map(|value| vec![Labelled { name: Some(target.name.clone()), ..value.into() }])
                }
                _ => self.select_item(item, scope, &mut list.generators),
            };
            for output in outputs.map_err(|error| error.at(item.expr.place))? {
                aliases.extend((!item.aliases.is_empty()).then(|| output.clone()));
                list.origins.push((item.expr.place, !item.aliases.is_empty()));
                list.items.push(output);
            }
        }
        Ok(list)
    }

    fn select_item(
        &mut self,
        item: &SelectItem,
        scope: &Scope<'_>,
        generators: &mut Vec<Generator>,
    ) -> Result<Vec<Labelled>> {
        if let ExprKind::Call(call) = &item.expr.kind
            && let Some(generated) = self.generator(call, scope)?
        {
            let (generator, outputs) = self.generated(generated, &item.aliases)?;
            generators.push(generator);
            return Ok(outputs);
        }
        match (&item.expr.kind, &item.aliases[..]) {
            (ExprKind::Star(star), []) => self.star(star, item.expr.place, scope),
            (_, aliases @ ([] | [_])) => {
                // Only a star passes a stored name on: a rename keeps any other with an alias.
                let mut output =
                    Labelled { provenance: None, qualifier: None, ..self.labelled(&item.expr, scope)? };
                if let [alias] = aliases {
                    return Ok(vec![Labelled { name: Some(alias.text.clone()), unnamed: false, ..output }]);
                }
                if output.name.is_none() {
                    output = self.with_generated_name(output, &item.expr, scope);
                }
                self.names_implicitly(&item.expr, &output);
                Ok(vec![output])
            }
            _ => Err(Error::new(
                ErrorClass::UDTF_ALIAS_NUMBER_MISMATCH,
                "Only a generator can have several aliases.",
            )),
        }
    }

    pub(super) fn names_implicitly(&mut self, expr: &ast::Expr, output: &Labelled) {
        let name =
            output.name.clone().filter(|_| !output.unnamed && !matches!(expr.kind, ExprKind::Aliased(..)));
        self.implicit_names.extend(name.map(|name| Implicit { first: expr.place, last: expr.last, name }));
    }

    pub(super) fn star(&mut self, star: &Star, place: Place, scope: &Scope<'_>) -> Result<Vec<Labelled>> {
        let mut outputs = self.star_columns(&star.qualifier, place, scope)?;
        if let (Some(part), Some(name)) =
            (star.qualifier.len().checked_sub(1), outputs.first().and_then(|first| first.qualifier.clone()))
        {
            self.mentions.push(Mention {
                start: place,
                part,
                of: Mentioned::Relation { name, in_from: false },
            });
        }
        let mut left_out: Vec<&Path> = Vec::new();
        for path in &star.except {
            let overlaps = |other: &&Path| path.parts.iter().zip(&other.parts).all(|(a, b)| self.same(a, b));
            if left_out.iter().any(overlaps) {
                return Err(Error::new(
                    ErrorClass::EXCEPT_OVERLAPPING_COLUMNS,
                    format!("EXCEPT names {path} twice."),
                )
                .at(path.place));
            }
            left_out.push(path);
            // Notes what the path names. Whether it names anything is judged next.
            let _ = self.resolve(path, scope);
            outputs = self.without(outputs, path, star, scope).map_err(|error| error.at(path.place))?;
        }
        outputs.iter().try_for_each(refuse_variant)?;
        Ok(outputs)
    }

    fn star_columns(
        &mut self,
        qualifier: &[String],
        place: Place,
        scope: &Scope<'_>,
    ) -> Result<Vec<Labelled>> {
        let of_table = |scope: &Scope<'_>| -> Vec<Labelled> {
            scope
                .columns
                .iter()
                .filter(|column| self.has_qualifier(column, qualifier))
                .map(Labelled::from)
                .collect()
        };
        let columns = of_table(scope);
        if !columns.is_empty() {
            return Ok(columns);
        }
        if qualifier.is_empty() {
            return Err(Error::new(
                ErrorClass::INVALID_USAGE_OF_STAR_OR_REGEX,
                "A star needs a FROM clause.",
            ));
        }
        if let Some(columns) = scope.outer.map(of_table).filter(|columns| !columns.is_empty()) {
            return Ok(columns
                .into_iter()
                .map(|column| Labelled { value: as_outer_reference(column.value.clone()), ..column })
                .collect());
        }
        let name = dotted(qualifier);
        let path = Path { parts: qualifier.to_vec(), place };
        let Some(base) = self.resolve(&path, scope)? else {
            let mut tables: Vec<_> = scope
                .columns
                .iter()
                .filter_map(|column| column.qualifier.last())
                .map(String::as_str)
                .collect();
            tables.dedup();
            let error = Error::new(
                ErrorClass::CANNOT_RESOLVE_STAR_EXPAND,
                format!("There is no table or struct {name} to expand."),
            );
            return Err(error.with_optional_hint(suggestion(path.last(), "tables", &tables)));
        };
        self.struct_fields(&base.value, &name)
    }

    fn struct_fields(&self, base: &Typed, name: &str) -> Result<Vec<Labelled>> {
        let SqlType::Struct(fields) = &base.ty else {
            let message = format!("{name} has the type {}, which has no fields.", base.ty.sql());
            return Err(Error::new(ErrorClass::CANNOT_RESOLVE_STAR_EXPAND, message));
        };
        let output = |(position, field): (usize, &Field)| {
            let value = access::struct_field(self.context, base.clone(), position)?;
            Ok(Labelled {
                name: Some(field.name.clone()),
                comment: field.comment.clone(),
                provenance: field.provenance,
                ..value.into()
            })
        };
        fields.iter().enumerate().map(output).collect()
    }

    /// Leaves out of a star's columns the one, or the field inside one, that `EXCEPT` names.
    fn without(
        &mut self,
        outputs: Vec<Labelled>,
        path: &Path,
        star: &Star,
        scope: &Scope<'_>,
    ) -> Result<Vec<Labelled>> {
        let qualified = [&star.qualifier[..], &path.parts].concat();
        let found = match self.find_column(&qualified, scope.columns)? {
            Some((_, used)) if used <= star.qualifier.len() => {
                return self.without_field(outputs, &path.parts);
            }
            Some((column, used)) => Some((column, qualified[used..].to_vec())),
            None => self
                .find_column(&path.parts, scope.columns)?
                .map(|(column, used)| (column, path.parts[used..].to_vec())),
        };
        let (column, inside) = found.ok_or_else(|| unresolved(path, scope))?;
        let mut kept = Vec::new();
        for output in outputs {
            // A struct that lost a field already is no longer the column itself, but keeps its name.
            let is_it = output.value.expr == column.value.expr
                || (output.value.expr.try_as_col().is_none() && output.name == column.name);
            match (is_it, inside.is_empty()) {
                (false, _) => kept.push(output),
                (true, false) => kept.push(self.struct_without(output, &inside)?),
                (true, true) => {}
            }
        }
        Ok(kept)
    }

    fn without_field(&self, mut fields: Vec<Labelled>, parts: &[String]) -> Result<Vec<Labelled>> {
        let Some(position) = fields
            .iter()
            .position(|field| field.name.as_ref().is_some_and(|name| self.same(name, &parts[0])))
        else {
            return Err(Error::new(
                ErrorClass::FIELD_NOT_FOUND,
                format!("There is no field {} to leave out.", quoted(&parts[0])),
            ));
        };
        let field = fields.remove(position);
        if parts.len() > 1 {
            fields.insert(position, self.struct_without(field, &parts[1..])?);
        }
        Ok(fields)
    }

    fn struct_without(&self, whole: Labelled, parts: &[String]) -> Result<Labelled> {
        let fields = self.struct_fields(&whole.value, whole.name.as_deref().unwrap_or(""))?;
        let kept = self.without_field(fields, parts)?.into_iter().map(|field| (field.value, field.name));
        // As in Spark, a null struct becomes a struct of nulls.
        Ok(Labelled { value: self.build_struct(kept.collect())?, ..whole })
    }

    pub(super) fn build_struct(&self, fields: Vec<(Typed, Option<String>)>) -> Result<Typed> {
        let Some(Kind::Scalar(build)) = functions::find("struct").map(|function| function.kind) else {
            return Err(Error::internal("the function struct is missing"));
        };
        let (args, arg_names) = fields.into_iter().unzip();
        build(Call { name: "struct", args, arg_names, context: self.context })
    }

    fn with_generated_name(&self, output: Labelled, expr: &ast::Expr, scope: &Scope<'_>) -> Labelled {
        let (name, unnamed) = self.column_name(expr, scope);
        Labelled { name: Some(name), unnamed, ..output }
    }
}
