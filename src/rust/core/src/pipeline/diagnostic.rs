//! What is wrong with a file, and where.

use serde::Serialize;

pub const MAX_DIAGNOSTICS: usize = 100;
/// Longer names get no suggestion: comparing two takes the product of their lengths.
const MAX_COMPARED: usize = 64;
/// How many characters of a line are shown on each side of a fault.
const AROUND: usize = 70;

/// Both count from 1, the column in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub(super) const START: Self = Self { line: 1, column: 1 };

    pub(super) fn after(self, text: &str) -> Self {
        text.chars().fold(self, |at, char| match char {
            '\n' => Self { line: at.line + 1, column: 1 },
            _ => Self { column: at.column + 1, ..at },
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    Syntax,
    Unsupported,
    Limit,
    DuplicateName,
    Undeclared,
    NotEquipped,
    UnboundName,
    EnvOutsideTool,
    BadArgument,
    BadRule,
    UnknownProvider,
    UnknownSystem,
    UnknownModel,
    UnknownMethod,
    NoMethods,
    UnknownTemplate,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Code {
    fn severity(self) -> Severity {
        match self {
            Self::UnknownProvider
            | Self::UnknownSystem
            | Self::UnknownModel
            | Self::UnknownMethod
            | Self::NoMethods
            | Self::UnknownTemplate => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    #[serde(flatten)]
    pub at: Position,
    pub message: String,
}

impl Diagnostic {
    pub(super) fn new(code: Code, at: Position, message: impl Into<String>) -> Self {
        Self { severity: code.severity(), code, at, message: message.into() }
    }

    /// The line of `source` that the diagnostic is about, with a mark under the place.
    pub(super) fn excerpt(&self, source: &str) -> String {
        let line = source.split('\n').nth(self.at.line as usize - 1).unwrap_or_default();
        let column = self.at.column as usize - 1;
        let skipped = column.saturating_sub(AROUND);
        let shown = line.chars().skip(skipped).take(2 * AROUND);
        let shown: String = shown.map(|char| if char.is_control() { ' ' } else { char }).collect();
        format!("  {}\n  {}^", shown.trim_end(), " ".repeat(column - skipped))
    }
}

/// Collects diagnostics up to the limit. Warnings never crowd out an error.
#[derive(Default)]
pub(super) struct Report {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    closed: bool,
}

impl Report {
    /// A collector that keeps no diagnostics.
    pub fn closed() -> Self {
        Self { closed: true, ..Self::default() }
    }

    /// `message` is worked out only if it is kept.
    pub fn add(&mut self, code: Code, at: Position, message: impl FnOnce() -> String) {
        let kept = match code.severity() {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        if !self.closed && kept.len() < MAX_DIAGNOSTICS {
            kept.push(Diagnostic::new(code, at, message()));
        }
    }

    pub fn is_full(&self) -> bool {
        self.errors.len() == MAX_DIAGNOSTICS
    }

    pub fn finish(self) -> Vec<Diagnostic> {
        let mut all: Vec<_> =
            self.errors.into_iter().chain(self.warnings).take(MAX_DIAGNOSTICS).collect();
        all.sort_by_key(|diagnostic| diagnostic.at);
        all
    }
}

/// " Did you mean `x`?" for the nearest of `names`, or nothing if none is near.
pub fn did_you_mean(name: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let most = (name.len() / 3).clamp(1, 3);
    let lower = name.to_lowercase();
    let near = names.into_iter().filter_map(|other| {
        let other = other.as_ref();
        if other == name || name.len() > MAX_COMPARED || other.len().abs_diff(name.len()) > most {
            return None;
        }
        let distance = strsim::osa_distance(&lower, &other.to_lowercase());
        (distance <= most && distance < name.len()).then(|| (distance, other.to_owned()))
    });
    near.min().map_or_else(String::new, |(_, other)| format!(" Did you mean `{other}`?"))
}
