//! A handle as the supervisor keeps it: an input, the runs since, and shortcuts along the way.

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::messages::{Saved, Source, Task};

/// The most checkpoints that one handle keeps.
const MAX_CHECKPOINTS: usize = 8;
/// What an entry of a table takes, beyond its text.
const ENTRY_BYTES: usize = 96;

#[derive(Clone)]
pub(super) struct Handle {
    pub(super) origin: Rc<Origin>,
    /// The latest run. Forks share the runs that they have in common.
    pub(super) tip: Option<Rc<Step>>,
    /// Of states that this handle has been in, oldest first.
    pub(super) checkpoints: Vec<Rc<Checkpoint>>,
    /// The number of runs after which a checkpoint could not be written or read back.
    pub(super) unsaveable: Option<u32>,
    pub(super) answers: Answers,
    /// Those from before the latest run, for an undo.
    pub(super) earlier_answers: Answers,
    /// Its manager, if the worker has one.
    pub(super) resident: Option<Resident>,
    /// The number of the last request that named it.
    pub(super) last_used: u64,
}

/// The IR before any run.
pub(super) struct Origin {
    pub(super) source: Source,
    /// If there is one, the bytes are a checkpoint's. Otherwise they are the input's.
    pub(super) saved: Option<Saved>,
    pub(super) bytes: Vec<u8>,
}

/// One run or edit that succeeded. Elsewhere, both count as runs.
pub(super) struct Step {
    pub(super) parent: Option<Rc<Step>>,
    /// How many runs there are up to and with this one.
    pub(super) depth: u32,
    pub(super) text: Rc<RunText>,
    /// If it ran on a copy just restored from a checkpoint, that checkpoint's [`Saved::forget`].
    /// A replay must then make such a copy too.
    pub(super) after_restore: Option<Rc<String>>,
    pub(super) seconds: f32,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct RunText {
    /// What was asked for, and is replayed.
    pub(super) task: Task,
    /// How the history's pipeline writes it. That leaves an edit out.
    pub(super) group: String,
}

pub(super) struct Checkpoint {
    /// How many runs came before it.
    pub(super) depth: u32,
    pub(super) saved: Saved,
    pub(super) bytes: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Resident {
    /// An estimate of the memory of the IR and of another manager's cache.
    pub(super) ir_bytes: usize,
    /// All that the manager held when the worker last turned to another handle.
    pub(super) measured_bytes: usize,
    /// The size of the manager's own results.
    pub(super) result_bytes: usize,
    /// How many runs came before the state that it was made from.
    pub(super) made_at: u32,
    /// The next run's [`Step::after_restore`].
    pub(super) just_restored: Option<Rc<String>>,
}

/// The results of the queries on one state, as JSON text, by analysis and unit.
#[derive(Clone, Default)]
pub(super) struct Answers {
    table: FxHashMap<(String, Option<String>), Rc<str>>,
    bytes: usize,
}

impl Answers {
    pub(super) fn get(&self, key: &(String, Option<String>)) -> Option<&str> {
        self.table.get(key).map(|answer| &**answer)
    }

    pub(super) fn insert(&mut self, key: (String, Option<String>), answer: &str) {
        self.bytes += ENTRY_BYTES + key.0.len() + key.1.as_ref().map_or(0, String::len);
        self.bytes += answer.len();
        self.table.insert(key, answer.into());
    }
}

impl Handle {
    pub(super) fn new(origin: Origin) -> Self {
        Self {
            origin: Rc::new(origin),
            tip: None,
            checkpoints: Vec::new(),
            unsaveable: None,
            answers: Answers::default(),
            earlier_answers: Answers::default(),
            resident: None,
            last_used: 0,
        }
    }

    pub(super) fn depth(&self) -> u32 {
        self.tip.as_ref().map_or(0, |step| step.depth)
    }

    /// Its runs, latest first.
    pub(super) fn steps(&self) -> impl Iterator<Item = &Rc<Step>> {
        std::iter::successors(self.tip.as_ref(), |step| step.parent.as_ref())
    }

