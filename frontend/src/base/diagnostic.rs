//! What hetero-dc tells the user, in the form that editors know from compilers.

use std::{fmt, path::PathBuf};

/// The numbers are stable; `docs/diagnostics.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Input = 1,
    Output = 2,
    Libclang = 3,
    Compile = 4,
    Incomplete = 5,
    Union = 6,
    Library = 7,
    Unsupported = 8,
    AmbiguousLocal = 9,
    Hook = 10,
    PointerKey = 11,
    Annotation = 12,
    Snapshot = 13,
    Bundle = 14,
    Link = 15,
    Toolchain = 16,
    Kernel = 17,
    DeviceCode = 18,
    DeviceLayout = 19,
    Flag = 20,
    Topic = 21,
    Module = 22,
    Hidden = 23,
    Order = 24,
    StoredAs = 25,
    Model = 26,
    Recording = 27,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub code: Code,
    pub is_warning: bool,
    pub location: Option<Location>,
    pub message: String,
    pub notes: Vec<(Option<Location>, String)>,
    pub remedy: Option<String>,
}

/// At least one of them is an error.
#[derive(Debug)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostic {
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, is_warning: false, location: None, message, notes: Vec::new(), remedy: None }
    }

    pub fn into_warning(self) -> Self {
        Self { is_warning: true, ..self }
    }

    pub fn at(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Location {
    fn source_line(&self) -> Option<String> {
        let text = self.file.is_file().then(|| std::fs::read(&self.file).ok())??;
        let line = text.split(|&byte| byte == b'\n').nth(self.line.checked_sub(1)? as usize)?;
        let line = String::from_utf8_lossy(line);
        Some(line.trim_start_matches('\u{feff}').trim_end().chars().take(200).collect())
    }
}

fn write_origin(f: &mut fmt::Formatter, location: Option<&Location>) -> fmt::Result {
    match location {
        Some(Location { file, line, column }) => write!(f, "{}:{line}:{column}: ", file.display()),
        None => f.write_str("hetero-dc: "),
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_origin(f, self.location.as_ref())?;
        let severity = if self.is_warning { "warning" } else { "error" };
        writeln!(f, "{severity}: {} [DC{:03}]", self.message, self.code as u32)?;
        if let Some((location, text)) =
            self.location.as_ref().and_then(|l| Some((l, l.source_line()?)))
        {
            writeln!(f, "{:5} | {text}", location.line)?;
        }
        for (location, note) in &self.notes {
            write_origin(f, location.as_ref())?;
            writeln!(f, "note: {note}")?;
        }
        self.remedy.iter().try_for_each(|remedy| writeln!(f, "  help: {remedy}"))
    }
}
