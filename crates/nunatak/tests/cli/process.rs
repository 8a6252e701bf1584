//! Pipes and signals.

use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::support::{Finished, Folder, Running};

const ENDLESS: &str = "SELECT id FROM range(1000000000000000)";

fn press_ctrl_c(process: &Running) {
    let kill = Command::new("sh").args(["-c", "kill -INT $0", &process.child.id().to_string()]).status();
    assert!(kill.unwrap().success());
}

fn parquet_files(folder: &Path) -> usize {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.map(|path| usize::from(path.to_string_lossy().contains(".parquet")) + parquet_files(&path)).sum()
}

#[test]
fn a_closed_pipe_ends_the_process_quietly() {
    for format in ["table", "csv", "json"] {
        let folder = Folder::new();
        let mut process = folder.start(&["sql", "--format", format, "--keep-going", "-c", ENDLESS]);
        process.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        assert_eq!(process.wait().exits(141).stderr, "", "{format}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let run = Finished::of(Folder::new().command(&["sql", "-c", "SELECT 1"]).stdout(full)).exits(1);
    assert!(run.stderr.contains("No space left"), "{run:?}");
}

#[test]
fn ctrl_c_cancels_a_query_and_the_rest_of_the_script() {
    let folder = Folder::new();
    let sql = format!("{ENDLESS}; SELECT 1");
    let mut process = folder.start(&["sql", "--format", "json", "--keep-going", "-c", &sql]);
    let mut start = [0; 10];
    process.stdout.as_mut().unwrap().read_exact(&mut start).unwrap();
    press_ctrl_c(&process);
    let mut run = process.wait().exits(130);
    run.stdout.insert_str(0, std::str::from_utf8(&start).unwrap());
    assert_eq!(run.outcomes(), json!(["QUERY_CANCELLED"]));
}

#[test]
fn ctrl_c_during_a_write_leaves_no_table_and_no_file() {
    let folder = Folder::new();
    let create =
        format!("CREATE TABLE t TBLPROPERTIES ('write.target-file-size-bytes' = '100000') AS {ENDLESS}");
    let mut process = folder.start(&["sql", "-c", &create]);
    while parquet_files(folder.path()) == 0 {
        assert_eq!(process.child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    press_ctrl_c(&process);
    assert!(process.wait().exits(130).stderr.contains("QUERY_CANCELLED"));
    assert_eq!(parquet_files(folder.path()), 0);
    assert_eq!(folder.sql("json", "SHOW TABLES").outcomes(), json!([[]]));
}

#[test]
fn ctrl_c_ends_a_wait_for_input() {
    let folder = Folder::new();
    let mut process = folder.start(&["sql", "--format", "json"]);
    process.send("SELECT 1;");
    process.line();
    press_ctrl_c(&process);
    process.wait().exits(130);
}

#[test]
fn a_second_ctrl_c_ends_a_process_that_nobody_reads() {
    let folder = Folder::new();
    let mut process = folder.start(&["sql", "--format", "csv", "-c", "SELECT repeat('x', 4000000) AS a"]);
    process.line();
    // Signals that come close together count as one.
    while process.child.try_wait().unwrap().is_none() {
        press_ctrl_c(&process);
        std::thread::sleep(Duration::from_millis(50));
    }
    process.wait().exits(130);
}
