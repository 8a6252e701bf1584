//! The arguments. Their comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use nunatak::Effect;

use super::cluster::{self, Executor, Scheduler};
pub use super::lake::Lake;
use super::serve::{self, Serve};

const EXAMPLES: &str = "\
Examples:
  nunatak sql                                 Start the shell
  nunatak check -f migration.sql              See what a script would do to views
  nunatak sql -f migration.sql                Run it
  nunatak sql --format csv -c 'SELECT * FROM shop.orders' > orders.csv

Exit status: 0 for success, 1 when a statement or a check failed, 2 for a wrong call or a
catalog that can't be opened, 130 after Ctrl-C, 141 when the reader of the output went away.";

const CHECK_EXAMPLES: &str = "\
Effects that fail the check by default:
  breaks            The view no longer resolves
  changes-results   A name in the view means other data
  unchecked         The view may be affected, and can't be analysed
  invalid           The statement itself would fail
Other effects:
  may-fail          A cast or a statement can fail on some data
  differs-in-spark  Spark would fail on the view, or misread it
  loses-data        The statement drops data
  adapts            The view's columns change, as its mode allows
  heals             The view was broken, and resolves again

Examples:
  nunatak check -c 'ALTER TABLE shop.orders DROP COLUMN total'
  nunatak check -f migrations/*.sql --format github --graph impact.mmd
  nunatak check                               List the views that are broken now

Exit status: 0 when the check passes, 1 when a finding fails it, 2 when it couldn't be made.";

/// Spark SQL on Apache Iceberg, where a schema change never surprises a reader
#[derive(Debug, Parser)]
#[command(name = "nunatak", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub lake: Lake,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run statements from -c, -f or standard input; on a terminal, start a shell
    #[command(after_help = EXAMPLES)]
    Sql(Sql),
    /// Say what statements would do to views and data, and change nothing; with none, list broken views
    #[command(after_help = CHECK_EXAMPLES)]
    Check(Check),
    /// Serve the warehouse to other engines as an Iceberg REST catalog, which guards its views
    #[command(after_help = serve::HELP)]
    Serve(Serve),
    /// Hand out the work of queries to executors
    #[command(after_help = cluster::HELP)]
    Scheduler(Scheduler),
    /// Run the tasks that a scheduler hands out
    #[command(after_help = cluster::HELP)]
    Executor(Executor),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct Sql {
    /// Run these statements
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub command: Option<String>,
    /// Run the statements in this file, or in standard input for -
    #[arg(short, long, value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,
    /// How to print results
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Go on after a statement fails
    #[arg(long)]
    pub keep_going: bool,
    /// In CSV, put no ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub csv_verbatim: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Debug, Args)]
pub struct Check {
    /// Check these statements
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true, conflicts_with = "file")]
    pub command: Option<String>,
    /// Check these files as one script, in the order given; - is standard input
    #[arg(short, long, num_args = 1.., value_hint = ValueHint::FilePath)]
    pub file: Vec<PathBuf>,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t = CheckFormat::Text)]
    pub format: CheckFormat,
    /// The effects that fail the check, in place of the default ones; repeat it, or use commas
    #[arg(long, value_name = "EFFECT", value_delimiter = ',', value_parser = effect)]
    pub fail_on: Option<Vec<Effect>>,
    /// Also draw the affected objects in this file, as a Mermaid flowchart
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub graph: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum CheckFormat {
    Text,
    Json,
    Github,
    Junit,
}

fn effect(name: &str) -> Result<Effect, String> {
    name.parse().map_err(|_| {
        let names: Vec<_> = Effect::ALL.iter().map(|effect| effect.name()).collect();
        format!("the effects are {}", names.join(", "))
    })
}

/// Reads `512M`, `1.5GB` or `2GiB`, all in powers of 1024, or a plain number of bytes.
pub fn size_in_bytes(text: &str) -> Result<usize, String> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = (0..).zip(["", "k", "m", "g", "t"]).find(|(_, known)| *known == unit);
    let bytes =
        number.trim().parse::<f64>().ok().zip(power).map(|(number, (power, _))| number * 1024f64.powi(power));
    let bytes = bytes.filter(|bytes| *bytes >= f64::from(1 << 20));
    bytes
        .map(|bytes| bytes as usize)
        .ok_or_else(|| "give a size of at least 1M, such as 512M or 4G".to_owned())
}
