//! The inliner's walk, with a job for each function or small cycle of calls.
//!
//! A job gets the finished bodies of the callees that may be inlined, and the attributes of the
//! others. So an edit reaches a caller only as long as each result on the way differs.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use passdag::Context;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Walk;
use super::job::Job;
use super::piece::{self, Kind, Piece, Trait};
use super::pool::{Jobs, Stage};
use super::program::{self, Program, Symbol};
use super::schedule::Schedule;
use crate::ir::Module;
use crate::ir::isolate::{Obstacle, Original};

/// The most instructions in a callee whose body a job gets, by the number of calls that must be
/// inlined before a call to it appears. LLVM's threshold of 225 stands for 45 instructions, but many
/// cost nothing, and constant arguments make others dead.
const MAX_CALLEE: [usize; 3] = [300, 100, 40];
/// The same for a function of which only the address is used, since a call may become direct.
const MAX_ADDRESSED: usize = 40;
/// The same for a local function that no other job uses. LLVM inlines the last call to such a
/// function at a cost of up to 15,000.
const MAX_LAST_CALL: usize = 6000;

pub fn run(module: &mut Module, walk: &Walk, cx: &Context) -> Result<(), Obstacle> {
    let stage = Stage::new(module, walk, cx)?;
    let mut original = Original::new(module, walk.work)?;
    let has_body = |header: &Piece| program::is_code(header) || program::is_data(header);
    let program = Program::read(&mut original, has_body)?;
    let schedule = Schedule::of(&program);
    let slots = || schedule.members.iter();
    let walk = Arc::new(BottomUp {
        views: slots().map(|_| OnceLock::new()).collect(),
        outcomes: slots().map(|_| OnceLock::new()).collect(),
        program,
        schedule,
    });
    stage.run(&original, &walk.program, walk.clone(), cx)?;
    walk.deliver(original);
    Ok(())
}

struct BottomUp {
    program: Program,
    schedule: Schedule,
    /// What each job was given.
    views: Vec<OnceLock<View>>,
    outcomes: Vec<OnceLock<Outcome>>,
}

/// Which versions of globals a job was given. Whoever inlines its functions needs the same.
#[derive(Default)]
struct View {
    /// The jobs that it saw the outcomes of.
    finished: FxHashSet<usize>,
    /// The globals that those jobs had added, with the job that did.
    added: FxHashMap<Box<[u8]>, usize>,
}

/// What a job has made: its functions, the globals that passes have added, and its notes.
struct Outcome {
    symbols: Vec<Symbol>,
    notes: Option<Arc<Piece>>,
}

impl Outcome {
    fn find(&self, name: &[u8]) -> Option<&Symbol> {
        (self.symbols.iter()).find(|symbol| symbol.header.name() == name)
    }
}

/// A body whose uses are yet to be added to a job.
struct Pending<'a> {
    body: &'a Piece,
    /// The job whose view says which versions those uses mean.
    viewer: usize,
    /// How many bodies of callees lie between it and the job's own code.
    calls: usize,
    /// How many constants lie between it and code.
    constants: usize,
}

impl Jobs for BottomUp {
    fn count(&self) -> usize {
        self.schedule.members.len()
    }

    fn needs(&self, index: usize) -> &[usize] {
        &self.schedule.needs[index]
    }

    fn cost(&self, index: usize) -> usize {
        let members = self.schedule.members[index].iter();
        let bodies = members.flat_map(|&place| &self.program.symbols[place].body);
        bodies.map(|body| body.size).sum()
    }

    fn job(&self, index: usize) -> Job {
        let (mut job, mut view) = (Job::default(), View::default());
        // Each global so far, with the job that made this version, and whether its body was added.
        let mut known: FxHashMap<&[u8], (&Symbol, Option<usize>, bool)> = FxHashMap::default();
        let mut pending = VecDeque::new();
        for &place in &self.schedule.members[index] {
            let symbol = &self.program.symbols[place];
            known.insert(symbol.header.name(), (symbol, None, true));
            job.own.push(symbol.header.clone());
            job.code.extend(symbol.body.clone());
            pending.extend(symbol.body.as_deref().map(|body| Pending {
                body,
                viewer: index,
                calls: 0,
                constants: 0,
            }));
        }
        (job.headers, job.shared) = (job.own.clone(), job.own.clone());
        while let Some(user) = pending.pop_front() {
            for (name, calls) in user.body.uses() {
                let (symbol, maker, is_read) = known.entry(name).or_insert_with(|| {
                    let (symbol, maker) = self.version(name, user.viewer, index);
                    job.headers.push(symbol.header.clone());
                    if let Some(maker) = maker {
                        view.finished.insert(maker);
                        if self.program.place(name).is_none() {
                            view.added.insert(name.into(), maker);
                        }
                    }
                    (symbol, maker, false)
                });
                let Some(body) = symbol.body.as_ref().filter(|_| !*is_read) else {
                    continue;
                };
                let is_code = symbol.header.is(Trait::Function);
                let is_last_user = is_code && self.is_only_for(name, index);
                *is_read = match is_code {
                    true => may_inline(&symbol.header, body, &user, calls > 0, is_last_user),
                    false => symbol.is_read_at(user.constants),
                };
                if *is_read {
                    job.read.push(body.clone());
                    if is_code && !is_last_user && symbol.header.is(Trait::Local) {
                        job.shared.push(symbol.header.clone());
                    }
                    pending.push_back(Pending {
                        body,
                        viewer: maker.unwrap_or(user.viewer),
                        calls: user.calls + usize::from(is_code),
                        constants: if is_code { 0 } else { user.constants + 1 },
                    });
                }
            }
        }
        let shadowing = self.program.shadowing.iter();
        let shadowing = shadowing.map(|&place| self.program.header(place));
        (job.headers).extend(
            shadowing
                .filter(|it| !known.contains_key(it.name()))
                .cloned(),
        );
        self.views[index].set(view).ok();
        job
    }

