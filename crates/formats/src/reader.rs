//! The first pass over files, which finds out what they hold.

use std::fmt;
use std::sync::Arc;

use iceberg::spec::{FormatVersion, PrimitiveType};

use crate::batches::Findings;
use crate::input::{Chunk, Chunks, Extent, Syntax};
use crate::names::{Names, fold};
use crate::survey::{Plan, ROOT, Shape, Style, settle_file};
use crate::{Control, Drift, Format, Options, Result, Source, Survey, Target, csv, json, parallel};

/// The most of each file that a sample looks at.
const SAMPLE_BYTES: usize = 256 << 10;

/// What all passes over the same files share.
pub(crate) struct Job {
    pub files: Vec<Arc<dyn Source>>,
    pub options: Options,
    pub target: Target,
    pub table_names: Names,
    /// The table's columns in order, without the one for rescued data.
    pub table_columns: Vec<String>,
    /// The rescued-data column's name, folded.
    rescued_column: Option<String>,
}

impl Job {
    pub fn name(&self, file: usize) -> &str {
        self.files.get(file).map_or("", |file| file.name())
    }

    pub fn is_csv(&self) -> bool {
        self.options.format == Format::Csv
    }

    pub fn is_rescued_column(&self, name: &str) -> bool {
        self.rescued_column.as_ref().is_some_and(|rescued| *rescued == fold(name))
    }

    /// Whether unknown fields and values that need a wider type are rescued, and so are no drift.
    pub fn rescues_drift(&self) -> bool {
        self.rescued_column.is_some() && !self.target.may_evolve
    }

    pub fn may_widen(&self, from: &PrimitiveType, to: &PrimitiveType) -> bool {
        !self.rescues_drift() && nunatak_schema::can_promote(from, to, self.target.version)
    }

    pub fn has_nanoseconds(&self) -> bool {
        self.target.version >= FormatVersion::V3
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("files", &self.files.len()).field("options", &self.options).finish()
    }
}

/// Files of one format, to be read for one table. Its methods block, and run threads of their own.
#[derive(Clone, Debug)]
pub struct Reader {
    job: Arc<Job>,
}

/// What a survey learned from one chunk.
struct Observed {
    file: usize,
    first_line: u64,
    is_last: bool,
    syntax: Syntax,
    shape: Shape,
}

impl Reader {
    /// Opens nothing yet.
    pub fn new(files: Vec<Arc<dyn Source>>, options: Options, target: Target) -> Self {
        let rescued_column = options.rescued_column.as_deref().map(fold);
        let (mut table_names, mut table_columns) = (Names::default(), Vec::new());
        for field in target.fields() {
            table_names.push(&field.name);
            if rescued_column != Some(fold(&field.name)) {
                table_columns.push(field.name.clone());
            }
        }
        Self { job: Arc::new(Job { files, options, target, table_names, table_columns, rescued_column }) }
    }

    /// Surveys the start of each file, so that the usual load needs only one whole pass.
    ///
    /// Reading with the result either gives what [`survey`](Self::survey) would have, or fails with
    /// [`ErrorKind::SurveyNeeded`](crate::ErrorKind::SurveyNeeded). All rows are surveyed at once if the sample
    /// can't decide, or shows drift that the target may not take.
    ///
    /// # Errors
    ///
    /// As for [`survey`](Self::survey).
    pub fn sample(&self, control: &Control) -> Result<Survey> {
        let (findings, is_reliable) = self.look(control, Extent::FirstChunk)?;
        let is_for_rescue = |drift: &Drift| matches!(drift, Drift::Add { path, .. } if path.len() == 1 && self.job.is_rescued_column(&path[0]));
        let is_refused = !self.job.target.may_evolve && !findings.plan.drift.iter().all(is_for_rescue);
        if findings.is_complete || (is_reliable && findings.plan.is_stable && !is_refused) {
            return Ok(Survey::new(findings));
        }
        self.survey(control)
    }

    /// Surveys every row.
    ///
    /// # Errors
    ///
    /// If a file can't be read, is malformed or passes a limit. Single values are judged by [`Survey::read`].
    pub fn survey(&self, control: &Control) -> Result<Survey> {
        self.look(control, Extent::Everything).map(|(findings, _)| Survey::new(findings))
    }

    /// Also tells whether the unread rows can only change the findings in ways that a read would notice.
    fn look(&self, control: &Control, extent: Extent) -> Result<(Findings, bool)> {
        let job = &self.job;
        let (table, is_sample) = (Shape::new(job), extent == Extent::FirstChunk);
        let mut all = table.clone();
        let chunk_bytes = job.options.chunk_bytes.min(if is_sample { SAMPLE_BYTES } else { usize::MAX });
        let chunks = Chunks::new(job, control, chunk_bytes, extent);
        let shared = Arc::clone(job);
        let observed =
            parallel::map(chunks, job.options.threads, move |chunk| observe(chunk, table.clone(), &shared));

        let (mut styles, mut notices, mut open) = (Vec::new(), Vec::new(), None::<Shape>);
        let (mut is_complete, mut is_reliable) = (true, true);
        for chunk in observed {
            control.check()?;
            let Observed { file, first_line, is_last, syntax, mut shape } = chunk?;
            let locate = |error: crate::Error| error.at(job.name(file), first_line);
            if let Some(mut earlier) = open.take() {
                earlier.merge(&shape).map_err(locate)?;
                shape = earlier;
            }
            if !is_last && !is_sample {
                open = Some(shape);
                continue;
            }
            let layout = match &syntax {
                Syntax::Csv(layout) => Some(layout),
                Syntax::Json(_) => None,
            };
            notices.extend(
                layout
                    .and_then(|layout| layout.notice.as_ref())
                    .map(|notice| format!("{}: {notice}", job.name(file))),
            );
            let own = settle_file(&mut shape, layout.is_some_and(|layout| layout.dialect.separator == ";"));
            let known_nodes = all.nodes.len();
            let nodes = all.merge(&shape).map_err(locate)?;
            // The unread rows of an earlier file might have this file's new keys in another order.
            is_reliable &= is_complete || all.nodes.len() == known_nodes;
            is_reliable &= is_last || !own.iter().any(|style| style.is_provisional());
            is_complete &= is_last;
            let mut own: Vec<_> =
                nodes.into_iter().zip(own).filter(|(_, style)| *style != Style::default()).collect();
            own.sort_by_key(|(node, _)| *node);
            styles.push(own);
        }
        let (mut plan, width) = (Plan::new(&all, job)?, all.nodes.len());
        notices.append(&mut plan.notices);
        Ok((Findings { job: Arc::clone(job), plan, width, styles, notices, is_complete }, is_reliable))
    }
}

fn observe(chunk: Chunk, mut shape: Shape, job: &Job) -> Result<Observed> {
    let text = chunk.text()?;
    let mut run = || match &chunk.syntax {
        Syntax::Csv(layout) => csv::observe(text, layout, job, &mut shape),
        Syntax::Json(place) => {
            let mut records = json::Records::new(text, *place, chunk.is_last);
            while let Some(record) = records.read()? {
                shape.observe_object(ROOT, record, job)?;
            }
            Ok(())
        }
    };
    run().map_err(|fault| chunk.locate(fault, job))?;
    Ok(Observed {
        file: chunk.file,
        first_line: chunk.first_line,
        is_last: chunk.is_last,
        syntax: chunk.syntax,
        shape,
    })
}
