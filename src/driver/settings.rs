//! The flags that say how the manager runs.

use super::console::Format;
use super::remarks::Remarks;
use crate::{Manager, Pipeline, PlannedStep, Result, Role, Skipping};

#[derive(Clone, clap::Args)]
pub(super) struct Settings {
    /// Run a pass even where it is known to be idle
    #[arg(long)]
    no_skip: bool,
    /// Keep results in the cache folder, and reuse those of functions that have not changed
    #[arg(long)]
    pub(super) incremental: bool,
    /// Threads for sibling units, where the IR allows that [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: Option<u16>,
    /// Give freed heaps back to the system, so that a memory checker sees them go
    #[arg(long)]
    no_pool: bool,
    /// Check each claim of "unchanged" and "preserves"
    #[arg(long)]
    verify_preserved: bool,
    /// Run the passes in a random order that their edges allow, to flush out a missing edge
    #[arg(long, value_name = "SEED")]
    pub(super) shuffle: Option<u64>,
    /// How to write errors, warnings and remarks
    #[arg(
        id = "driver-diagnostics",
        long = "diagnostics",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub(super) diagnostics: Format,
    #[command(flatten)]
    pub(super) remarks: Remarks,
}

impl Settings {
    pub(super) fn apply(&self, manager: &mut Manager) -> Result<()> {
        if self.no_skip {
            manager.set_skipping(Skipping::Never);
        }
        if let Some(threads) = self.threads {
            let too_many = |error| format!("cannot start {threads} threads: {error}");
            manager.set_threads(threads.into()).map_err(too_many)?;
        }
        self.remarks.apply(manager);
        manager.set_shuffle(self.shuffle);
        manager.set_pooling(!self.no_pool);
        manager.set_checking(self.verify_preserved);
        Ok(())
    }

    /// Under `--shuffle`, the note that tells in which order `manager` will run `pipeline`.
    pub(super) fn order_note(&self, manager: &mut Manager, pipeline: &Pipeline) -> Option<String> {
        let seed = self.shuffle?;
        let order = transforms_in(&manager.plan(pipeline).ok()?.steps);
        Some(format!("note: --shuffle {seed} gave the order {order}\n"))
    }
}

/// Unlike a plan's own text, this shows prerequisites and the insides of composite passes, which
/// are shuffled too.
fn transforms_in(steps: &[PlannedStep]) -> String {
    let texts = steps.iter().filter_map(|step| {
        let body = transforms_in(&step.body);
        match step.role {
            _ if !body.is_empty() => Some(format!("{}({body})", step.name)),
            None | Some(Role::Analysis) => None,
            Some(_) => Some(step.text.to_string()),
        }
    });
    Vec::from_iter(texts).join(",")
}
