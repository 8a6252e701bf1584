//! Valid statements with a few tokens changed get an answer or a proper error, never `INTERNAL_ERROR`.
//!
//! `FUZZ_SEEDS=100..200` tries other seeds.

use rand::prelude::*;

use crate::lake::Lake;
use crate::seeds;

const MUTANTS_PER_SEED: usize = 400;

const SETUP: [&str; 4] = [
    "CREATE TABLE t (a INT, b STRING, d DECIMAL(5, 2), x DOUBLE, day DATE, s STRUCT<p: INT, q: STRING>,
       l ARRAY<INT>, m MAP<STRING, INT>)",
    "INSERT INTO t VALUES (1, 'x', 1.5, 0.5, DATE '2024-02-29', struct(1, 'y'), array(1, NULL), map('k', 1)),
       (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    "CREATE TABLE u AS SELECT 1L AS a, 'x' AS c",
    "CREATE VIEW v WITH SCHEMA EVOLUTION AS SELECT * FROM t",
];

/// Tokens are separated by spaces.
const QUERIES: [&str; 24] = [
    "SELECT a + 1 AS n , n * d , - x , b || 'z' FROM t WHERE a BETWEEN 0 AND 5 AND b LIKE 'x%' \
     ORDER BY n DESC LIMIT 3",
    "SELECT DISTINCT s . p , l [ 0 ] , m [ 'k' ] FROM v WHERE s IS NOT NULL ORDER BY 1 NULLS LAST",
    "SELECT b , count ( * ) , sum ( DISTINCT d ) , max ( s ) FROM t GROUP BY b HAVING count ( a ) > 0 ORDER BY min ( x )",
    "SELECT a , grouping ( a ) , avg ( x ) FILTER ( WHERE a > 1 ) FROM t GROUP BY ROLLUP ( a , b )",
    "SELECT day , collect_list ( l ) FROM t GROUP BY ALL ORDER BY ALL",
    "SELECT * FROM t FULL JOIN u USING ( a ) WHERE c <=> b",
    "SELECT t . * , u . c FROM t LEFT JOIN u ON t . a = u . a AND b <> c",
    "SELECT * EXCEPT ( l , m ) FROM t LEFT ANTI JOIN u ON t . a < u . a",
    "SELECT a , ( SELECT max ( c ) FROM u WHERE u . a = t . a ) FROM t WHERE a NOT IN ( SELECT a FROM u )",
    "SELECT a FROM t WHERE EXISTS ( SELECT 1 FROM u WHERE c = b ) OR a IN ( 1 , 2 , NULL )",
    "SELECT * FROM t , LATERAL ( SELECT c FROM u WHERE u . a = t . a LIMIT 1 ) AS z",
    "SELECT a , b FROM t UNION ALL SELECT a , c FROM u EXCEPT SELECT 1 , 'x' ORDER BY a",
    "SELECT s , l FROM t INTERSECT ALL SELECT s , l FROM v",
    "WITH w ( n ) AS ( SELECT a FROM t ) SELECT * FROM w AS i CROSS JOIN w AS j LIMIT 2 OFFSET 1",
    "WITH RECURSIVE r ( n ) AS ( SELECT a FROM t UNION ALL SELECT n + 1 FROM r WHERE n < 3 ) SELECT * FROM r",
    "SELECT sum ( a ) OVER ( PARTITION BY b ORDER BY a ROWS BETWEEN 1 PRECEDING AND CURRENT ROW ) FROM t",
    "SELECT rank ( ) OVER w , lag ( s , 1 ) OVER w FROM t WINDOW w AS ( ORDER BY day )",
    "SELECT count ( x ) OVER ( ORDER BY d RANGE BETWEEN 1 PRECEDING AND 2 FOLLOWING ) FROM t",
    "SELECT e , s . * FROM t LATERAL VIEW OUTER explode ( l ) z AS e",
    "SELECT a , explode ( m ) FROM t",
    "SELECT CASE a WHEN 1 THEN d ELSE x END , coalesce ( b , 'z' ) , CAST ( s AS STRING ) , TRY_CAST ( b AS INT ) FROM t",
    "SELECT transform ( l , e -> e + a ) , named_struct ( 'f' , day + INTERVAL 1 DAY ) , array ( a , d ) FROM t",
    "SELECT * FROM VALUES ( 1 , 'x' ) , ( 2.5 , NULL ) AS z ( i , j ) , range ( 1 , 3 )",
    "EXPLAIN SELECT extract ( YEAR FROM day ) , substring ( b FROM 1 FOR 2 ) , a :: BIGINT FROM v",
];

