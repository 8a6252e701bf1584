//! The statement that `SHOW CREATE TABLE` prints makes the same table or view again.

use serde_json::Value;

use crate::lake::Lake;
use crate::view_storage::{MODES, current_version};

fn recreated(original: &Lake, name: &str, setup: &[&str]) -> Lake {
    let statement = original.value(&format!("SHOW CREATE TABLE {name}"));
    let copy = Lake::with(setup);
    copy.run(statement.as_str().unwrap());
    assert_eq!(copy.value(&format!("SHOW CREATE TABLE {name}")), statement);
    copy
}

#[test]
fn tables() {
    for definition in [
        r"(id INT NOT NULL COMMENT 'it\'s \\ \n', `a``b.c` STRING DEFAULT '\'\\%\u0000') COMMENT '\''",
        "(l ARRAY<STRUCT<`x y`: INT NOT NULL DEFAULT 1 COMMENT 'c'> NOT NULL>, m MAP<STRING, DATE NOT NULL>)",
        "(a INT DEFAULT -2147483648, b BIGINT DEFAULT -9223372036854775808, c DECIMAL(38, 38) DEFAULT 0.1)",
        "(a FLOAT DEFAULT 0.1, b DOUBLE DEFAULT -0.0D, c DOUBLE DEFAULT 'NaN', d FLOAT DEFAULT '-Infinity')",
        "(a FLOAT DEFAULT 3.4028235e38, b DOUBLE DEFAULT 4.9e-324, c FLOAT DEFAULT -0.0F, d DOUBLE DEFAULT 1e22)",
        "(a TIMESTAMP DEFAULT '2024-10-27 02:30:00.5+01:00', b TIMESTAMP_NTZ DEFAULT '0001-01-01')",
        "(s STRUCT<a: INT DEFAULT 1> DEFAULT {}, b BOOLEAN DEFAULT false, c BINARY DEFAULT X'')",
        "(a INT) TBLPROPERTIES ('format-version' = '2', 'it\\'s' = '')",
        "(`select` INT, `from` INT, `not` INT, `default` INT)",
        "(`values` INT, `null` STRUCT<`comment`: INT, `not`: INT>)",
    ] {
        let original = Lake::with(&["SET TIME ZONE 'Europe/Oslo'", &format!("CREATE TABLE t {definition}")]);
        let (copy, original) = (recreated(&original, "t", &[]).metadata("t"), original.metadata("t"));
        for key in ["schemas", "properties", "format-version"] {
            assert_eq!(copy[key], original[key], "{definition}");
        }
    }
}

#[test]
fn views() {
    let table = ["CREATE TABLE t (id INT COMMENT 'key', s STRUCT<a: INT>)"];
    let stored = |lake: &Lake| -> [Value; 3] {
        let metadata = lake.metadata("v");
        [&metadata["schemas"], &metadata["properties"], &current_version(&metadata)["representations"]]
            .map(Value::clone)
    };
    for mode in MODES {
        for clauses in
            ["", "(id, s)", r"(`p q` COMMENT 'it\'s', r) COMMENT 'a view' TBLPROPERTIES ('k' = 'v')"]
        {
            let original = Lake::with(&table);
            original.run(&format!("CREATE VIEW v {clauses} WITH SCHEMA {mode} AS SELECT * -- all\nFROM t"));
            assert_eq!(stored(&recreated(&original, "v", &table)), stored(&original), "{clauses} {mode}");
        }
    }
}
