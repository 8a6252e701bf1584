//! Storage on a real S3 server, which `tests/interop/run s3` starts.

use std::io::Read;
use std::task::{Context, Poll};

use bytes::Bytes;
use nunatak_catalog::{ErrorKind, Storage, UncommittedFiles};
use object_store::ClientOptions;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector};
use uuid::Uuid;

use crate::support::properties;

const MIB: usize = 1 << 20;

fn setting(name: &str) -> String {
    let name = format!("NUNATAK_TEST_S3_{name}");
    std::env::var(&name).unwrap_or_else(|_| panic!("{name} is not set"))
}

/// The storage, and a folder of the test's own.
fn bucket() -> (Storage, String) {
    let storage = Storage::local().with_properties(&properties(&[
        ("s3.endpoint", &setting("ENDPOINT")),
        ("s3.access-key-id", &setting("ACCESS_KEY")),
        ("s3.secret-access-key", &setting("SECRET_KEY")),
        ("client.region", "us-east-1"),
        ("s3.path-style-access", "false"),
    ]));
    (storage, format!("s3://{}/{}", setting("BUCKET"), Uuid::new_v4()))
}

async fn unfinished_uploads(folder: &str) -> usize {
    let url = format!("{}/{}?uploads=", setting("ENDPOINT"), setting("BUCKET"));
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.uri_mut() = url.parse().unwrap();
    let keys =
        AwsCredential { key_id: setting("ACCESS_KEY"), secret_key: setting("SECRET_KEY"), token: None };
    AwsAuthorizer::new(&keys, "s3", "us-east-1").authorize(&mut request, None);
    let client = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(true)).unwrap();
    let answer = client.execute(request).await.unwrap();
    assert!(answer.status().is_success());
    let listing = answer.into_body().bytes().await.unwrap();
    String::from_utf8_lossy(&listing).matches(folder.rsplit('/').next().unwrap()).count()
}

async fn locations(storage: &Storage, folder: &str) -> Vec<String> {
    storage.list(folder).await.unwrap().into_iter().map(|file| file.location).collect()
}

