//! Locations, and files that are whole or absent.

use std::sync::Arc;

use bytes::Bytes;
use nunatak_catalog::{Error, ErrorKind, Storage, UncommittedFiles};

#[tokio::test]
async fn locations_are_literal_text_in_any_spelling() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Storage::local());
    for name in
        ["a%20b", "a b", "q?x=1#2", "表é", "back\\slash", "c:", "new\nline", "*[{}]", "%2E%2E", "up/../down"]
    {
        let parent = format!("{}/{name}", folder.path().display());
        let file = format!("{parent}/in/f.json");
        storage.write(&file, Bytes::from(name)).await.unwrap();
        assert_eq!(std::fs::read_to_string(&file).unwrap(), name);
        for scheme in ["", "file:", "file://", "file://localhost"] {
            let location = format!("{scheme}{file}");
            assert_eq!(storage.read(&location).await.unwrap(), name);
            let listed = storage.list(&format!("{scheme}{parent}/")).await.unwrap();
            assert_eq!(listed.iter().map(|file| &file.location).collect::<Vec<_>>(), [&location]);
        }
        assert!(Arc::ptr_eq(&storage.resolve(&file).unwrap().0, &storage.resolve(&parent).unwrap().0));
        storage.delete(&file).await.unwrap();
        storage.delete(&file).await.unwrap();
        assert!(!storage.exists(&file).await.unwrap());
    }
}

#[tokio::test]
async fn errors_name_the_location() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Storage::local());
    let missing = format!("{}/no/such", folder.path().display());
    for (location, kind) in [
        ("ftp://x/y", ErrorKind::Unsupported),
        ("relative/path", ErrorKind::InvalidInput),
        ("file://relative/path", ErrorKind::InvalidInput),
        (&missing, ErrorKind::MissingFile),
        (&format!("{missing}\t/file"), ErrorKind::MissingFile),
    ] {
        let error = storage.read(location).await.unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.message().contains(location), "{error}");
    }
    assert!(storage.list(&missing).await.unwrap().is_empty());
    let through_iceberg = storage.file_io().new_input(&missing).unwrap().read().await.unwrap_err();
    assert_eq!(Error::from(through_iceberg).kind(), ErrorKind::MissingFile);
}

#[tokio::test]
async fn a_streamed_file_appears_whole_or_not_at_all() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Storage::local());
    for finish in [false, true] {
        let location = format!("{}/{finish}", folder.path().display());
        let mut writer = storage.writer(&location).await.unwrap();
        for byte in 0..7 {
            writer.write(vec![byte; 3 << 20].into()).await.unwrap();
        }
        assert!(!storage.exists(&location).await.unwrap());
        if finish {
            assert_eq!(writer.finish().await.unwrap(), 21 << 20);
            assert_eq!(
                storage.read_range(&location, (18 << 20) - 1..(18 << 20) + 1).await.unwrap(),
                [5_u8, 6].as_slice()
            );
        } else {
            drop(writer);
            assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }
}

#[tokio::test]
async fn uncommitted_files_go_unless_kept() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Storage::local());
    for keep in [false, true] {
        let table = format!("{}/table", folder.path().display());
        let files = UncommittedFiles::new(&storage);
        files.add_empty_folders_of(&table);
        files.add(format!("{table}/data/f"));
        storage.write(&format!("{table}/data/f"), Bytes::new()).await.unwrap();
        drop(files.clone());
        assert_eq!(storage.list(&table).await.unwrap().len(), 1);
        if keep {
            files.keep();
        }
        drop(files);
        assert_eq!(std::fs::exists(&table).unwrap(), keep);
    }
}
