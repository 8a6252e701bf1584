//! No statement of a confined session reads, writes or deletes outside its folders.

use std::os::unix::fs::symlink;

use nunatak_engine::{Options, Session};
use serde_json::json;

use crate::lake::{Lake, wait};

const REFUSED: &str = "PATH_NOT_ALLOWED";

/// Holds the table `t` and a file of each format, and has a free session.
fn outside() -> Lake {
    let lake = Lake::with(&["CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)"]);
    for format in ["csv", "json", "parquet"] {
        lake.run(&format!("COPY (TABLE t) TO '{}/in/f.{format}'", lake.path().display()));
    }
    lake
}

fn confine(mut lake: Lake, folders: &[String]) -> Lake {
    lake.session = wait(Session::open_with(Options::new(lake.path()).confined(folders.to_vec()))).unwrap();
    lake
}

#[test]
fn files_outside_are_not_read_in_place_or_loaded() {
    let (outside, lake) = (outside(), confine(Lake::new(), &[]));
    lake.run("CREATE TABLE t (id INT)");
    let (there, here) = (outside.path().display(), lake.path().display());
    let sibling = outside.path().file_name().unwrap().display();
    symlink(outside.path().join("in"), lake.path().join("door")).unwrap();
    for format in ["csv", "json", "parquet"] {
        for (folder, target) in [("files", format!("in/f.{format}")), ("folders", "in".into())] {
            let folder = lake.path().join(format!("{folder}-{format}"));
            std::fs::create_dir(&folder).unwrap();
            symlink(outside.path().join(target), folder.join("link")).unwrap();
        }
        for path in [
            format!("{there}/in/f.{format}"),
            format!("file://{there}/in/f.{format}"),
            format!("{there}/absent"),
            format!("{there}/*/*.{format}"),
            format!("{there}/**/f.{format}"),
            format!("{here}/../{sibling}/in/f.{format}"),
            format!("{here}/door/f.{format}"),
            format!("{here}/d*/f.{format}"),
            format!("{here}/files-{format}"),
            format!("{here}/folders-{format}"),
            format!("{here}/catalog.db"),
            format!("{here}/catalog.d?"),
            "Cargo.toml".into(),
        ] {
            for sql in [
                format!("SELECT * FROM {format}.`{path}`"),
                format!("CREATE VIEW v AS SELECT * FROM {format}.`{path}`"),
                format!("COPY INTO t FROM '{path}' FILEFORMAT = {format}"),
                format!("COPY INTO t FROM '{path}' FILEFORMAT = {format} VALIDATE"),
            ] {
                let error = lake.refuses(&sql, REFUSED);
                assert!(path.contains(&there.to_string()) || !error.message().contains(&there.to_string()));
            }
        }
    }
    assert_eq!(lake.value("SELECT count(*) FROM t"), 0);
}

#[test]
fn a_view_does_not_lend_its_files() {
    let (outside, lake) = (outside(), Lake::new());
    let folder = format!("{}/in", outside.path().display());
    for format in ["csv", "json", "parquet"] {
        lake.run(&format!("CREATE VIEW of_{format} AS SELECT * FROM {format}.`{folder}/f.{format}`"));
    }
    let lake = confine(lake, &[]);
    for format in ["csv", "json", "parquet"] {
        lake.refuses(&format!("TABLE of_{format}"), REFUSED);
    }
    let lake = confine(lake, &[folder]);
    for format in ["csv", "json", "parquet"] {
        assert_eq!(lake.rows(&format!("SELECT * FROM of_{format} ORDER BY id")), json!([[1], [2]]));
    }
}

#[test]
fn nothing_is_written_outside() {
    let (outside, lake) = (outside(), confine(Lake::new(), &[]));
    let (there, here) = (outside.path().display(), lake.path().display());
    lake.run_all(&["CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)"]);
    symlink(outside.path(), lake.path().join("door")).unwrap();
    symlink(outside.path().join("in/f.csv"), lake.path().join("link.csv")).unwrap();
    let before = outside.files();
    for path in [
        format!("{there}/in/f.csv"),
        format!("file:{there}/new/f.csv"),
        format!("{here}/door/new/f.csv"),
        format!("{here}/link.csv"),
        format!("{here}/catalog.db-journal"),
    ] {
        lake.refuses(&format!("COPY (TABLE t) TO '{path}' FILEFORMAT = CSV"), REFUSED);
    }
    lake.refuses(
        &format!("ALTER TABLE t SET TBLPROPERTIES ('write.metadata.path' = '{there}/new')"),
        REFUSED,
    );
    lake.run(&format!("ALTER TABLE t SET TBLPROPERTIES ('write.data.path' = '{there}/new')"));
    for sql in ["INSERT INTO t VALUES (3)", "UPDATE t SET id = 3 WHERE id = 1", "DELETE FROM t WHERE id = 1"]
    {
        lake.refuses(sql, REFUSED);
    }
    assert_eq!(outside.files(), before);
    assert!(!outside.path().join("new").exists());

    lake.run(&format!("COPY (TABLE t) TO '{here}/out/f.csv'"));
    assert_eq!(lake.value(&format!("SELECT sum(id) FROM csv.`{here}/out`")), 3);
}

#[test]
fn a_table_does_not_lend_its_files() {
    let (outside, lake) = (outside(), Lake::new());
    let away = format!("'{}/lent'", outside.path().display());
    lake.run_all(&[
        &format!("CREATE TABLE data (id INT) TBLPROPERTIES ('write.data.path' = {away})"),
        "INSERT INTO data VALUES (1)",
        "CREATE TABLE deletes (id INT) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')",
        "INSERT INTO deletes VALUES (1), (2)",
        &format!("ALTER TABLE deletes SET TBLPROPERTIES ('write.data.path' = {away})"),
        "DELETE FROM deletes WHERE id = 1",
        &format!("CREATE TABLE manifests (id INT) TBLPROPERTIES ('write.metadata.path' = {away})"),
        "INSERT INTO manifests VALUES (1)",
        "ALTER TABLE manifests UNSET TBLPROPERTIES ('write.metadata.path')",
    ]);
    let (lake, before) = (confine(lake, &[]), outside.files());
    for table in ["data", "deletes", "manifests"] {
        lake.refuses(&format!("SELECT sum(id) FROM {table}"), REFUSED);
        lake.refuses(&format!("CREATE TABLE copy AS TABLE {table}"), REFUSED);
    }
    lake.refuses("DROP TABLE manifests PURGE", REFUSED);
    lake.refuses(&format!("CALL system.remove_orphan_files('data', location => {away})"), REFUSED);
    lake.run_all(&["DROP TABLE data PURGE", "DROP TABLE deletes PURGE"]);
    assert_eq!(outside.files(), before);
}

#[test]
fn a_table_outside_is_not_registered_or_purged() {
    let (outside, lake) = (outside(), confine(Lake::new(), &[]));
    let register = |file: &str| format!("CALL system.register_table('t', '{file}')");
    lake.refuses(&register(outside.object("t").metadata_location()), REFUSED);

    let before = outside.files();
    lake.run(&register(&lake.put("copy/metadata/1.metadata.json", outside.metadata("t").to_string())));
    lake.run("SET nunatak.deleteRegisteredFiles = true");
    for sql in [
        "TABLE t",
        "INSERT INTO t VALUES (3)",
        "ALTER TABLE t ADD COLUMN n INT",
        "CALL system.remove_orphan_files('t')",
        "DROP TABLE t PURGE",
    ] {
        lake.refuses(sql, REFUSED);
    }
    lake.run("DROP TABLE t");
    assert_eq!(outside.files(), before);
}
