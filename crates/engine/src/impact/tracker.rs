//! Follows the fate of views through a series of changes.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use nunatak_catalog::{Change, Entry, Object, TableIdent, View};
use nunatak_dialect::Result;
use nunatak_dialect::ast::SchemaMode;

use super::Finding;
use super::compare::{compare, is_redefined};
use super::fate::{Fate, Outcome};
use crate::analysis::Analysis;
use crate::errors::Classify;
use crate::lookup::sql_name;
use crate::run::Run;
use crate::views::Definition;

pub(super) struct Tracker<'a> {
    before: &'a Run,
    /// The changed objects as they were last seen.
    seen: HashMap<TableIdent, Option<Object>>,
    pub views: BTreeMap<TableIdent, Tracked>,
    /// The names for which views were looked up.
    searched: BTreeSet<String>,
    pub graph: Graph,
}

pub(super) struct Tracked {
    pub before: Option<Fate>,
    /// `None` once the view is gone.
    pub latest: Option<Fate>,
    /// The statement that last changed its fate, and the objects that this statement changed.
    cause: Option<(usize, Vec<String>)>,
}

/// Which objects each view names, in any state that was seen.
#[derive(Default)]
pub(super) struct Graph(HashMap<String, BTreeSet<String>>);

impl Graph {
    pub fn add(&mut self, reads: impl IntoIterator<Item = (String, String)>) {
        for (view, object) in reads {
            self.0.entry(view).or_default().insert(object);
        }
    }

    /// The shortest chain from one of these objects up to the view, without the view.
    pub fn path(&self, view: &str, objects: &[String]) -> Option<Vec<String>> {
        let (mut reached_from, mut pending): (HashMap<&str, &str>, _) =
            (HashMap::new(), VecDeque::from([view]));
        while let Some(name) = pending.pop_front() {
            if objects.iter().any(|object| object.to_lowercase() == name.to_lowercase()) {
                let chain = std::iter::successors(Some(name), |inner| reached_from.get(inner).copied());
                return Some(chain.filter(|link| *link != view).map(str::to_owned).collect());
            }
            for inner in self.0.get(name).into_iter().flatten().filter(|inner| *inner != view) {
                if !reached_from.contains_key(inner.as_str()) {
                    reached_from.insert(inner, name);
                    pending.push_back(inner);
                }
            }
        }
        None
    }

    /// The objects that these views read, at any depth.
    pub fn reach<'a>(&'a self, views: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let (mut found, mut pending) = (BTreeSet::new(), views.into_iter().collect::<Vec<_>>());
        while let Some(name) = pending.pop() {
            pending.extend(
                self.0
                    .get(name)
                    .into_iter()
                    .flatten()
                    .map(String::as_str)
                    .filter(|inner| found.insert(*inner)),
            );
        }
        found
    }
}

impl<'a> Tracker<'a> {
    pub fn new(before: &'a Run) -> Self {
        Self {
            before,
            seen: HashMap::new(),
            views: BTreeMap::new(),
            searched: BTreeSet::new(),
            graph: Graph::default(),
        }
    }

    /// Takes in one statement, which wrote to `touched` and left the catalog as `now` sees it.
    pub async fn step(&mut self, statement: usize, now: &Run, touched: Vec<TableIdent>) -> Result<Analysis> {
        let (mut changed, mut reshaped) = (Vec::new(), false);
        for ident in touched {
            let object = now.find(&ident, true).await.ok().flatten();
            let earlier = match self.seen.insert(ident.clone(), object.clone()) {
                Some(earlier) => earlier,
                None => self.before.find(&ident, true).await.ok().flatten(),
            };
            let has_new_shape = !same_shape(earlier.as_ref(), object.as_ref());
            reshaped |= has_new_shape;
            // A view can name a table's tag or snapshot, so any change to a table may matter.
            if has_new_shape || matches!(object, Some(Object::Table(_))) {
                changed.push(ident);
            }
        }
        let views = self.candidates(now, &changed).await?;
        let analysis =
            self.judge(now, &views, (statement, changed.iter().map(sql_name).collect()), reshaped)?;
        Ok(analysis)
    }

    /// The objects themselves, and every view whose text names one of them or another such view.
    pub async fn candidates(&mut self, now: &Run, changed: &[TableIdent]) -> Result<Vec<TableIdent>> {
        let mut found: BTreeSet<_> = changed.iter().cloned().collect();
        let mut level = changed.to_vec();
        while !level.is_empty() {
            let names: Vec<_> = level.iter().map(|ident| ident.name.clone()).collect();
            let entries = now.catalog().views_mentioning(&names).await.classify()?;
            self.searched.extend(names);
            level = entries
                .into_iter()
                .map(|entry| entry.ident)
                .filter(|ident| found.insert(ident.clone()))
                .collect();
        }
        Ok(found.into_iter().collect())
    }

