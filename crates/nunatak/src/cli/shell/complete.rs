//! What Tab offers. The statement is unfinished, so this goes by words and does not parse.

use super::commands;
use crate::cli::terminal::is_control;

const KEYWORDS: &str = "\
    ADD AFTER ALL ALTER AND ANTI ARRAY AS ASC BEGIN BETWEEN BIGINT BINARY BINDING BOOLEAN BY CALL CASCADE \
    CASE CAST COLUMN COLUMNS COMMENT COMMIT COMPENSATION CREATE CROSS CUBE DATE DECIMAL DEFAULT DELETE \
    DEPENDENTS DESC DESCRIBE DISTINCT DOUBLE DROP ELSE END EVOLUTION EXCEPT EXISTS EXPLAIN EXTENDED FALSE \
    FILTER FIRST FLOAT FROM FULL GROUP HAVING IF ILIKE IN INNER INSERT INT INTERSECT INTERVAL INTO IS JOIN \
    LAST LATERAL LEFT LIKE LIMIT MAP MATCHED MERGE NAMESPACE NAMESPACES NOT NULL NULLS OF OFFSET ON OR ORDER \
    OUTER OVER PARTITION PARTITIONED REFRESH RENAME REPLACE RIGHT ROLLBACK ROLLUP SCHEMA SELECT SEMI SET \
    SHOW STRING STRUCT TABLE TABLES TBLPROPERTIES TEMPORARY THEN TIMESTAMP TIMESTAMP_NTZ TO TRUE TRUNCATE \
    TYPE UNDROP UNION UNSET UPDATE USE USING VALUES VIEW VIEWS WHEN WHERE WINDOW WITH";

/// The words that a table's name follows.
const BEFORE_TABLE: &str = "FROM JOIN INTO TABLE VIEW UPDATE DESCRIBE DESC";
/// The words that end a list of tables.
const AFTER_TABLES: &str = "SELECT WHERE GROUP HAVING ORDER LIMIT WINDOW";

/// Where the word at the cursor starts, and what it could become.
///
/// `names` gives the names in the catalog, with the columns of the tables that it is passed.
pub fn candidates(
    entry: &str,
    cursor: usize,
    names: impl Fn(&[String]) -> Vec<String>,
) -> (usize, Vec<String>) {
    let before = entry.get(..cursor).unwrap_or(entry);
    if before.starts_with('\\') && !before.contains(' ') {
        return (0, matching(commands::NAMES.map(str::to_owned), before));
    }
    if before.rsplit('\n').next().is_some_and(|line| line.trim().is_empty()) {
        return (cursor, vec!["    ".to_owned()]);
    }
    let typed = words(before).pop().filter(|word| before.ends_with(word) && *word != ",").unwrap_or("");
    let start = before.len() - typed.len();

    let known = names(&tables(entry));
    let mut found = matching(known.iter().cloned(), typed);
    if let Some((_, last)) = typed.rsplit_once('.') {
        if found.is_empty() {
            // What is before the dot is an alias or a table, so a column follows.
            let others = names(&[]);
            let columns = matching(known.iter().filter(|name| !others.contains(name)).cloned(), last);
            return (before.len() - last.len(), columns);
        }
    } else if !typed.is_empty() && (found.is_empty() || !names_a_table(&before[..start])) {
        let lower = typed.chars().all(|c| !c.is_uppercase());
        let keywords =
            KEYWORDS.split(' ').map(|word| if lower { word.to_lowercase() } else { word.to_owned() });
        let keywords = matching(keywords, typed);
        found.retain(|name| !is_one_of(name, KEYWORDS));
        found.extend(keywords);
        found.sort_by_key(|name| name.to_lowercase());
    }
    (start, found)
}

/// Whether a table's name comes after this text, so that keywords would only be in the way.
fn names_a_table(before: &str) -> bool {
    words(before).last().is_some_and(|word| is_one_of(word, "FROM JOIN INTO TABLE VIEW"))
}

/// The names that start with what was typed, whatever the case and the quoting.
fn matching(names: impl IntoIterator<Item = String>, typed: &str) -> Vec<String> {
    let plain = |name: &str| name.replace('`', "").to_lowercase();
    let typed = plain(typed);
    let mut found: Vec<_> = names
        .into_iter()
        .filter(|name| plain(name).starts_with(&typed) && !name.contains(is_control))
        .collect();
    found.sort();
    found.dedup();
    found
}

/// The names that the entry uses as tables.
fn tables(entry: &str) -> Vec<String> {
    let mut tables = Vec::new();
    let (mut in_list, mut table_follows) = (false, false);
    for word in words(entry) {
        if is_one_of(word, BEFORE_TABLE) {
            (in_list, table_follows) = (in_list || word.eq_ignore_ascii_case("FROM"), true);
        } else if is_one_of(word, AFTER_TABLES) {
            (in_list, table_follows) = (false, false);
        } else if word == "," {
            table_follows = in_list;
        } else if std::mem::take(&mut table_follows) {
            tables.push(word.to_owned());
        }
    }
    tables
}

fn is_one_of(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The commas and the names, each with its dots and backticks.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let (mut start, mut quoted) = (0, false);
    for (at, c) in text.char_indices() {
        quoted ^= c == '`';
        if !(quoted || c.is_alphanumeric() || matches!(c, '_' | '.' | '`')) {
            words.extend([&text[start..at], if c == ',' { "," } else { "" }]);
            start = at + c.len_utf8();
        }
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}
