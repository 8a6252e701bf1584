//! Loads by the binary: the example in the manual, and loaders that are killed.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::client::{Client, draw};
use crate::support::{Finished, Folder};

/// Each `$` line in a `console` block is run in one folder, and must print the lines after it.
#[test]
fn the_example_in_the_manual_prints_what_it_shows() {
    let page = include_str!("../../../../docs/loading.md");
    let programs = Path::new(env!("CARGO_BIN_EXE_nunatak")).parent().unwrap();
    let folder = Folder::new();
    let blocks = page.split("```console").skip(1).filter_map(|rest| rest.split("\n```").next());
    let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    assert!(steps.len() > 3);
    for step in steps {
        let step = step.replace("\\\n", "");
        let (command, shown) = step.split_once('\n').unwrap_or((&step, ""));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(folder.path()).env_clear();
        shell.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        assert_eq!(Finished::of(&mut shell).stdout.trim_end(), shown.trim_end(), "{command}");
    }
}

#[test]
fn each_file_is_loaded_once_whenever_the_loader_is_killed() {
    const LOAD: &str = "COPY INTO t FROM '*.csv' FILEFORMAT = CSV COPY_OPTIONS ('mergeSchema' = 'true')";
    let folder = Folder::new();
    folder.sql("json", "CREATE TABLE t (id INT)").exits(0);
    // How long a load takes only spreads the kills over it. Any moment must do.
    let mut length = Duration::ZERO;
    for round in 0..12_usize {
        for id in [2 * round, 2 * round + 1] {
            folder.write(&format!("{id}.csv"), format!("id,c{round}\n{id},x\n"));
        }
        let mut client = Client::start(&folder, &[]);
        client.run("SELECT 1");
        client.send(LOAD);
        std::thread::sleep(length * u32::try_from(30 + draw(round, 90)).unwrap() / 100);
        client.0.child.kill().unwrap();
        let is_acknowledged = client.0.wait().stdout.ends_with('\n');

        let mut client = Client::start(&folder, &[]);
        let has_column = client.values("SHOW COLUMNS IN t").len() == round + 2;
        assert!(has_column || !is_acknowledged, "round {round}");
        let start = Instant::now();
        assert_eq!(client.rows(LOAD)[0][0], if has_column { 0 } else { 2 }, "round {round}");
        length = length.max(start.elapsed());
        let count = 2 * round + 2;
        assert_eq!(client.rows("SELECT count(*), count(DISTINCT id) FROM t"), json!([[count, count]]));
    }
}

#[test]
fn check_tells_what_a_load_would_add() {
    let folder = Folder::new();
    folder.sql("json", "CREATE TABLE t (id INT)").exits(0);
    folder.write("a.csv", "id,zip\n1,01234\n");
    let script = "COPY INTO t FROM 'a.csv' FILEFORMAT = CSV COPY_OPTIONS ('mergeSchema' = 'true'); \
                  INSERT WITH SCHEMA EVOLUTION INTO t BY NAME SELECT 3000000000 AS id";
    assert_eq!(
        folder.run(&["check", "-c", script]).exits(0).stderr,
        "notice: The load would add 1 row from 1 file, and skip 0 loaded earlier.\n\
         notice: The schema would change: added zip STRING.\n\
         notice: The schema would change: widened id from INT to BIGINT.\n"
    );
}
