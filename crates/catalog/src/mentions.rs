//! Which views may refer to a name, judged by the words of their SQL.

use std::collections::BTreeSet;

use futures::StreamExt;
use iceberg::spec::ViewRepresentation;

use crate::catalog::{Catalog, empty_if_dropped};
use crate::error::Result;
use crate::object::{Entry, Object, ObjectKind, View};

/// Words are compared by this many characters, which is all that a name can have.
const MAX_WORD_CHARS: usize = 255;

/// How many metadata files are read at once.
pub(crate) const CONCURRENT_READS: usize = 16;

pub(crate) type Words = BTreeSet<String>;

/// The lower-cased runs of letters, digits and `_` in a text.
///
/// A query that spells a name, quoted or not and in any case, has all the words of that name.
pub fn words(text: &str) -> BTreeSet<String> {
    let lower = fold(text);
    let runs = lower.split(|c: char| !c.is_alphanumeric() && c != '_');
    runs.filter(|run| !run.is_empty()).map(str::to_owned).collect()
}

/// The text that all spellings of a name share. Unlike `str::to_lowercase`, it ignores a letter's neighbours.
pub(crate) fn fold(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

fn short_words(text: &str) -> impl Iterator<Item = String> + use<> {
    words(text).into_iter().map(|mut word| {
        word.truncate(word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(end, _)| end));
        word
    })
}

/// The words of a view's current query, in all its dialects.
pub(crate) fn words_of(view: &View) -> Words {
    let representations = view.metadata().current_version().representations().iter();
    representations.flat_map(|ViewRepresentation::Sql(query)| short_words(&query.sql)).collect()
}

/// The words of each name that is looked for.
pub(crate) struct Wanted(BTreeSet<Words>);

impl Wanted {
    pub(crate) fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| short_words(name).collect()).collect())
    }

    pub(crate) fn names(&self) -> &BTreeSet<Words> {
        &self.0
    }

    /// Whether a view matches. `None` stands for a view that cannot be read.
    pub(crate) fn matches(&self, view: Option<&Words>) -> bool {
        self.0.iter().any(|name| view.is_none_or(|view| name.iter().all(|word| view.contains(word))))
    }
}

/// Sorts by name, and keeps one entry of each.
pub(crate) fn sorted(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.sort_by(|a, b| a.ident.cmp(&b.ident));
    entries.dedup();
    entries
}

pub(crate) async fn views_by_listing<C: Catalog + ?Sized>(catalog: &C) -> Result<Vec<Entry>> {
    let mut views = Vec::new();
    let mut pending = catalog.list_namespaces(None).await?;
    while let Some(namespace) = pending.pop() {
        let entries = empty_if_dropped(catalog.list(&namespace).await)?;
        views.extend(entries.into_iter().filter(|entry| entry.kind == ObjectKind::View));
        pending.extend(empty_if_dropped(catalog.list_namespaces(Some(&namespace)).await)?);
    }
    Ok(sorted(views))
}

pub(crate) async fn mentions_by_loading<C: Catalog + ?Sized>(
    catalog: &C,
    names: &[String],
) -> Result<Vec<Entry>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let wanted = &Wanted::new(names);
    let judge = |entry: Entry| async move {
        match catalog.load(&entry.ident).await {
            Ok(Some(Object::View(view))) => wanted.matches(Some(&words_of(&view))).then(|| view.entry()),
            Ok(_) => None,
            Err(_) => Some(entry),
        }
    };
    let judged = futures::stream::iter(catalog.all_views().await?).map(judge).buffered(CONCURRENT_READS);
    Ok(judged.collect::<Vec<_>>().await.into_iter().flatten().collect())
}
