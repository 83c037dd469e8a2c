//! What the writers add to their product, and the files that they write beside it.

use std::path::{Path, PathBuf};

use passdag::{Context, Result};

use crate::ir::{Format, Module, SummaryForm};

/// Settings for `write-bitcode` and the other writers. [Share](passdag::Manager::share) it with the
/// manager before the front end runs. Each field but the last is a flag of `opt`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The summary for link-time optimization that IR is written with.
    pub summary: Option<Summary>,
    /// Where the small form of a ThinLTO module goes (`-thin-link-bitcode-file`).
    pub thin_link_file: Option<PathBuf>,
    /// Where the remarks of passes and of code generation go (`-pass-remarks-output`).
    pub remarks_file: Option<PathBuf>,
    /// `yaml`, which is the default, or `bitstream` (`-pass-remarks-format`).
    pub remarks_format: Option<String>,
    /// A regular expression for the passes whose remarks go to the file (`-pass-remarks-filter`).
    pub remarks_filter: Option<String>,
    /// Whether remarks say how hot their code is (`-pass-remarks-with-hotness`).
    pub remarks_with_hotness: bool,
    /// A count, or `auto`, below which remarks are left out (`-pass-remarks-hotness-threshold`).
    pub remarks_hotness_threshold: Option<String>,
    /// Writes each of these files, in place of [`std::fs::write`].
    pub write_file: Option<WriteFile>,
}

type WriteFile = fn(&Path, &[u8]) -> Result<()>;

/// A kind of summary, which tells a linker what a module defines and uses without loading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Summary {
    /// `-module-summary`.
    Plain,
    /// `-module-summary -module-hash`, with which a linker can cache its work.
    Hashed,
    /// `-thinlto-bc`.
    ThinLto,
    /// `-thinlto-bc -thinlto-split-lto-unit`, which control-flow integrity needs.
    SplitThinLto,
}

impl Output {
    /// Prepares a module that was just read for what the writers will ask of it.
    pub(crate) fn prepare(&self, module: &mut Module) -> Result<()> {
        if matches!(self.summary, Some(Summary::ThinLto | Summary::SplitThinLto)) {
            module.mark_lto_unit(self.summary == Some(Summary::SplitThinLto));
        }
        let format = self.remarks_format.as_deref().unwrap_or("yaml");
        Ok(module.set_up_remarks(
            self.remarks_file.as_ref().map(|_| format),
            self.remarks_filter.as_deref().unwrap_or(""),
            self.remarks_with_hotness,
            self.remarks_hotness_threshold.as_deref().unwrap_or("0"),
        )?)
    }

    /// The module in `format`. The files that go beside it are written on the way.
    pub(crate) fn product(&self, module: &Module, format: Format, cx: &Context) -> Result<Vec<u8>> {
        let form = match (self.summary, format) {
            (None, _) => None,
            (Some(Summary::Plain), Format::Text) => Some(SummaryForm::Text),
            (Some(Summary::Plain), Format::Bitcode) => Some(SummaryForm::Bitcode),
            (Some(Summary::Hashed), Format::Bitcode) => Some(SummaryForm::HashedBitcode),
            (Some(_), Format::Bitcode) => Some(SummaryForm::ThinLto),
            (Some(_), _) => {
                cx.warn(
                    "this output gets no summary for link-time optimization; write bitcode for one",
                );
                None
            }
        };
        let bytes = match form {
            None => module.to_bytes(format)?,
            Some(form) => {
                let (bytes, thin_link) = module.with_summary(form)?;
                self.write(self.thin_link_file.as_deref(), &thin_link)?;
                bytes
            }
        };
        if let Some(remarks) = module.take_remarks_file() {
            self.write(self.remarks_file.as_deref(), &remarks)?;
        }
        Ok(bytes)
    }

    fn write(&self, path: Option<&Path>, bytes: &[u8]) -> Result<()> {
        match (path, self.write_file) {
            (None, _) => Ok(()),
            (Some(path), Some(write_file)) => write_file(path, bytes),
            (Some(path), None) => std::fs::write(path, bytes)
                .map_err(|error| format!("cannot write `{}`: {error}", path.display()).into()),
        }
    }
}