    pub(super) fn push(&mut self, text: Rc<RunText>, took: Duration) {
        let resident = self.resident.as_mut();
        self.tip = Some(Rc::new(Step {
            depth: self.tip.as_ref().map_or(1, |step| step.depth + 1),
            parent: self.tip.take(),
            text,
            after_restore: resident.and_then(|resident| resident.just_restored.take()),
            seconds: took.as_secs_f32(),
        }));
        self.earlier_answers = std::mem::take(&mut self.answers);
    }

    /// Forgets the latest run. The manager, if there is one, no longer fits.
    pub(super) fn pop(&mut self) {
        self.tip = self.tip.as_ref().and_then(|step| step.parent.clone());
        let depth = self.depth();
        self.checkpoints.retain(|kept| kept.depth <= depth);
        self.unsaveable.take_if(|at| *at > depth);
        self.answers = std::mem::take(&mut self.earlier_answers);
    }

    pub(super) fn checkpoint_at(&self, depth: u32) -> Option<&Rc<Checkpoint>> {
        self.checkpoints.iter().find(|kept| kept.depth == depth)
    }

    /// The way to rebuild the present state: a checkpoint or else the origin, and the runs after
    /// it in order. Passes can act on what is cached, so a replay gives the very same code only
    /// from a checkpoint that the next run really started from.
    pub(super) fn replay_path(&self) -> (Option<Rc<Checkpoint>>, Vec<Rc<Step>>) {
        let (mut start, mut steps) = (self.checkpoint_at(self.depth()), Vec::new());
        for step in self.steps() {
            if start.is_some() {
                break;
            }
            steps.push(step.clone());
            start = (step.after_restore.as_ref()).and_then(|_| self.checkpoint_at(step.depth - 1));
        }
        steps.reverse();
        (start.cloned(), steps)
    }

    /// Adds a checkpoint. When there are too many, those that stay grow sparser with age.
    pub(super) fn keep(&mut self, checkpoint: Rc<Checkpoint>) {
        self.checkpoints
            .retain(|kept| kept.depth != checkpoint.depth);
        let place = (self.checkpoints).partition_point(|kept| kept.depth < checkpoint.depth);
        self.checkpoints.insert(place, checkpoint);
        if self.checkpoints.len() <= MAX_CHECKPOINTS {
            return;
        }
        let depth = |at: usize| f64::from(self.checkpoints[at].depth);
        let loss = |at: usize| {
            let gap = depth(at + 1) - at.checked_sub(1).map_or(0.0, depth);
            gap / (f64::from(self.depth()) - depth(at))
        };
        let spare = (0..MAX_CHECKPOINTS).filter(|&at| !self.is_needed(&self.checkpoints[at]));
        if let Some(at) = spare.min_by(|&a, &b| loss(a).total_cmp(&loss(b))) {
            self.checkpoints.remove(at);
        }
    }

    /// Whether the checkpoint holds the handle's IR, and so is more than a cached result: it is
    /// the latest, or the manager was made from it.
    fn is_needed(&self, checkpoint: &Checkpoint) -> bool {
        let latest = self.checkpoints.last().map(|latest| latest.depth);
        let base = self.resident.as_ref().map(|resident| resident.made_at);
        [latest, base].contains(&Some(checkpoint.depth))
    }

    /// The bytes of its answers and of the checkpoints that only speed up an undo.
    pub(super) fn spare_bytes(&self) -> usize {
        let spare = self.checkpoints.iter().filter(|kept| !self.is_needed(kept));
        let checkpoints: usize = spare.map(|kept| kept.bytes.len()).sum();
        checkpoints + self.answers.bytes + self.earlier_answers.bytes
    }

    /// Drops spare checkpoints and earlier answers or, if there are none, the present answers. It
    /// says how many things went.
    pub(super) fn evict_spare(&mut self) -> usize {
        let needed = self.checkpoints.iter().filter(|kept| self.is_needed(kept));
        let needed: Vec<_> = needed.cloned().collect();
        let spare = self.checkpoints.len() - needed.len();
        self.checkpoints = needed;
        match spare + std::mem::take(&mut self.earlier_answers).table.len() {
            0 => std::mem::take(&mut self.answers).table.len(),
            count => count,
        }
    }
}

impl Drop for Step {
    /// A long history would overflow the stack if each step dropped the one before it.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(mut step) = next.and_then(Rc::into_inner) {
            next = step.parent.take();
        }
    }
}
