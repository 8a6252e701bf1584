//! Tells the binder what the names in a `FROM` clause mean, and expands views on the way.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::catalog::{MemTable, TableProvider};
use nunatak_catalog::{Object, Table, TableIdent, View};
use nunatak_dialect::ast::{FileFormat, Path};
use nunatak_dialect::names::{quoted, same_name};
use nunatak_dialect::{
    AsOf, Error, ErrorClass, Field, Relation, Resolver, Result, SqlType, bind_query, parse_query,
};
use nunatak_table::metadata_table;

use crate::analysis::{Analysis, check_adoption};
use crate::errors::Classify;
use crate::hosting::INCOMING;
use crate::inspect::is_information_schema;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::runtime::wait;
use crate::tables::{Version, selector};
use crate::views::{Definition, Rebound, TemporaryView, rebind};

/// How many views may be stacked on each other, as in Spark.
const MAX_VIEW_DEPTH: usize = 100;
const FILE_FORMATS: [&str; 5] = ["parquet", "csv", "json", "orc", "avro"];

/// The names in reach of one query: a statement's, or a view's.
pub(crate) struct Names<'a> {
    run: &'a Run,
    analysis: &'a mut Analysis,
    namespace: &'a [String],
    foreign_catalog: Option<&'a str>,
    case_sensitive: bool,
    /// Inside a view, the only temporary views in reach.
    temporary_views: Option<&'a [String]>,
}

impl<'a> Names<'a> {
    pub fn new(run: &'a Run, analysis: &'a mut Analysis) -> Self {
        Self {
            run,
            analysis,
            namespace: &run.state.namespace,
            foreign_catalog: None,
            case_sensitive: run.context.case_sensitive,
            temporary_views: None,
        }
    }

    /// Makes any use of the view that is being defined a cycle.
    pub fn defining(&mut self, view: String) -> &mut Self {
        self.analysis.stack.push(view);
        self
    }

    /// Makes the statement read the same version of a table that it writes to.
    pub fn writing(&mut self, table: &Table) -> &mut Self {
        self.analysis.loaded.insert(table.ident().clone(), Object::Table(table.clone()));
        self.analysis.target = Some(table.ident().clone());
        self
    }

    fn table(&mut self, table: &Table, as_of: Option<&AsOf>) -> Result<Relation> {
        self.analysis.reads_target |= as_of
            .is_none_or(|as_of| matches!(as_of, AsOf::Version(_) | AsOf::Branch(_)))
            && self.analysis.target.as_ref() == Some(table.ident());
        let (rows, label, scanned) = self.run.scan(table, &Version::of(table, as_of)?)?;
        self.analysis.scanned.insert(label, scanned);
        Ok(rows)
    }

    /// `table.snapshots`, `table.branch_audit` and their like.
    fn part_of_table(&mut self, name: &[String], as_of: Option<&AsOf>) -> Result<Option<Relation>> {
        let Some((part, parent @ [_, ..])) = name.split_last() else { return Ok(None) };
        let Some(Object::Table(table)) = self.load(&self.run.ident_in(self.namespace, parent)?)? else {
            return Ok(None);
        };
        if let (Some(selected), None) = (selector(part), as_of) {
            return self.table(&table, Some(&selected)).map(Some);
        }
        let snapshot_id = Version::of(&table, as_of)?.snapshot_id;
        let Some(rows) =
            wait(metadata_table(self.run.catalog().storage(), &table, part, snapshot_id)).classify()?
        else {
            return Ok(None);
        };
        let rows = MemTable::try_new(rows.schema(), vec![vec![rows]]).classify()?;
        scan_outside(part, Arc::new(rows)).map(Some)
    }

    fn load(&mut self, ident: &TableIdent) -> Result<Option<Object>> {
        let object = self.find(ident)?;
        let name = sql_name(object.as_ref().map_or(ident, Object::ident));
        self.analysis.reads.extend(self.analysis.stack.last().map(|view| (view.clone(), name)));
        Ok(object)
    }

    fn find(&mut self, ident: &TableIdent) -> Result<Option<Object>> {
        let known =
            self.analysis.loaded.get(ident).filter(|object| !self.case_sensitive || object.ident() == ident);
        if let Some(object) = known {
            return Ok(Some(object.clone()));
        }
        let Some(object) = wait(self.run.find(ident, self.case_sensitive))? else { return Ok(None) };
        let object = self.analysis.loaded.entry(object.ident().clone()).or_insert(object).clone();
        self.analysis.loaded.insert(ident.clone(), object.clone());
        Ok(Some(object))
    }

    fn temporary(&mut self, name: &[String]) -> Option<Arc<TemporaryView>> {
        let view = self.run.temporary_view(name)?;
        match self.temporary_views {
            Some(in_reach) => {
                in_reach.iter().any(|known| same_name(known, &view.name, self.case_sensitive)).then_some(view)
            }
            None => {
                self.analysis.temporary_views.push(view.name.clone());
                Some(view)
            }
        }
    }