const COMMANDS: [&str; 20] = [
    "CREATE OR REPLACE TABLE n ( a INT NOT NULL DEFAULT 1 COMMENT 'c' , s STRUCT < p : DATE > DEFAULT { } )",
    "CREATE OR REPLACE TABLE o TBLPROPERTIES ( 'format-version' = '2' ) AS SELECT a , s , m FROM t",
    "CREATE OR REPLACE VIEW w ( i , j ) WITH SCHEMA TYPE EVOLUTION AS SELECT a , s FROM v",
    "CREATE OR REPLACE TEMPORARY VIEW z AS SELECT NULL AS n , array ( ) AS e",
    "ALTER VIEW v WITH SCHEMA BINDING",
    "INSERT INTO t ( a , s , l ) VALUES ( DEFAULT , named_struct ( 'p' , 1 ) , array ( 1 ) )",
    "INSERT INTO u BY NAME SELECT a , b AS c FROM t LIMIT 1",
    "ALTER TABLE t ADD COLUMNS IF NOT EXISTS ( s . r DECIMAL ( 5 , 2 ) DEFAULT 1.5 FIRST , e MAP < INT , INT > )",
    "ALTER TABLE t ALTER COLUMN a TYPE BIGINT SET DEFAULT 2 , l . element TYPE BIGINT , b AFTER d",
    "ALTER TABLE u ALTER COLUMN a SET NOT NULL",
    "ALTER TABLE t DROP COLUMN IF EXISTS s . r , e",
    "ALTER TABLE t RENAME COLUMN s . q TO r",
    "DELETE FROM u WHERE a IN ( SELECT a FROM t WHERE b IS NULL )",
    "UPDATE t SET a = a + 1 , s . p = DEFAULT WHERE b = 'x'",
    "MERGE INTO u USING t ON u . a = t . a WHEN MATCHED AND x > 0 THEN UPDATE SET c = b \
     WHEN NOT MATCHED THEN INSERT ( a ) VALUES ( 7 )",
    "DESCRIBE TABLE EXTENDED t",
    "SHOW CREATE TABLE v",
    "SHOW SCHEMA HISTORY t",
    "SHOW TABLES IN default LIKE 't*'",
    "CALL system . register_table ( table => 'r' , metadata_file => 'absent' )",
];

const AWKWARD_TOKENS: [&str; 14] = [
    "NULL",
    "0",
    "-1",
    "2147483647",
    "1e308",
    "''",
    "``",
    "é",
    "'",
    "*",
    "true",
    "X'FF'",
    "array()",
    "map()",
];

/// Tokens of one kind can often stand for each other, which gets a mutant past the parser.
fn kind(token: &str) -> u8 {
    match token.chars().next().unwrap() {
        'A'..='Z' if token != "NULL" => 0,
        'a'..='z' if token.len() > 3 => 1,
        '(' | ')' | ',' | '.' | '[' | ']' => 2,
        first if first.is_alphanumeric() || first == '\'' => 3,
        _ => 4,
    }
}

fn mutant(statement: &str, pool: &[&str], random: &mut StdRng) -> String {
    let mut tokens: Vec<&str> = statement.split(' ').collect();
    for _ in 0..*[1, 1, 1, 2].choose(random).unwrap() {
        let (at, other) = (random.random_range(0..tokens.len()), random.random_range(0..tokens.len()));
        match random.random_range(0..12) {
            0 => drop(tokens.remove(at)),
            1 => tokens.insert(at, pool.choose(random).unwrap()),
            2 => tokens.swap(at, other),
            3 => tokens.truncate(at + 2),
            _ => {
                let values = (0..tokens.len()).filter(|at| kind(tokens[*at]) == 3);
                let at = values.choose(random).filter(|_| random.random_bool(0.6)).unwrap_or(at);
                let alike = pool.iter().filter(|token| kind(token) == kind(tokens[at]));
                let awkward = AWKWARD_TOKENS.choose(random).filter(|_| random.random_bool(0.2));
                tokens[at] = awkward.or(alike.choose(random)).unwrap();
            }
        }
    }
    tokens.join(" ")
}

fn fuzz(statements: &[&str]) {
    let pool: Vec<_> = QUERIES.iter().chain(&COMMANDS).flat_map(|statement| statement.split(' ')).collect();
    let (mut answered, mut failures) = (0, Vec::new());
    for seed in seeds("FUZZ_SEEDS", 0..3) {
        let (lake, mut random) = (Lake::with(&SETUP), StdRng::seed_from_u64(seed));
        for _ in 0..MUTANTS_PER_SEED {
            let sql = mutant(statements.choose(&mut random).unwrap(), &pool, &mut random);
            // The row count of `range` is the one thing that a mutant can make endless.
            if sql.contains("range") && sql.contains("2147483647") {
                continue;
            }
            match lake.answer(&sql) {
                Ok(_) => answered += 1,
                Err(error) if ["INTERNAL_ERROR", "EXECUTION_FAILED"].contains(&error.class().name()) => {
                    failures.push(format!("seed {seed}: {sql}\n  {}", error.message()));
                }
                Err(_) => {}
            }
        }
    }
    assert!(failures.is_empty(), "{}\n\n{} mutants failed", failures.join("\n"), failures.len());
    assert!(answered > MUTANTS_PER_SEED / 10, "only {answered} mutants were valid");
}

#[test]
fn the_originals_are_valid() {
    let lake = Lake::with(&SETUP);
    lake.run_all(&QUERIES);
    let (refused, commands) = COMMANDS.split_last().unwrap();
    lake.run_all(commands);
    lake.refuses(refused, "INVALID_INPUT");
}

#[test]
fn queries() {
    fuzz(&QUERIES);
}

#[test]
fn commands() {
    fuzz(&COMMANDS);
}
