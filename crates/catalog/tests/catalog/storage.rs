//! Locations, and files that are whole or absent.

use std::sync::Arc;
use std::task::{Context, Poll};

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

#[tokio::test]
async fn a_write_that_is_cancelled_at_any_step_leaves_nothing_once_cleaned_up() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Storage::local());
    let table = format!("{}/table", folder.path().display());
    for steps in (1..4).cycle().take(60) {
        let mut write = Box::pin(async {
            let files = UncommittedFiles::new(&storage);
            files.add_empty_folders_of(&table);
            let _cleanup = files.abandon_on_drop();
            let mut writer = files.writer(&format!("{table}/data/f")).await.unwrap();
            writer.write(vec![1; 1 << 20].into()).await.unwrap();
            writer.finish().await.unwrap();
        });
        let mut polls = 0..steps;
        let poll = |context: &mut Context<'_>| {
            let outcome = write.as_mut().poll(context);
            if polls.next().is_some() && polls.is_empty() { Poll::Ready(()) } else { outcome }
        };
        std::future::poll_fn(poll).await;
        drop(write);
        storage.cleaned_up().await;
        // A request that was still under way would get its turn here.
        storage.write(&format!("{}/other", folder.path().display()), Bytes::new()).await.unwrap();
        assert!(!std::fs::exists(&table).unwrap(), "after {steps} steps");
    }
}

#[test]
fn a_parsed_file_is_found_only_by_its_content_and_within_a_bound() {
    let (storage, content) = (Storage::local(), Bytes::from("1"));
    let parsed = storage.parsed();
    parsed.insert("/used", content.clone(), 1, 0);
    parsed.insert("/unused", content.clone(), 1, 0);
    assert_eq!(parsed.get::<i32>("/used", &Bytes::from("2")), None);
    for other in 0..10 {
        parsed.insert(&format!("/{other}"), content.clone(), other, 10 << 20);
        assert_eq!(parsed.get("/used", &content), Some(1));
    }
    assert_eq!(parsed.get::<i32>("/unused", &content), None);
    parsed.insert("/huge", content.clone(), 1, 1 << 30);
    assert_eq!(parsed.get::<i32>("/huge", &content), None);
}

#[test]
fn an_s3_location_has_one_spelling_or_is_refused() {
    let storage = Storage::local();
    for (location, real) in [("S3A://lake/a%20b/", "s3://lake/a%20b"), ("s3n://lake/", "s3://lake")] {
        assert_eq!(storage.real_location(location).unwrap(), real);
    }
    let long = format!("s3://lake/{}", "k".repeat(1025));
    for location in
        ["s3://", "s3:/lake/f", "s3://../f", "s3://lake//f", "s3://lake/a/../f", "s3://lake/\n", &long]
    {
        assert_eq!(
            storage.real_location(location).unwrap_err().kind(),
            ErrorKind::InvalidInput,
            "{location}"
        );
    }
    assert!(!storage.real_location("s3://me:hush@lake/f").unwrap_err().message().contains("hush"));
}

#[tokio::test]
async fn a_replacement_that_is_not_finished_leaves_the_old_file() {
    let (folder, storage) = (tempfile::tempdir().unwrap(), Storage::local());
    let location = format!("{}/f", folder.path().display());
    storage.write(&location, "old".into()).await.unwrap();
    let mut writer = storage.replacing_writer(&location).await.unwrap();
    writer.write("new".into()).await.unwrap();
    drop(writer);
    assert_eq!(storage.read(&location).await.unwrap(), "old");
}