/// No two pieces are alike.
fn content(length: usize) -> Bytes {
    let block: Vec<u8> = (0..=250).collect();
    Bytes::from(block.repeat(length / block.len() + 1)).slice(..length)
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn keys_are_literal_text_under_any_scheme() {
    let (storage, folder) = bucket();
    let names =
        ["a%20b", "a b", "a+b", "100%", "q?x=1#2", "表é", "<&'\">", "c:", "*[{}]", "%2E%2E", "k=a%2Fb"];
    for name in names {
        storage.write(&format!("{folder}/{name}/{name}"), Bytes::from(name)).await.unwrap();
    }
    for name in names {
        for scheme in ["s3:", "s3a:", "s3n:"] {
            let parent = format!("{}/{name}", folder.replace("s3:", scheme));
            let file = format!("{parent}/{name}");
            assert_eq!(storage.read(&file).await.unwrap(), name);
            assert_eq!(locations(&storage, &format!("{parent}/")).await, [file.as_str()]);
            assert_eq!(storage.real_location(&file).unwrap(), format!("{folder}/{name}/{name}"));
        }
        let file = format!("{folder}/{name}/{name}");
        storage.delete(&file).await.unwrap();
        storage.delete(&file).await.unwrap();
        assert_eq!(storage.read(&file).await.unwrap_err().kind(), ErrorKind::MissingFile);
    }
    assert_eq!(locations(&storage, &folder).await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an S3 server"]
async fn files_of_any_size_are_written_and_streamed_back() {
    let (storage, folder) = bucket();
    for size in [0, 1, MIB / 4, 8 * MIB, 17 * MIB + 1] {
        let (location, content) = (format!("{folder}/{size}"), content(size));
        storage.write(&location, content.clone()).await.unwrap();
        let mut read = Vec::new();
        storage.blocking_reader(&location).unwrap().read_to_end(&mut read).unwrap();
        assert!(read == content, "{size} bytes came back as {}", read.len());
    }
    assert_eq!(unfinished_uploads(&folder).await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an S3 server"]
async fn a_reader_never_mixes_two_versions() {
    let (storage, location) = bucket();
    storage.write(&location, content(4 * MIB)).await.unwrap();
    let mut reader = storage.blocking_reader(&location).unwrap();
    reader.read_exact(&mut [0; 10]).unwrap();
    storage.write(&location, vec![0; 4 * MIB].into()).await.unwrap();
    let error = reader.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), "it was replaced while it was being read");
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn a_dropped_writer_aborts_its_upload_and_keeps_what_it_was_to_replace() {
    let (storage, folder) = bucket();
    let old = format!("{folder}/old");
    storage.write(&old, "old".into()).await.unwrap();
    let new = storage.writer(&format!("{folder}/new")).await.unwrap();
    for mut writer in [new, storage.replacing_writer(&old).await.unwrap()] {
        writer.write(content(9 * MIB)).await.unwrap();
        assert_eq!(unfinished_uploads(&folder).await, 1);
        drop(writer);
        assert_eq!(unfinished_uploads(&folder).await, 0);
    }
    assert_eq!(locations(&storage, &folder).await, [old.as_str()]);
    assert_eq!(storage.read(&old).await.unwrap(), "old");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an S3 server"]
async fn a_write_that_is_cancelled_at_any_step_leaves_nothing_once_cleaned_up() {
    let (storage, folder) = bucket();
    for (size, steps) in [(1, 1), (1, 2), (8 * MIB, 1), (8 * MIB, 2), (8 * MIB, 3)] {
        let mut write = Box::pin(async {
            let files = UncommittedFiles::new(&storage);
            let _cleanup = files.abandon_on_drop();
            files.write(&format!("{folder}/{size}-{steps}"), content(size)).await.unwrap();
        });
        let mut left = steps;
        let poll = |context: &mut Context<'_>| {
            left -= 1;
            if write.as_mut().poll(context).is_ready() || left == 0 { Poll::Ready(()) } else { Poll::Pending }
        };
        std::future::poll_fn(poll).await;
        drop(write);
        storage.cleaned_up().await;
        let left = (locations(&storage, &folder).await, unfinished_uploads(&folder).await);
        assert_eq!(left, (Vec::new(), 0), "{size} bytes, after {steps} steps");
    }
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn uncommitted_files_go_unless_kept_or_out_of_bounds() {
    let (storage, folder) = bucket();
    let confined = storage.confined(&[format!("{folder}/w")], &[]).unwrap();
    let (inside, outside) = (format!("{folder}/w/f"), format!("{folder}/w2/f"));
    storage.write(&outside, "1".into()).await.unwrap();
    for keep in [false, true] {
        let files = UncommittedFiles::new(&confined);
        files.write(&inside, "1".into()).await.unwrap();
        assert_eq!(files.write(&outside, "2".into()).await.unwrap_err().kind(), ErrorKind::OutOfBounds);
        if keep {
            files.keep();
        }
        drop(files);
        assert_eq!(storage.exists(&inside).await.unwrap(), keep);
        assert_eq!(storage.read(&outside).await.unwrap(), "1");
    }
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn failures_name_their_cause_and_no_secret() {
    let (storage, folder) = bucket();
    let with = |pairs: &[(&str, &str)]| storage.with_properties(&properties(pairs));
    let keys = |id: &str, secret: &str| with(&[("s3.access-key-id", id), ("s3.secret-access-key", secret)]);
    let (file, with_password) = (format!("{folder}/f"), setting("ENDPOINT").replace("//", "//me:hush@"));
    for (storage, location, cause, way_out) in [
        (keys("hush", "hush"), file.as_str(), "refused the keys (InvalidAccessKeyId)", "AWS_ACCESS_KEY_ID"),
        (keys(&setting("ACCESS_KEY"), "hush"), &file, "(SignatureDoesNotMatch)", "AWS_SECRET_ACCESS_KEY"),
        (keys("hush\n", "hush"), &file, "holds a line break", "AWS_ACCESS_KEY_ID"),
        (keys("hush", ""), &file, "only one of the two keys", "AWS_SECRET_ACCESS_KEY"),
        (with(&[("s3.endpoint", &with_password)]), &file, "not a plain URL", "AWS_ENDPOINT_URL"),
        (with(&[("s3.region", "a/b")]), &file, "is not a region", "AWS_REGION"),
    ] {
        let written = storage.write(location, "1".into()).await;
        for error in [storage.read(location).await.err(), storage.list(location).await.err(), written.err()] {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
            assert!(error.message().contains(cause) && error.hint().unwrap().contains(way_out), "{error:?}");
            assert!(!format!("{error:?} {storage:?} {:?}", storage.resolve(location)).contains("hush"));
        }
    }
    for error in [storage.read("s3://absent/f").await.err(), storage.list("s3://absent/f").await.err()] {
        let error = error.unwrap();
        assert!(error.message().contains("the bucket absent does not exist"), "{error}");
    }
}
