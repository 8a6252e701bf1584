//! Pages that are generated from the code. `UPDATE_DOCS=1` rewrites them.

use std::path::Path;

#[test]
fn the_function_list_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/functions.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let introduction = page.split("\n## ").next().unwrap();
    let current = format!("{introduction}{}", nunatak_dialect::function_reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, current).unwrap();
    } else {
        assert!(page == current, "docs/functions.md is out of date: run this test with UPDATE_DOCS=1");
    }
}
