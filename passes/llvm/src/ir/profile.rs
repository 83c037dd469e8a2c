//! Settings for profile-guided optimization (PGO).

use std::ffi::c_int;
use std::path::PathBuf;

use super::error::Error;
use super::ffi::{self, Text};

/// What named pipelines such as `default<O2>` do about profiles. Each field is a flag of `opt`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// What happens before inlining (`-pgo-kind`).
    pub action: Option<Pgo>,
    /// The profile to read, or the one that an instrumented program writes (`-profile-file`).
    pub file: Option<PathBuf>,
    /// What happens after inlining, for a context-sensitive profile (`-cspgo-kind`).
    pub context_sensitive_action: Option<Pgo>,
    /// The context-sensitive profile that an instrumented program writes (`-cs-profilegen-file`).
    pub context_sensitive_file: Option<PathBuf>,
    /// Says which symbols were renamed since the profile was taken (`-profile-remapping-file`).
    pub remapping_file: Option<PathBuf>,
    /// A profile of memory use (`-memory-profile-file`).
    pub memory_file: Option<PathBuf>,
    /// Adds the debug information that a sampling profiler needs (`-debug-info-for-profiling`).
    pub debug_info: bool,
    /// Adds probes that anchor a sampling profiler's counts (`-pseudo-probe-for-profiling`).
    pub pseudo_probes: bool,
}

/// One step of profile-guided optimization.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pgo {
    /// Add counters to the code.
    Instrument,
    /// Optimize by the counts of an instrumented program.
    Use,
    /// Optimize by the counts of a sampling profiler.
    UseSamples,
}

impl Profile {
    /// Refuses the combinations that LLVM would crash on, or would pass over in silence.
    pub(super) fn check(&self) -> Result<(), Error> {
        let reads = matches!(self.action, Some(Pgo::Use | Pgo::UseSamples));
        let instruments_late = self.context_sensitive_action == Some(Pgo::Instrument);
        let fault = match (self.action, self.context_sensitive_action) {
            _ if reads && self.file.is_none() => "using a profile needs --profile-file",
            (None, _) if self.file.is_some() => "--profile-file needs --pgo-kind",
            _ if !reads && self.remapping_file.is_some() => {
                "--profile-remapping-file needs a --pgo-kind that uses a profile"
            }
            (_, Some(Pgo::UseSamples)) => "a context-sensitive profile cannot come from samples",
            (Some(Pgo::Instrument | Pgo::UseSamples), Some(_)) | (None, Some(Pgo::Use)) => {
                "this --cspgo-kind needs --pgo-kind=pgo-instr-use-pipeline"
            }
            _ if instruments_late != self.context_sensitive_file.is_some() => {
                "--cspgo-kind=cspgo-instr-gen-pipeline and --cs-profilegen-file need each other"
            }
            (Some(Pgo::Instrument), _) if self.memory_file.is_some() => {
                "--memory-profile-file cannot be used while instrumenting"
            }
            _ if self.debug_info && self.pseudo_probes => {
                "--debug-info-for-profiling and --pseudo-probe-for-profiling exclude each other"
            }
            _ => return Ok(()),
        };
        Err(Error::new(fault))
    }

    pub(super) fn choice(&self) -> ffi::ProfileChoice<'_> {
        fn text(path: &Option<PathBuf>) -> Text<'_> {
            let path = path
                .as_deref()
                .map(|path| path.as_os_str().as_encoded_bytes());
            Text::new(path.unwrap_or_default())
        }
        // LLVM numbers both kinds of action in the order of `Pgo`, after one for none.
        let number = |action: Option<Pgo>| action.map_or(0, |action| action as c_int + 1);
        ffi::ProfileChoice {
            is_given: *self != Self::default(),
            action: number(self.action),
            context_sensitive_action: number(self.context_sensitive_action),
            file: text(&self.file),
            context_sensitive_file: text(&self.context_sensitive_file),
            remapping_file: text(&self.remapping_file),
            memory_file: text(&self.memory_file),
            debug_info: self.debug_info,
            pseudo_probes: self.pseudo_probes,
        }
    }
}
