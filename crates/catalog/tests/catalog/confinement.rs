//! A confined storage refuses what is outside its folders, by every route.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use bytes::Bytes;
use nunatak_catalog::{Error, ErrorKind, Result, Storage, UncommittedFiles};
use tempfile::TempDir;

use crate::support::{properties, strings};

/// `w` is allowed but for `w/catalog.db`, and `w2` is not.
struct Yard {
    storage: Storage,
    folder: TempDir,
}

impl Yard {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for file in ["w/t/f", "w/catalog.db", "w2/secret"] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), file).unwrap();
        }
        for (link, target) in [
            ("w/t/to-file", "w2/secret"),
            ("w/t/to-folder", "w2"),
            ("w/t/to-nothing", "w2/absent"),
            ("w/t/to-catalog", "w/catalog.db"),
            ("w/t/loop", "w/t/loop"),
            ("w/alias", "w/t"),
            ("w2/back", "w/t/f"),
            ("door", "w"),
        ] {
            symlink(at(target), at(link)).unwrap();
        }
        let text = |name: &str| [at(name).display().to_string()];
        Self { storage: Storage::local().confined(&text("door"), &text("door/catalog.db")).unwrap(), folder }
    }

    fn at(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().display())
    }

    /// Every name, with what a file holds and where a link leads.
    fn state(&self) -> Vec<String> {
        let (mut state, mut pending) = (Vec::new(), vec![self.folder.path().to_owned()]);
        while let Some(path) = pending.pop() {
            state.push(format!("{path:?} {:?} {:?}", fs::read(&path).ok(), fs::read_link(&path).ok()));
            if !path.is_symlink() {
                pending.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
            }
        }
        state.sort();
        state
    }
}

async fn reads(storage: &Storage, location: &str) -> Vec<Result<()>> {
    vec![
        storage.check_reach(location),
        storage.resolve(location).map(drop),
        storage.read(location).await.map(drop),
        storage.read_range(location, 0..1).await.map(drop),
        storage.blocking_reader(location).map(drop).map_err(|error| error.downcast().unwrap()),
        storage.size(location).await.map(drop),
        storage.exists(location).await.map(drop),
        storage.list(location).await.map(drop),
        storage.list_without_links(location).await.map(drop),
        storage.file_io().new_input(location).unwrap().read().await.map(drop).map_err(Error::from),
    ]
}

async fn changes(storage: &Storage, location: &str) -> Vec<Result<()>> {
    let files = UncommittedFiles::new(storage);
    files.add_empty_folders_of(location);
    storage.remove_empty_folders(location).await;
    vec![
        storage.check_change(location),
        storage.write(location, Bytes::new()).await,
        storage.replacing_writer(location).await.map(drop),
        files.write(location, Bytes::new()).await,
        storage.delete(location).await,
        storage.file_io().delete(location).await.map_err(Error::from),
    ]
}

#[track_caller]
fn assert_refused(outcomes: Vec<Result<()>>, location: &str) {
    for (route, outcome) in outcomes.into_iter().enumerate() {
        let error = outcome.err().unwrap_or_else(|| panic!("route {route} reached {location}"));
        assert_eq!(error.kind(), ErrorKind::OutOfBounds, "route {route}: {error}");
        assert_eq!(error.message(), format!("The location {location} is out of bounds."));
    }
}