    pub fn stored_view(&mut self, view: &View) -> Result<Relation> {
        let name = sql_name(view.ident());
        let definition = Definition::of(view, self.run).map_err(|error| {
            self.analysis.blame.is_elsewhere = true;
            self.blame(&name, error.within(format!("View {name}")))
        })?;
        let (relation, adopted) = self.expand(&name, &definition, &[])?;
        self.analysis.adoptions.extend(adopted.map(|adopted| (view.clone(), adopted)));
        Ok(relation)
    }

    fn expand(
        &mut self,
        name: &str,
        view: &Definition,
        temporary_views: &[String],
    ) -> Result<(Relation, Option<Definition>)> {
        self.check_stack(name)?;
        if let Some(relation) = self.analysis.expanded.get(name) {
            return Ok((relation.instance()?, None));
        }
        self.analysis.stack.push(name.to_owned());
        let mode = self.run.state.settings.forced_mode().unwrap_or(view.mode);
        let output = self.bind_view(name, view, temporary_views);
        let rebound =
            output.and_then(|output| rebind(name, view, mode, output, &view.context(&self.run.context)));
        self.analysis.stack.pop();
        let Rebound { relation, adopted, shifted } = rebound.map_err(|error| self.blame(name, error))?;
        if let Some(adopted) = adopted.as_ref().filter(|_| self.analysis.judges_each_view) {
            check_adoption(name, adopted).map_err(|error| self.blame(name, error))?;
        }
        self.analysis.shifted.extend(shifted.then(|| name.to_owned()));
        self.analysis.expanded.insert(name.to_owned(), relation.clone());
        Ok((relation, adopted))
    }

    /// The names in reach of a stored view's query.
    pub fn inside<'v>(&'v mut self, view: &'v Definition) -> Names<'v> {
        Names {
            run: self.run,
            analysis: self.analysis,
            namespace: &view.namespace,
            foreign_catalog: view.foreign_catalog.as_deref(),
            case_sensitive: view.case_sensitive,
            temporary_views: Some(&[]),
        }
    }

    /// What a view's query gives today.
    pub fn bind_view(
        &mut self,
        name: &str,
        view: &Definition,
        temporary_views: &[String],
    ) -> Result<Relation> {
        let context = view.context(&self.run.context).within(format!("View {name}"), None);
        let mut names = Names { temporary_views: Some(temporary_views), ..self.inside(view) };
        parse_query(&view.sql).and_then(|query| bind_query(&query, &context, &mut names)).map_err(|error| {
            if self.analysis.blame.view.is_some() || error.class() == ErrorClass::QUERY_CANCELLED {
                return error;
            }
            let mend = format!("Undo the change, or mend the view with ALTER VIEW {name} AS ….");
            let hint = error.hint().map_or_else(|| mend.clone(), |hint| format!("{hint} {mend}"));
            error.within(format!("The view {name} is broken")).with_hint(hint)
        })
    }

    /// Says, once, through which views the broken one was reached.
    fn blame(&mut self, view: &str, error: Error) -> Error {
        if self.analysis.blame.view.is_some() {
            return error;
        }
        self.analysis.blame.view = Some(view.to_owned());
        let stack = &self.analysis.stack[..];
        match stack.strip_suffix(&[view.to_owned()]).unwrap_or(stack) {
            [] => error,
            through => error.within(format!("Reading {}", through.join(", through "))),
        }
    }

    fn not_found(&mut self, name: &[String], ident: &TableIdent) -> Error {
        // A first part that is no namespace here is the name of some other catalog.
        let first = name.first().filter(|first| name.len() > 2 && !self.run.is_our_catalog(first));
        self.analysis.blame.is_elsewhere = first.is_some_and(|first| {
            matches!(wait(self.run.find_namespace(std::slice::from_ref(first))), Ok(None))
        });
        match self.analysis.judges_each_view {
            // Looking for a near name takes time in proportion to the catalog.
            true => Error::new(
                ErrorClass::TABLE_OR_VIEW_NOT_FOUND,
                format!("There is no table or view {}.", sql_name(ident)),
            ),
            false => wait(self.run.not_found(ident)),
        }
    }

    fn elsewhere(&mut self, catalog: &str) -> Error {
        self.analysis.blame.is_elsewhere = true;
        let view = self.analysis.stack.last().cloned().unwrap_or_default();
        let message = format!("View {view}: Its tables are in the catalog {}.", quoted(catalog));
        let error = Error::new(ErrorClass::TABLE_OR_VIEW_NOT_FOUND, message)
            .with_hint(format!("If that is another name for this catalog, pass --catalog-alias {catalog}."));
        self.blame(&view, error)
    }

    fn check_stack(&mut self, name: &str) -> Result<()> {
        let stack = &self.analysis.stack;
        let error = if let Some(start) = stack.iter().position(|outer| outer == name) {
            let message =
                format!("The view {name} would read itself: {} -> {name}.", stack[start..].join(" -> "));
            Error::new(ErrorClass::RECURSIVE_VIEW, message)
                .with_hint("Define one of these views without the next.")
        } else if stack.len() >= MAX_VIEW_DEPTH {
            let message = format!("More than {MAX_VIEW_DEPTH} views are stacked under {}.", stack[0]);
            Error::new(ErrorClass::VIEW_EXCEED_MAX_NESTED_DEPTH, message)
                .with_hint("Merge some of them, or store one as a table.")
        } else {
            return Ok(());
        };
        self.analysis.blame.view = Some(name.to_owned());
        Err(error)
    }

