//! The ways in which a case can fail, and when two failures count as the same.

use std::fmt;
use std::process::ExitStatus;

#[derive(Clone)]
pub(super) enum Fault {
    /// A pass returned an error, panicked or crashed.
    Pass {
        pass: String,
        unit: String,
        /// The first line of the error. For a crash, also the last line that was printed before it.
        message: String,
    },
    /// The passes did not end in time.
    Hang,
    /// The test rejected the result with this status, or did not end in time.
    Test(Option<ExitStatus>),
}

impl Fault {
    /// The fault of a run that printed `errors`, and whose reproducer names `pass`, `unit` and `cause`.
    pub(super) fn of_pass([pass, unit, cause]: [&str; 3], errors: &str) -> Self {
        let lines = Vec::from_iter(
            errors
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty()),
        );
        let at = lines
            .iter()
            .rposition(|line| line.starts_with("error: ") && line.contains(pass));
        // The reproducer has all lines of the cause, of which the later ones tend to quote the IR.
        let is_on_line = |start: &&str| at.is_none_or(|at| lines[at].ends_with(start));
        let starts = cause
            .match_indices(' ')
            .map(|(end, _)| &cause[..end])
            .chain([cause]);
        let mut message = starts.rev().find(is_on_line).unwrap_or(cause).to_owned();
        // Each failed assertion is just an abort. What tells them apart is printed before it.
        let is_abort = ["SIGABRT", "SIGILL", "SIGTRAP"]
            .iter()
            .any(|signal| cause.contains(signal));
        let is_aside = |line: &&&str| {
            ["warning:", "remark:", "note:"]
                .iter()
                .any(|start| line.starts_with(start))
        };
        let last_words = at
            .and_then(|at| lines[..at].last())
            .filter(|line| is_abort && !is_aside(line));
        if let Some(line) = last_words {
            message = format!("{line}; {message}");
        }
        let (pass, unit) = (pass.into(), unit.into());
        Self::Pass {
            pass,
            unit,
            message,
        }
    }

    /// Whether it is the same pass with the same message, or the same status of the test.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Pass { pass, message, .. },
                Self::Pass {
                    pass: other,
                    message: text,
                    ..
                },
            ) => pass == other && masked(message) == masked(text),
            (Self::Hang, Self::Hang) => true,
            (Self::Test(status), Self::Test(other)) => status == other,
            _ => false,
        }
    }

    pub(super) fn pass(&self) -> Option<&str> {
        match self {
            Self::Pass { pass, .. } => Some(pass),
            _ => None,
        }
    }

    pub(super) fn unit(&self) -> Option<&str> {
        match self {
            Self::Pass { unit, .. } => Some(unit),
            _ => None,
        }
    }
}

/// The words of `message`, without those that cuts change: names of values, and addresses.
fn masked(message: &str) -> Vec<&str> {
    let words = message.split(|letter: char| letter.is_whitespace() || ",;()[]".contains(letter));
    words
        .filter(|word| !word.starts_with(['%', '!', '#']) && !word.starts_with("0x"))
        .collect()
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass { message, .. } => out.write_str(message),
            Self::Hang => out.write_str("the passes do not end in time"),
            Self::Test(Some(status)) => write!(out, "the test fails ({status})"),
            Self::Test(None) => out.write_str("the test does not end in time"),
        }
    }
}
