//! Where a query's text names stored tables and fields, and the same text after one of them is renamed.

use std::ops::Range;
use std::sync::Arc;

use super::{Binder, Resolver};
use crate::context::Context;
use crate::error::{Place, Result};
use crate::names::{dotted, quoted_if_needed, same_name};
use crate::parse::{TokenIndex, parse_query};
use crate::relation::Relation;

/// One name in the text: the one numbered `part` of those that follow `start`.
pub(super) struct Mention {
    pub start: Place,
    pub part: usize,
    pub of: Mentioned,
}

pub(super) enum Mentioned {
    /// A column or a nested field. `table` is what could be written before it, if nothing is.
    Field { id: Option<u64>, name: String, table: Option<String> },
    /// A table or a view by its full name, in `FROM` or before a column. The mention is its last part.
    Relation { name: Arc<[String]>, in_from: bool },
}

/// An expression that gives its name to a column or a field, with the places of its first and last token.
pub(super) struct Implicit {
    pub first: Place,
    pub last: Place,
    pub name: String,
}

/// A new name for something that queries mention.
#[derive(Debug, Clone)]
pub enum Rename {
    /// The stored field with this [id](crate::Provenance::id).
    Field {
        /// The field.
        id: u64,
        /// Its new name.
        to: String,
    },
    /// A table or a view. Each name is the levels of the namespace, then the last part.
    Relation {
        /// The old name.
        from: Vec<String>,
        /// The new name.
        to: Vec<String>,
    },
}

/// Binds a query as it is before a rename, and gives texts that may mean the same after it, the least changed first.
///
/// Only references change. An output that took its name from one is given that name as an alias.
pub fn follow_rename(
    sql: &str,
    rename: &Rename,
    namespace: &[String],
    context: &Context,
    resolver: &mut dyn Resolver,
) -> Result<(Relation, Vec<String>)> {
    let mut binder = Binder::new(context, resolver);
    let relation = binder.query(&parse_query(sql)?, None)?;
    let editor = Editor { sql, tokens: TokenIndex::new(sql), binder: &binder, namespace };
    let mut texts = [false, true].map(|cautious| editor.rewritten(rename, cautious)).to_vec();
    texts.dedup();
    Ok((relation, texts))
}

struct Editor<'a, 'b> {
    sql: &'a str,
    tokens: TokenIndex<'a>,
    binder: &'a Binder<'b>,
    namespace: &'a [String],
}

impl Editor<'_, '_> {
    /// Being `cautious`, it qualifies every name that the new one could be mistaken for.
    fn rewritten(&self, rename: &Rename, cautious: bool) -> String {
        let mut edits: Vec<(Range<usize>, String)> =
            self.binder.mentions.iter().filter_map(|mention| self.edit(mention, rename, cautious)).collect();
        let keeps_name = |Implicit { first, last, name }: &Implicit| {
            let whole = self.tokens.span(*first, *last)?;
            let gives_name = |(range, _): &(Range<usize>, String)| {
                whole.contains(&range.start)
                    && name.to_lowercase().contains(
                        &self.sql[range.clone()].trim_matches('`').replace("``", "`").to_lowercase(),
                    )
            };
            edits
                .iter()
                .any(gives_name)
                .then(|| (whole.end..whole.end, format!(" AS {}", quoted_if_needed(name))))
        };
        let aliases: Vec<_> = self
            .binder
            .implicit_names
            .iter()
            .filter(|_| matches!(rename, Rename::Field { .. }))
            .filter_map(keeps_name)
            .collect();
        edits.extend(aliases);
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        edits.dedup_by_key(|(range, _)| range.clone());
        let (mut text, mut copied) = (String::new(), 0);
        for (range, replacement) in edits {
            text += self.sql.get(copied..range.start).unwrap_or("");
            text += &replacement;
            copied = range.end;
        }
        text + &self.sql[copied..]
    }

    fn edit(
        &self,
        Mention { start, part, of }: &Mention,
        rename: &Rename,
        cautious: bool,
    ) -> Option<(Range<usize>, String)> {
        let token = self.tokens.name(*start, *part)?;
        match (of, rename) {
            (Mentioned::Field { id, name, table }, Rename::Field { id: renamed, to }) => {
                let name = match *id == Some(*renamed) {
                    true => to,
                    false if cautious && table.is_some() && same_name(name, to, false) => name,
                    false => return None,
                };
                Some((token, dotted(table.iter().filter(|_| cautious).chain([name]))))
            }
            (Mentioned::Relation { name, in_from }, Rename::Relation { from, to }) => {
                let is_it = name.len() == from.len() + 1
                    && name[1..]
                        .iter()
                        .zip(from)
                        .all(|(a, b)| same_name(a, b, self.binder.context.case_sensitive));
                let (last, namespace) = to.split_last().filter(|_| is_it)?;
                let is_bare =
                    *part == 0 && !(cautious && *in_from) && (!in_from || namespace == self.namespace);
                Some((
                    self.tokens.name(*start, 0)?.start..token.end,
                    if is_bare { quoted_if_needed(last) } else { dotted(to) },
                ))
            }
            _ => None,
        }
    }
}
