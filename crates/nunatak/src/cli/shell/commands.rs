//! What the shell understands besides SQL.

use clap::ValueEnum;

use crate::cli::args::Format;
use crate::cli::output::Layout;
use crate::cli::report;
use crate::cli::terminal::count;

pub const HELP: &str = r"A statement ends with ; and may take several lines.

  \d [NAME]                  List the tables, or describe a table or view
  \format [table|csv|json]   Show or set how results are printed
  \limit [ROWS|off]          Show or set how many rows a table shows
  \fit [on|off]              Show or set whether tables are cut to the window
  \?, help                   Show this help
  \q, exit, quit, Ctrl-D     Leave

  Tab      Complete a keyword or a name
  Ctrl-C   Cancel the running statement, or clear the line
  Ctrl-R   Search the history

Try SHOW NAMESPACES; or SHOW VIEWS; or SELECT * FROM parquet.`file.parquet`;";

/// What completion offers after a backslash.
pub const NAMES: [&str; 6] = ["\\?", "\\d", "\\fit", "\\format", "\\limit", "\\q"];

pub enum Command<'a> {
    Quit,
    Help,
    /// Short for a statement.
    Sql(String),
    /// With the new value, which is empty to just show the current one.
    Setting(Setting, &'a str),
    Unknown(&'a str),
}

impl<'a> Command<'a> {
    /// `None` if the entry is SQL.
    pub fn parse(entry: &'a str) -> Option<Self> {
        let entry = entry.trim().trim_end_matches(';').trim_end();
        let (name, argument) = entry.split_once(char::is_whitespace).unwrap_or((entry, ""));
        Some(match (name.to_ascii_lowercase().as_str(), argument.trim_start()) {
            ("exit" | "quit", "") | ("\\q" | "\\quit", _) => Self::Quit,
            ("help", "") | ("\\?" | "\\h" | "\\help", _) => Self::Help,
            ("\\d", "") => Self::Sql("SHOW TABLES".to_owned()),
            ("\\d", table) => Self::Sql(format!("DESCRIBE {table}")),
            ("\\format", value) => Self::Setting(Setting::Format, value),
            ("\\limit", value) => Self::Setting(Setting::Limit, value),
            ("\\fit", value) => Self::Setting(Setting::Fit, value),
            _ if name.starts_with('\\') => Self::Unknown(name),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Setting {
    Format,
    Limit,
    Fit,
}

impl Setting {
    /// Sets the value if one is given, and says what holds.
    pub fn apply(self, value: &str, layout: &mut Layout) {
        if !value.is_empty() && self.set(&value.to_ascii_lowercase(), layout).is_none() {
            return report::problem(match self {
                Self::Format => "\\format takes table, csv or json.",
                Self::Limit => "\\limit takes a number of rows from 1 up, or off.",
                Self::Fit => "\\fit takes on or off.",
            });
        }
        report::say(&self.describe(layout));
    }

    fn set(self, value: &str, layout: &mut Layout) -> Option<()> {
        match (self, value) {
            (Self::Format, _) => layout.format = Format::from_str(value, false).ok()?,
            (Self::Limit, "off") => layout.row_limit = None,
            (Self::Limit, _) => layout.row_limit = Some(value.parse().ok().filter(|rows| *rows > 0)?),
            (Self::Fit, "on" | "off") => layout.fit = value == "on",
            (Self::Fit, _) => return None,
        }
        Some(())
    }

    fn describe(self, layout: &Layout) -> String {
        match (self, layout.row_limit) {
            (Self::Format, _) => match layout.format {
                Format::Table => "Results are printed as tables.",
                Format::Csv => "Results are printed as CSV.",
                Format::Json => "Results are printed as JSON.",
            }
            .to_owned(),
            (Self::Limit, Some(rows)) => format!("Tables show at most {}.", count(rows as u64, "row")),
            (Self::Limit, None) => "Tables show all rows.".to_owned(),
            (Self::Fit, _) if layout.fit => "Tables are cut to the window's width.".to_owned(),
            (Self::Fit, _) => "Tables show all columns in full.".to_owned(),
        }
    }
}