    fn finish(&self, index: usize, result: Vec<u8>) {
        let (mut symbols, mut notes) = (Vec::<Symbol>::new(), None);
        for piece in piece::items(&result).map(|bytes| Piece::new(bytes.into())) {
            match (piece.kind, symbols.last_mut()) {
                (Kind::Body, Some(symbol)) => symbol.body = Some(piece),
                (Kind::Notes, _) => notes = Some(piece),
                _ => symbols.push(Symbol {
                    header: piece,
                    body: None,
                }),
            }
        }
        self.outcomes[index].set(Outcome { symbols, notes }).ok();
    }
}

fn may_inline(
    header: &Piece,
    body: &Piece,
    user: &Pending<'_>,
    is_call: bool,
    is_last: bool,
) -> bool {
    let limit = match MAX_CALLEE.get(user.calls) {
        _ if header.is(Trait::NeverInlined) => return false,
        _ if header.is(Trait::AlwaysInlined) => return true,
        Some(_) if is_last && is_call && user.calls == 0 => MAX_LAST_CALL,
        Some(&limit) if is_call => limit,
        Some(_) if user.calls <= 1 => MAX_ADDRESSED,
        _ => return false,
    };
    body.size <= limit
}

impl BottomUp {
    fn outcome(&self, job: usize) -> &Outcome {
        self.outcomes[job]
            .get()
            .expect("a job waits for what it sees")
    }

    /// The version of a global that the job `asker` gets, when a body from `viewer` uses it, and the
    /// job that made that version. Only jobs that are sure to have finished count, so that the speed
    /// of threads does not.
    fn version(&self, name: &[u8], viewer: usize, asker: usize) -> (&Symbol, Option<usize>) {
        let view = self.views[viewer].get();
        let maker = match self.program.place(name) {
            None if self.outcome(viewer).find(name).is_some() => viewer,
            None => view.expect("the viewer has finished").added[name],
            Some(place) => {
                let maker = self.schedule.job_of[place];
                let is_finished = self.needs(asker).binary_search(&maker).is_ok()
                    || view.is_some_and(|view| maker == viewer || view.finished.contains(&maker));
                if !is_finished {
                    return (&self.program.symbols[place], None);
                }
                maker
            }
        };
        let symbol = self.outcome(maker).find(name);
        (symbol.expect("a job gives back its globals"), Some(maker))
    }

    /// Whether all uses of the function are in the job's own, or in others of which that holds.
    fn is_only_for(&self, name: &[u8], job: usize) -> bool {
        const MAX_CHAIN: usize = 16;
        let user = |&place: &usize| self.schedule.only_user[place];
        let users = std::iter::successors(self.program.place(name), user);
        (users.take(MAX_CHAIN)).any(|user| self.schedule.job_of[user] == job)
    }

    /// Gives the module the functions that are still used, and has it delete the others.
    fn deliver(&self, original: Original<'_>) {
        let program = &self.program;
        let outcomes = || (0..self.count()).map(|job| self.outcome(job));
        let mut bodies = vec![None; program.symbols.len()];
        let (mut added, mut names) = (Vec::new(), FxHashSet::default());
        for symbol in outcomes().flat_map(|outcome| &outcome.symbols) {
            match program.place(symbol.header.name()) {
                // A job may have declared a function that it was not told of.
                Some(place) if symbol.body.is_some() => bodies[place] = symbol.body.as_deref(),
                None if names.insert(symbol.header.name()) => added.push(symbol),
                _ => {}
            }
        }
        let tables = || added.iter().filter_map(|symbol| symbol.body.as_deref());
        let roots = program.functions().filter(|&at| program.facts[at].is_root);
        let in_tables = tables().flat_map(|body| program.used_by(body).map(|(place, _)| place));
        let (mut stack, mut live) = (
            Vec::from_iter(roots.chain(in_tables)),
            vec![None; bodies.len()],
        );
        while let Some(place) = stack.pop() {
            if let Some(body) = bodies[place].take() {
                live[place] = Some(body);
                stack.extend(program.used_by(body).map(|(place, _)| place));
            }
        }
        let dead = Vec::from_iter(program.functions().filter(|&at| live[at].is_none()));
        let pieces = (added.iter().map(|symbol| &*symbol.header))
            .chain(tables())
            .chain(live.iter().flatten().copied())
            .chain(outcomes().filter_map(|outcome| outcome.notes.as_deref()));
        original.accept(pieces.map(|piece| &*piece.bytes), &dead);
    }
}
