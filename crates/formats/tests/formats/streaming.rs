//! Passes, progress, cancellation, and files without end.

use std::io::{self, Read};
use std::sync::Arc;

use nunatak_formats::{Control, ErrorKind, LocalFile, MAX_RECORD_BYTES, Source};
use nunatak_schema::Type;

use crate::support::{csv, json, rows_of, sources};

/// A start, and then one byte for ever.
struct Endless(&'static str, u8);

impl Source for Endless {
    fn name(&self) -> &str {
        "endless"
    }

    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(self.0.as_bytes().chain(io::repeat(self.1))))
    }
}

#[test]
fn a_typical_file_is_read_once_and_in_order() {
    let numbers: Vec<_> = (0..60_000).map(|number| format!("{number}|x{number}")).collect();
    let file = format!("a|b\n{}", numbers.join("\n"));
    let (control, options) = (Control::default(), csv().options().with_threads(4).with_chunk_bytes(5000));
    let survey = csv().reader(sources(&[file.as_bytes()]), options).sample(&control).unwrap();
    assert!(!survey.is_complete() && control.bytes_read() < file.len() as u64 / 4);
    assert_eq!(rows_of(&survey).unwrap(), numbers);

    let control = Control::default();
    assert!(survey.read(&control).all(|batch| batch.is_ok()));
    assert_eq!(control.bytes_read(), file.len() as u64);
}

#[test]
fn a_late_surprise_asks_for_a_survey() {
    let load = csv().column("a", Type::INT);
    for last in ["3000000000,1,", "1,01,", "1,1.0,", "1,x,", "1,1,new"] {
        let file = format!("a,b,c\n{}{last}\n", "1,1,\n".repeat(100));
        let reader = load.reader(sources(&[file.as_bytes()]), load.options().with_chunk_bytes(50));
        let error = rows_of(&reader.sample(&Control::default()).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::SurveyNeeded, "{last}");
        assert_eq!(rows_of(&reader.survey(&Control::default()).unwrap()).unwrap().len(), 101);
    }
}

#[test]
fn cancelling_ends_a_read_without_end() {
    let load = csv().option("keepEmptyRows", "true").column("a", Type::INT);
    let reader = load.reader(vec![Arc::new(Endless("a\n1\n", b'\n'))], load.options().with_chunk_bytes(1000));
    let control = Control::default();
    let mut batches = reader.sample(&control).unwrap().read(&control);
    assert!(batches.by_ref().take(3).all(|batch| batch.is_ok()));
    assert!(control.bytes_read() < 1 << 20, "reading runs only a little ahead");
    control.cancel();
    assert_eq!(batches.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(batches.next().is_none());
    assert_eq!(reader.survey(&control).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_record_without_end_is_refused_at_the_limit() {
    let control = Control::default();
    let reader = json().reader(vec![Arc::new(Endless("{}\n{\"a\":\"", b'x'))], json().options());
    let error = reader.survey(&control).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    assert_eq!(error.message(), "endless, line 2: a record is larger than the limit of 64 MiB.");
    assert!(control.bytes_read() < MAX_RECORD_BYTES as u64 + 100);
}

#[test]
fn local_files_are_opened_by_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    let reader = csv().reader(vec![Arc::new(LocalFile::new(&path))], csv().options());
    let error = reader.survey(&Control::default()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Io
            && error.message().starts_with(&format!("Cannot open {}", path.display()))
    );
    std::fs::write(&path, "a\n1\n").unwrap();
    assert_eq!(rows_of(&reader.survey(&Control::default()).unwrap()).unwrap(), ["1"]);
}
