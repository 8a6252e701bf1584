//! The advisory locks that make concurrent commits act as if they took turns.
//!
//! | Lock | Exclusive for | Shared for |
//! |---|---|---|
//! | The structure, one for the database | All but moving a table's pointer | Asserting which views mention a name |
//! | A name | Changing what it points at | Asserting what it points at |
//!
//! A commit takes all its locks first, in the order of their keys, so commits cannot deadlock. The keys are a
//! protocol between the releases that share a database, and must not change.

use std::collections::BTreeMap;

use iceberg::TableIdent;

use crate::change::Change;
use crate::rules::{Step, base_of};

/// The first half of every key.
const CLASS: i32 = i32::from_be_bytes(*b"nuna");
const STRUCTURE: u32 = 0;
/// Names share this many locks, so that no commit can fill the server's table of locks.
const NAME_LOCKS: u32 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Shared,
    Exclusive,
}

#[derive(Debug, Clone, Default)]
pub(in crate::sql) struct Locks(BTreeMap<u32, Mode>);

impl Locks {
    pub(in crate::sql) fn for_commit(catalog: &str, steps: &[Step]) -> Self {
        let mut locks = Self::default();
        let key = |ident| key_of(catalog, ident);
        for Step { change, result } in steps {
            let replaced = base_of(change).map(|(ident, _)| ident);
            for ident in result.iter().map(|object| object.ident()).chain(replaced) {
                locks.add(key(ident), Mode::Exclusive);
            }
            match change {
                Change::UpdateTable { .. } | Change::ReplaceTable { .. } => {}
                Change::AssertUnchanged(entry) => locks.add(key(&entry.ident), Mode::Shared),
                Change::AssertAbsent(ident) => locks.add(key(ident), Mode::Shared),
                Change::AssertMentions { .. } => locks.add(STRUCTURE, Mode::Shared),
                Change::Rename { from, to, .. } => {
                    for key in [STRUCTURE, key(from), key(to)] {
                        locks.add(key, Mode::Exclusive);
                    }
                }
                Change::Drop { ident, .. } => {
                    locks.add(STRUCTURE, Mode::Exclusive);
                    locks.add(key(ident), Mode::Exclusive);
                }
                Change::CreateNamespace { .. }
                | Change::UpdateNamespace { .. }
                | Change::DropNamespace { .. }
                | Change::CreateTable { .. }
                | Change::Register { .. }
                | Change::CreateView { .. }
                | Change::ReplaceView { .. } => locks.add(STRUCTURE, Mode::Exclusive),
            }
        }
        locks
    }

    fn add(&mut self, key: u32, mode: Mode) {
        let held = self.0.entry(key).or_insert(mode);
        *held = mode.max(*held);
    }

    /// Adds what it takes to make tables, or to write the index of words.
    pub(in crate::sql) fn restructuring(mut self) -> Self {
        self.add(STRUCTURE, Mode::Exclusive);
        self
    }

    pub(in crate::sql) fn may_restructure(&self) -> bool {
        self.0.get(&STRUCTURE) == Some(&Mode::Exclusive)
    }

    /// The statements that take the locks until the transaction ends.
    pub(super) fn statements(&self) -> String {
        let statement = |(key, mode): (&u32, &Mode)| match mode {
            Mode::Shared => format!("SELECT pg_advisory_xact_lock_shared({CLASS}, {key});"),
            Mode::Exclusive => format!("SELECT pg_advisory_xact_lock({CLASS}, {key});"),
        };
        self.0.iter().map(statement).collect()
    }
}

fn key_of(catalog: &str, ident: &TableIdent) -> u32 {
    let mut checksum = flate2::Crc::new();
    checksum.update(format!("{catalog}.{}.{}", ident.namespace.join("."), ident.name).as_bytes());
    1 + checksum.sum() % NAME_LOCKS
}
