//! Random catalogs and scripts. Names are few, so that they often clash, come back and change places.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};

use super::state::State;
use crate::lake::Lake;

/// The last one is free at first.
pub const TABLES: [&str; 3] = ["t0", "t1", "t2"];
const COLUMNS: [&str; 5] = ["a", "b", "c", "d", "e"];
const FIELDS: [&str; 3] = ["x", "y", "z"];
const MODES: [&str; 5] = ["BINDING", "COMPENSATION", "TYPE EVOLUTION", "EVOLUTION", "EVOLUTION"];
const SOUND_VIEWS: usize = 7;

/// `$S` and `$O` are sources. `$1` and `$2` are leaves of the first, and `$3` and `$4` of the second.
const QUERIES: [&str; 28] = [
    "SELECT * FROM $S",
    "SELECT * FROM $S WHERE $1 > 2",
    "SELECT $1, $2 FROM $S",
    "SELECT $1, s FROM $S",
    "SELECT $1 FROM $S WHERE $2 > 3",
    "SELECT p.$1, q.$3 AS e FROM $S p JOIN $O q ON p.$2 = q.$4",
    "SELECT p.* FROM $S p LEFT JOIN $O q ON p.$2 < q.$4",
    "SELECT $1, $3 FROM $S, $O",
    "SELECT $1 FROM $S JOIN (SELECT $2 FROM $O) USING ($2)",
    "SELECT sum($2) AS b FROM $S GROUP BY $1 % 2",
    "SELECT $1, max($2) AS d FROM $S GROUP BY $1 HAVING min($2) > 1",
    "SELECT $1 FROM $S WHERE EXISTS (SELECT 1 FROM $O q WHERE q.$3 = $2)",
    "SELECT * FROM $S WHERE $1 IN (SELECT $3 FROM $O)",
    "SELECT $1, (SELECT max($3) FROM $O) AS e FROM $S",
    "SELECT DISTINCT * FROM $S",
    "SELECT count(*) AS a FROM (SELECT DISTINCT * FROM $S)",
    "SELECT * FROM $S UNION ALL SELECT * FROM $O",
    "SELECT $1 FROM $S EXCEPT SELECT $3 FROM $O",
    "SELECT named_struct('x', $1, 'y', $2) AS s FROM $S",
    "SELECT CAST(s AS STRUCT<y: INT, x: INT>) AS s FROM $S",
    "WITH w AS (SELECT * FROM $S) SELECT $1 - $2 AS a, s.* FROM w",
    "SELECT count(*) AS a FROM (SELECT DISTINCT s FROM $S)",
    "SELECT count(*) AS a FROM (SELECT * FROM $S EXCEPT SELECT * FROM $O)",
    "SELECT sum(r * k) AS a FROM (SELECT $1 AS k, rank() OVER (ORDER BY s) AS r FROM $S)",
    "SELECT CASE WHEN $1 > 3 THEN $2 ELSE $1 END AS c, coalesce($2, $1, 0) AS d FROM $S",
    "SELECT a, b FROM $S AS renamed(a, b, c, s)",
    "SELECT * EXCEPT ($1) FROM $S",
    "SELECT $1, rank() OVER (ORDER BY $2) AS d FROM $S",
];

pub struct World {
    pub lake: Lake,
    pub state: State,
    /// The statements that succeeded, with which a failure can be replayed.
    pub log: Vec<String>,
    random: StdRng,
    views_made: usize,
}

fn pick<T: Clone>(random: &mut StdRng, items: &[T]) -> T {
    items.choose(random).unwrap().clone()
}

impl World {
    pub fn new(seed: u64) -> Self {
        let lake = Lake::new();
        let state = State::of(&lake);
        let mut world =
            Self { lake, state, log: Vec::new(), random: StdRng::seed_from_u64(seed), views_made: 0 };
        world.make_table(TABLES[0]);
        world.make_table(TABLES[1]);
        world.look();
        world
    }

    /// Whether the statement succeeded.
    pub fn run(&mut self, sql: &str) -> bool {
        match self.lake.answer(sql) {
            Ok(_) => self.log.push(sql.to_owned()),
            Err(error) => {
                assert_ne!(
                    error.class().name(),
                    "INTERNAL_ERROR",
                    "{};\n{sql}\n{error}",
                    self.log.join(";\n")
                );
                return false;
            }
        }
        true
    }

    /// Reads the catalog again, and gives its earlier state.
    pub fn look(&mut self) -> State {
        std::mem::replace(&mut self.state, State::of(&self.lake))
    }

    /// Columns differ but overlap, so that joins match some rows. Two rows differ in one column only.
    fn make_table(&mut self, name: &str) {
        let mut names = COLUMNS;
        names.shuffle(&mut self.random);
        let [first, second, third, ..] = names;
        let values: [[u8; 6]; 5] = std::array::from_fn(|_| {
            let mut column = [1, 2, 3, 4, 5, 6];
            column.shuffle(&mut self.random);
            column
        });
        let rows = [(0_usize, 0_usize), (1, 1), (2, 2), (3, 3), (4, 0)].map(|(own, rest)| {
            let [_, b, c, x, y] = values.map(|column| column[rest]);
            format!("({}, {b}, {c}, struct({x}, {y}))", values[0][own])
        });
        let columns = format!("{first} INT, {second} INT, {third} INT, s STRUCT<x: INT, y: INT>");
        assert!(self.run(&format!("CREATE TABLE {name} ({columns})")));
        assert!(self.run(&format!("INSERT INTO {name} VALUES {}", rows.join(", "))));
    }