    fn in_place(&self, format: &str, path: &str, options: &[(String, String)]) -> Result<Relation> {
        let label = format.to_lowercase();
        let Some(format) = FileFormat::named(format) else {
            return Err(Error::unsupported(format!("reading {label} files in place"))
                .with_hint("Convert them to Parquet."));
        };
        let (files, notices) = wait(self.run.files_in_place(format, path, options))?;
        if !self.analysis.judges_each_view {
            self.run.activity.notify(notices);
        }
        scan_outside(&label, files)
    }
}

/// Reads rows whose types are known from Arrow alone.
fn scan_outside(label: &str, rows: Arc<dyn TableProvider>) -> Result<Relation> {
    let fields = outside_fields(&*rows)?;
    Relation::scan(label, rows, fields)
}

pub(crate) fn outside_fields(rows: &dyn TableProvider) -> Result<Vec<Field>> {
    let field = |stored: &FieldRef| match SqlType::from_arrow(stored.data_type()) {
        Some(ty) => Ok(Field::new(stored.name(), ty, true)),
        None => Err(Error::unsupported(format!(
            "the type {} of the column {}",
            stored.data_type(),
            quoted(stored.name())
        ))),
    };
    rows.schema().fields().iter().map(field).collect()
}

impl Resolver for Names<'_> {
    fn relation(&mut self, name: &[String], as_of: Option<AsOf>) -> Result<Relation> {
        self.run.activity.check()?;
        let no_past = || match as_of {
            Some(_) => Err(Error::unsupported("time travel on anything but a table")
                .with_hint("Put AS OF after a table's name.")),
            None => Ok(()),
        };
        if let Some(rows) = self.run.activity.incoming.get()
            && self.temporary_views.is_none()
            && name == [INCOMING]
        {
            return Ok(rows.clone());
        }
        if let Some(view) = self.temporary(name) {
            no_past()?;
            let label = view.label();
            // A temporary view has no mode to change.
            let is_mode_hint = |error: &Error| {
                error.hint().is_some_and(|hint| hint.contains(&format!("ALTER VIEW {label} WITH SCHEMA")))
            };
            let (relation, _) =
                self.expand(&label, &view.definition, &view.temporary_views).map_err(|error| {
                    match is_mode_hint(&error) {
                        true => error.with_hint(format!(
                            "Define it anew with CREATE OR REPLACE TEMPORARY VIEW {label} AS …."
                        )),
                        false => error,
                    }
                })?;
            return Ok(relation.qualified(vec![view.name.clone()]));
        }
        let catalog = name.first().filter(|first| name.len() > 2 && self.run.is_our_catalog(first));
        if let (None, Some(foreign)) = (catalog, self.foreign_catalog) {
            return Err(self.elsewhere(foreign));
        }
        let ident = self.run.ident_in(self.namespace, name)?;
        let relation = match (self.load(&ident)?, name) {
            (Some(Object::Table(table)), _) => self.table(&table, as_of.as_ref())?,
            (Some(Object::View(view)), _) => no_past().and_then(|()| self.stored_view(&view))?,
            (None, _) if is_information_schema(&ident.namespace) => {
                no_past().and_then(|()| wait(self.run.information_schema(&ident.name)))?
            }
            (None, _) => match (self.part_of_table(name, as_of.as_ref())?, name) {
                (Some(part), _) => part,
                (None, [format, path]) if FILE_FORMATS.contains(&format.to_lowercase().as_str()) => {
                    no_past().and_then(|()| self.in_place(format, path, &[]))?
                }
                (None, _) => return Err(self.not_found(name, &ident)),
            },
        };
        let catalog = catalog.map_or(self.run.catalog().name(), String::as_str).to_owned();
        Ok(relation.qualified([vec![catalog], ident.namespace.inner(), vec![ident.name]].concat()))
    }

    fn files(&mut self, name: &[String], options: &[(String, String)]) -> Result<Relation> {
        match name {
            [format, path] if FILE_FORMATS.contains(&format.to_lowercase().as_str()) => {
                Ok(self.in_place(format, path, options)?.qualified(name.to_vec()))
            }
            _ => Err(Error::unsupported("options on anything but files")
                .with_hint("Write it as csv.`path` WITH ('header' = 'false').")),
        }
    }

    fn current_namespace(&self) -> Vec<String> {
        [&[self.run.catalog().name().to_owned()], &self.run.state.namespace[..]].concat()
    }
}

impl Run {
    /// Binds a table or a view as a query would, so that a view adopts its schema or says why it is broken.
    pub async fn reference(&self, name: &Path) -> Result<Relation> {
        let (relation, analysis) =
            self.analyze(|names| names.relation(&name.parts, None)).map_err(|error| error.at(name.place))?;
        self.adopt(&analysis).await;
        Ok(relation)
    }
}