    /// Binds these views as they are in `now`.
    pub fn judge(
        &mut self,
        now: &Run,
        views: &[TableIdent],
        cause: (usize, Vec<String>),
        reshaped: bool,
    ) -> Result<Analysis> {
        let unseen: Vec<_> = views.iter().filter(|ident| !self.views.contains_key(ident)).cloned().collect();
        let (fates, earlier) = self.before.fates(&unseen)?;
        self.graph.add(earlier.reads);
        for (ident, fate) in unseen.into_iter().zip(fates) {
            self.views.insert(ident, Tracked { before: fate.clone(), latest: fate, cause: None });
        }
        let (fates, mut analysis) = now.fates(views)?;
        self.graph.add(std::mem::take(&mut analysis.reads));
        for (ident, fate) in views.iter().zip(fates) {
            let name = sql_name(ident);
            let Some(tracked) = self.views.get_mut(ident) else { continue };
            let has_changed = match (&tracked.latest, &fate) {
                (_, Some(Fate { outcome: Outcome::Unknown(_), view })) => {
                    self.graph.add(guessed_reads(&name, view.as_ref(), views));
                    reshaped
                }
                (_, Some(fate)) => {
                    cause.1.contains(&name) || has_changed(&name, tracked.latest.as_ref(), fate)
                }
                (_, None) => false,
            };
            if has_changed {
                tracked.cause = Some(cause.clone());
            }
            tracked.latest = fate;
        }
        Ok(analysis)
    }

    /// Each view's fate after the last change, against that before the first.
    pub fn findings(&self) -> Vec<(Finding, Option<&View>)> {
        // A renamed view is still the same view.
        let uuid = |fate: &Fate| fate.view.as_ref().map(|view| view.metadata().uuid());
        let earlier = self.views.values().filter_map(|tracked| tracked.before.as_ref());
        let earlier: HashMap<_, _> = earlier.filter_map(|fate| Some((uuid(fate)?, fate))).collect();
        let finding = |(ident, tracked): (&TableIdent, &'_ Tracked)| {
            let (name, (statement, changed)) = (sql_name(ident), tracked.cause.as_ref()?);
            let latest = tracked.latest.as_ref()?;
            let before =
                uuid(latest).and_then(|uuid| earlier.get(&uuid).copied()).or(tracked.before.as_ref());
            let mut finding = compare(&name, before, latest)?;
            finding.statement = Some(*statement);
            let others: Vec<_> = changed.iter().filter(|other| **other != name).cloned().collect();
            if let Some((cause, through)) =
                self.graph.path(&name, &others).as_deref().and_then(<[String]>::split_first)
            {
                (finding.causes, finding.through) = (vec![cause.clone()], through.to_vec());
            }
            Some(finding)
        };
        self.views
            .iter()
            .filter_map(|view| Some((finding(view)?, view.1.latest.as_ref()?.view.as_ref())))
            .collect()
    }

    /// Makes a commit fail if a view that was not judged here comes to name a changed object. `None` if one has already.
    pub async fn no_new_dependents(&self) -> Result<Option<Change>> {
        let names: Vec<_> = self.searched.iter().cloned().collect();
        let views = self.before.catalog().views_mentioning(&names).await.classify()?;
        let is_judged = |entry: &Entry| {
            let before = self.views.get(&entry.ident).and_then(|tracked| tracked.before.as_ref());
            before.is_some_and(|fate| fate.view.as_ref().is_none_or(|view| view.entry() == *entry))
        };
        Ok(views.iter().all(is_judged).then_some(Change::AssertMentions { names, views }))
    }
}

/// Like `compare`, but it also sees a risk that goes away.
fn has_changed(name: &str, earlier: Option<&Fate>, later: &Fate) -> bool {
    compare(name, earlier, later).is_some()
        || earlier.is_some_and(|earlier| compare(name, Some(later), earlier).is_some())
}

/// What a view that can't be bound may read: the objects whose names are in its text.
fn guessed_reads(name: &str, view: Option<&View>, objects: &[TableIdent]) -> Vec<(String, String)> {
    let text =
        view.and_then(|view| Definition::stored(view).ok()).map(|view| nunatak_catalog::words(&view.sql));
    let is_named = |object: &&TableIdent| {
        text.as_ref().is_none_or(|text| nunatak_catalog::words(&object.name).is_subset(text))
    };
    objects.iter().filter(is_named).map(|object| (name.to_owned(), sql_name(object))).collect()
}

/// Whether readers can't tell the two apart, but for a table's rows.
pub(crate) fn same_shape(a: Option<&Object>, b: Option<&Object>) -> bool {
    match (a, b) {
        (Some(Object::Table(a)), Some(Object::Table(b))) => {
            let (a, b) = (a.metadata(), b.metadata());
            a.uuid() == b.uuid() && a.current_schema() == b.current_schema()
        }
        (Some(Object::View(a)), Some(Object::View(b))) => {
            let essence = |view| Definition::stored(view).ok().map(essence);
            let catalog = |view: &View| view.metadata().current_version().default_catalog().cloned();
            !is_redefined(Some(a), Some(b)) && catalog(a) == catalog(b) && essence(a) == essence(b)
        }
        (a, b) => a.is_none() && b.is_none(),
    }
}

/// All of a view that an adoption leaves alone.
fn essence(view: Definition) -> impl PartialEq {
    let names: Vec<_> = view.columns.iter().map(|column| column.name.clone()).collect();
    let types: Vec<_> = view.columns.iter().map(|column| column.ty.clone()).collect();
    let names = (view.mode != SchemaMode::Evolution).then_some((names, view.sources));
    let types = matches!(view.mode, SchemaMode::Binding | SchemaMode::Compensation).then_some(types);
    (view.sql, view.mode, view.namespace, view.ansi, view.case_sensitive, view.zone, names, types)
}