    /// Drops some of the broken views, and adds sound ones until there are enough.
    pub fn replenish(&mut self) {
        if self.state.tables.is_empty() {
            self.make_table(TABLES[0]);
            self.look();
        }
        let broken = self.state.views.iter().filter(|(_, view)| view.reading.is_none());
        for name in broken.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            if self.random.random_bool(0.3) {
                assert!(self.run(&format!("DROP VIEW {name}")));
                self.state.views.remove(&name);
            }
        }
        while self.state.views.values().filter(|view| view.reading.is_some()).count() < SOUND_VIEWS {
            let (name, mode) = (format!("v{}", self.views_made), pick(&mut self.random, &MODES));
            let list = pick(&mut self.random, &["", "", "", "", " (a)", " (b, a)"]);
            let query = self.query();
            if self.run(&format!("CREATE VIEW {name}{list} WITH SCHEMA {mode} AS {query}")) {
                self.views_made += 1;
                self.state.add_view(&self.lake, name);
            }
        }
    }

    /// It may not resolve.
    fn query(&mut self) -> String {
        let random = &mut self.random;
        let mut sources = self.state.readable();
        // Joins of joins grow fast.
        sources.retain(|(_, reading)| reading.rows.len() <= 25);
        // The first few pass a change on to the views above them.
        let shapes = if random.random_bool(0.3) { &QUERIES[..4] } else { &QUERIES[..] };
        let mut query = pick(random, shapes).to_owned();
        for [source, first, second] in [["$S", "$1", "$2"], ["$O", "$3", "$4"]] {
            let (name, reading) = pick(random, &sources);
            query = query.replace(source, name);
            query = query.replace(first, &pick(random, &reading.leaves));
            query = query.replace(second, &pick(random, &reading.leaves));
        }
        query
    }

    /// A table, one of its leaves, the start of that leaf's path, and a name for a sibling.
    fn target(&mut self) -> (String, String, &'static str, &'static str) {
        let tables: Vec<_> = self.state.tables.iter().collect();
        let (table, reading) = pick(&mut self.random, &tables);
        let leaf = pick(&mut self.random, &reading.leaves);
        let (parent, names) = if leaf.contains('.') { ("s.", &FIELDS[..]) } else { ("", &COLUMNS[..]) };
        let is_free = |name: &&str| !reading.leaves.contains(&format!("{parent}{name}"));
        let free: Vec<&'static str> = names.iter().copied().filter(is_free).collect();
        (table.clone(), leaf, parent, free.choose(&mut self.random).copied().unwrap_or(names[0]))
    }

    fn view(&mut self) -> String {
        pick(&mut self.random, &self.state.views.keys().cloned().collect::<Vec<_>>())
    }

    pub fn cascaded_rename(&mut self) -> String {
        let (table, leaf, _, name) = self.target();
        let free =
            TABLES.into_iter().find(|name| !self.state.tables.contains_key(*name)).unwrap_or(TABLES[0]);
        match self.random.random_range(0..5) {
            0 => format!("ALTER TABLE {table} RENAME TO {free} CASCADE"),
            _ => format!("ALTER TABLE {table} RENAME COLUMN {leaf} TO {name} CASCADE"),
        }
    }

    /// A few changes, each drawn for the catalog as it is before the script, so that some are invalid.
    pub fn script(&mut self) -> Vec<String> {
        (0..self.random.random_range(1..=2)).flat_map(|_| self.change()).collect()
    }

    fn change(&mut self) -> Vec<String> {
        let (table, leaf, parent, name) = self.target();
        let alter = |changes: &[String]| -> Vec<String> {
            changes.iter().map(|change| format!("ALTER TABLE {table} {change}")).collect()
        };
        let rename =
            |from: &str, to: &str| format!("RENAME COLUMN {from} TO {}", to.trim_start_matches("s."));
        let (drop, sibling) = (format!("DROP COLUMN {leaf}"), format!("{parent}{name}"));
        match self.random.random_range(0..20) {
            0 | 1 => alter(&[format!("ADD COLUMN {sibling} INT DEFAULT 3")]),
            2 => alter(&[format!("ADD COLUMN {sibling} INT FIRST")]),
            3 | 4 => alter(&[drop]),
            5 | 6 => alter(&[rename(&leaf, name)]),
            7 | 8 => alter(&[format!("ALTER COLUMN {leaf} TYPE BIGINT")]),
            9 | 10 => alter(&[format!("ALTER COLUMN {leaf} FIRST")]),
            11 => alter(&[drop, format!("ADD COLUMN {leaf} INT")]),
            12 => alter(&[drop, format!("UNDROP COLUMN {leaf}")]),
            13 | 14 => {
                let mut leaves = self.state.tables[&table].leaves.clone();
                leaves.retain(|other| other.contains('.') == leaf.contains('.'));
                let other = pick(&mut self.random, &leaves);
                alter(&[
                    rename(&leaf, "spare"),
                    rename(&other, &leaf),
                    rename(&format!("{parent}spare"), &other),
                ])
            }
            15 => vec![self.cascaded_rename()],
            16 => {
                let [first, second] = [0, 1].map(|_| pick(&mut self.random, &TABLES));
                vec![
                    format!("ALTER TABLE {table} RENAME TO {first}"),
                    format!("ALTER TABLE {second} RENAME TO {table}"),
                ]
            }
            17 => vec![format!("DROP VIEW {}", self.view())],
            18 => vec![format!("ALTER VIEW {} AS {}", self.view(), self.query())],
            _ if self.random.random_bool(0.5) => vec![format!("ALTER VIEW {} REFRESH", self.view())],
            _ => vec![format!("ALTER VIEW {} WITH SCHEMA {}", self.view(), pick(&mut self.random, &MODES))],
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("These statements came first:\n{};", self.log.join(";\n"));
        }
    }
}