#[tokio::test]
async fn nothing_outside_is_read_or_changed() {
    let yard = Yard::new();
    fs::create_dir(yard.at("w2/empty")).unwrap();
    let before = yard.state();
    let names = "w2/secret w2/absent w2/empty w2 w2/new/f w2/name#1 w/../w2/secret w/absent/../../w2/secret \
        w2/new/../../w/f w/t/to-file w/t/to-file/ w/t/to-folder/secret w/t/to-folder/new/f w/t/to-nothing \
        w/t/to-nothing/f w/t/loop w/t/to-catalog w/catalog.db door/catalog.db w//./catalog.db w/CATALOG.DB \
        w/catalog.db-wal w/catalog.db-shm w/catalog.db-journal w/catalog.db-journal/f .";
    let wrapped = yard.storage.wrapped(|store| store);
    let resettled = yard.storage.with_properties(&properties(&[("s3.region", "eu-west-1")]));
    let widened = yard.storage.confined(&[yard.at("")], &[]).unwrap();
    for storage in [&yard.storage, &wrapped, &resettled, &widened] {
        for name in names.split(' ') {
            for scheme in ["", "file:", "FILE://", "file://localhost"] {
                let location = format!("{scheme}{}", yard.at(name));
                assert_refused(reads(storage, &location).await, &location);
                assert_refused(changes(storage, &location).await, &location);
            }
        }
    }
    assert_eq!(yard.state(), before);
}

#[tokio::test]
async fn a_name_outside_that_leads_inside_can_only_be_read() {
    let yard = Yard::new();
    let before = yard.state();
    assert_eq!(yard.storage.read(&yard.at("w2/back")).await.unwrap(), "w/t/f");
    for location in ["w2/back", "door", "door/", "door/.", "w"].map(|name| yard.at(name)) {
        assert_refused(changes(&yard.storage, &location).await, &location);
    }
    assert_eq!(yard.state(), before);
}

#[tokio::test]
async fn what_is_inside_works_in_any_spelling() {
    let yard = Yard::new();
    for name in ["w/new/f", "door/new/f", "w/alias/g", "w//./g", "w/catalog.db2", "w/..g"] {
        let location = format!("file://{}", yard.at(name));
        yard.storage.write(&location, "1".into()).await.unwrap();
        assert_eq!(yard.storage.read(&location).await.unwrap(), "1");
        yard.storage.delete(&location).await.unwrap();
        assert_eq!(yard.storage.read(&location).await.unwrap_err().kind(), ErrorKind::MissingFile);
    }
    let listed = yard.storage.list(&yard.at("door/")).await.unwrap();
    assert_eq!(listed.into_iter().map(|file| file.location).collect::<Vec<_>>(), [yard.at("door/t/f")]);
}

#[tokio::test]
async fn a_folder_may_be_relative_or_still_to_be_made() {
    let folder = tempfile::tempdir().unwrap();
    let later = format!("{}/a/b", folder.path().display());
    let storage = Storage::local().confined(&strings(&["src", &later]), &[]).unwrap();
    storage.write(&format!("{later}/f"), Bytes::new()).await.unwrap();
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).display();
    assert!(storage.check_reach(&format!("{here}/src/lib.rs")).is_ok());
    assert!(storage.check_reach(&format!("{here}/Cargo.toml")).is_err());
}

#[test]
fn a_prefix_on_s3_is_matched_by_whole_steps() {
    let storage = Storage::local().confined(&strings(&["s3a://lake/w/", "s3://inbox"]), &[]).unwrap();
    for inside in ["s3://lake/w", "s3://lake/w/t/f", "s3n://lake/w/f", "S3://lake/w/%2e%2e/f", "s3://inbox/f"]
    {
        storage.check_reach(inside).unwrap();
    }
    storage.check_change("s3://inbox/f").unwrap();
    let outside = r"s3://lake s3://lake/w2/f s3://lake/W/f s3a://other/w/f s3://inbox2/f s3://lake/w/../f
        s3://lake/w/..\f s3://lake//w/f s3:/lake/w/f gs://lake/w/f /lake/w/f lake/w/f";
    for location in outside.split_whitespace() {
        assert_refused(vec![storage.check_reach(location), storage.check_change(location)], location);
    }
    // The message leaves out what may be a key.
    let with_user = "s3://inbox@other/f";
    assert_refused(vec![storage.check_reach(with_user), storage.check_change(with_user)], "other/f");
}
