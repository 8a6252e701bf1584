//! What was typed in earlier runs. The shell works without it, so no failure here is an error.

use std::fs::DirBuilder;
use std::path::PathBuf;

use super::editor::Editor;

/// The history file, if there is a place for one.
pub struct History(Option<PathBuf>);

impl History {
    pub fn load(editor: &mut Editor) -> Self {
        let state =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let file = state.map(|state| state.join("nunatak/history"));
        if let Some(file) = &file {
            let _ = editor.load_history(file);
        }
        Self(file)
    }

    /// Saves at once, so that shells side by side, or one that is killed, lose nothing.
    pub fn add(&self, editor: &mut Editor, entry: &str) {
        let _ = editor.add_history_entry(entry.trim());
        let Some(file) = &self.0 else { return };
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        if file.parent().is_some_and(|folder| folders.recursive(true).create(folder).is_ok()) {
            // rustyline makes the file with mode 0600.
            let _ = editor.append_history(file);
        }
    }
}
