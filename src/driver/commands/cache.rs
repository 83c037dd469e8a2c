//! `cache`: shows or empties the store of `--incremental`.

use std::process::ExitCode;

use indicatif::HumanBytes;

use crate::Result;
use crate::driver::cache::cache_folder;
use crate::driver::options::Options;
use crate::driver::output::write_output;
use crate::driver::{Driver, incremental};
use crate::store::Store;

/// Show or empty the store of --incremental
#[derive(clap::Args)]
pub(super) struct Flags {
    /// What to do
    #[arg(ignore_case = true)]
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Say where the store is, and how much it holds
    Stats,
    /// Remove all that it holds
    Clear,
}

pub(super) fn main(_: &Driver, options: &Options) -> Result<ExitCode> {
    let (Flags { action }, limit) = (options.parse()?, incremental::limit()?);
    let store = Store::open(&cache_folder()?, limit)?;
    let folder = store.folder().display();
    let text = match action {
        Action::Stats => store.usage().map(|held| {
            let (entries, size, limit) = (held.entries, HumanBytes(held.bytes), HumanBytes(limit));
            format!("folder   {folder}\nentries  {entries}\nsize     {size}\nlimit    {limit}\n")
        }),
        Action::Clear => store.clear().map(|held| {
            let (entries, size) = (held.entries, HumanBytes(held.bytes));
            format!("removed {entries} entries, {size}\n")
        }),
    };
    let text = text.map_err(|error| format!("cannot use the store `{folder}`: {error}"))?;
    write_output("-", text).map(|()| ExitCode::SUCCESS)
}
