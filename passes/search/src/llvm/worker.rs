//! A worker process: runs jobs through the manager, and saves the modules that later jobs share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use passdag::driver::{Driver, Options};
use passdag::workers::Channel;
use passdag::{Manager, Message, Result};
use passdag_llvm::{Format, Function, Module, Target};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::effects::Effects;
use super::ir::Value;
use super::order::DROP;
use super::remote::{Assignment, Report};
use crate::job::{Compiled, FunctionJob, Job, Measure, Outcome, fingerprint};
use crate::sizes;

/// How many bytes of saved modules a worker keeps.
const SAVED_BYTES: usize = 256 << 20;

/// Answers the jobs that come on standard input, which is a socket, until that closes.
pub(crate) fn serve(driver: &Driver, options: &Options) -> Result<()> {
    let mut channel = Channel::from_stdin()?;
    let (
        Assignment {
            inputs,
            baseline,
            is_link,
            store,
        },
        _,
    ) = channel.receive()?;
    let mut worker = Worker {
        open: &|input| driver.open(inputs[input].as_ref(), options),
        inputs: inputs.len(),
        baseline,
        effects: Vec::new(),
        is_link,
        sizes: FxHashMap::default(),
        channel,
        saved: Saved::default(),
        live: None,
        objects: Vec::new(),
    };
    while let Ok(job) = worker.receive::<Job>() {
        let outcome = worker.evaluate(&job);
        let mut objects = std::mem::take(&mut worker.objects).into_iter();
        let stored = match job {
            Job::Function(_) | Job::Sizes { .. } => Ok(()),
            _ => objects.try_for_each(|(compiled, bytes)| store.put(&compiled, &bytes)),
        };
        worker.send(&match stored {
            Ok(()) => Report::Done(outcome.unwrap_or_else(|why| Outcome::Failed(why.to_string()))),
            Err(error) => Report::Stuck(error.to_string()),
        })?;
    }
    Ok(())
}

struct Worker<'a> {
    open: &'a dyn Fn(usize) -> Result<Manager>,
    inputs: usize,
    baseline: String,
    /// What each input does after the baseline, once a job has asked.
    effects: Vec<Effects>,
    is_link: bool,
    /// The bytes of code that a function's bitcode and some passes have led to.
    sizes: FxHashMap<u64, u64>,
    channel: Channel,
    saved: Saved,
    /// The inputs after the prefix that functions were last taken from.
    live: Option<(String, Vec<Module>)>,
    /// What the present job has generated.
    objects: Vec<(Compiled, Vec<u8>)>,
}

/// A module as bitcode.
struct Snapshot {
    bitcode: Vec<u8>,
    target: Target,
    /// For a whole input, the instructions of each function.
    functions: BTreeMap<String, u64>,
    /// For one function, the steps so far that changed it.
    active: Vec<usize>,
}

impl Worker<'_> {
    fn evaluate(&mut self, job: &Job) -> Result<Outcome> {
        let mut measure = Measure::default();
        for input in 0..self.inputs {
            match job {
                Job::Replay { order } => {
                    let mut manager = (self.open)(input)?;
                    let object = self.emit(&mut manager, &format!("{order}\n"), 0)?;
                    measure.objects.push(object);
                }
                Job::Whole { prefix, rest } => self.whole(input, prefix, rest, &mut measure)?,
                Job::Sizes { prefix, functions } => {
                    self.sizes(input, prefix, functions, &mut measure)?
                }
                Job::Function(job) => {
                    // Inputs may each have a function of this name, and then only all tell.
                    if !self.function(input, job, &mut measure)? {
                        return Ok(Outcome::Idle);
                    }
                }
            }
        }
        measure.generated = self.objects.iter().filter(|(new, _)| new.ir != 0).count();
        measure.active.sort_unstable();
        measure.active.dedup();
        Ok(Outcome::Measured(measure))
    }

    fn whole(
        &mut self,
        input: usize,
        prefix: &str,
        rest: &str,
        measure: &mut Measure,
    ) -> Result<()> {
        let after = self.after(input, prefix)?;
        // Candidates that differ only in the code generator's options share all their passes.
        let (passes, options) = rest.split_at(rest.rfind("\ncodegen<").unwrap_or(rest.len()));
        let key = fingerprint(&(input, prefix, passes, "whole"));
        let mut manager = match self.saved.get(key) {
            Some(snapshot) => snapshot.restore()?,
            None => {
                let mut manager = after.restore()?;
                manager.run(passes)?;
                self.saved.put(key, Snapshot::of(&manager)?);
                manager
            }
        };
        manager.run(options)?;
        measure.objects.push(self.compile(&mut manager)?);
        for (name, instructions) in &after.functions {
            *measure.functions.entry(name.clone()).or_default() += instructions;
        }
        while self.effects.len() <= input {
            let baseline = self.after(self.effects.len(), &self.baseline.clone())?;
            self.effects.push(Effects::of(&baseline.module()?));
        }
        let lost = || self.effects[input].lost_in(&Effects::of(module(&manager)));
        measure.lost = measure.lost.take().or_else(lost);
        Ok(())
    }

    fn sizes(
        &mut self,
        input: usize,
        prefix: &str,
        functions: &[(String, String)],
        measure: &mut Measure,
    ) -> Result<()> {
        // No other job has this prefix, so its module is not worth saving.
        let mut whole = self.source(input)?.restore()?;
        whole.run(prefix)?;
        let wanted = FxHashMap::from_iter(functions.iter().map(|(name, passes)| (&**name, passes)));
        for function in module(&whole).functions() {
            let Some(passes) = wanted.get(&*function.name()) else {
                continue;
            };
            let alone = Snapshot::of_function(function, module(&whole));
            let key = fingerprint(&(xxh3_64(&alone.bitcode), passes));
            if !self.sizes.contains_key(&key) {
                self.emit(&mut alone.restore()?, passes, 0)?;
                // The constants that it reads are in the object too, but no flip changes them.
                let code = self
                    .objects
                    .pop()
                    .and_then(|(_, object)| sizes::of_functions(&object));
                self.sizes
                    .insert(key, code.iter().flatten().map(|(_, size)| size).sum());
            }
            *measure.functions.entry(function.name().into()).or_default() += self.sizes[&key];
        }
        Ok(())
    }

    /// False if the job is idle.
    fn function(&mut self, input: usize, job: &FunctionJob, measure: &mut Measure) -> Result<bool> {
        let mut key = fingerprint(&(input, &job.prefix, &job.name));
        let mut keys = vec![key];
        for step in &job.steps {
            key = fingerprint(&(key, step));
            keys.push(key);
        }
        let saved = (0..=job.shared)
            .rev()
            .find_map(|at| Some((at, self.saved.get(keys[at])?)));
        let (done, snapshot) = match saved {
            Some(saved) => saved,
            None => match self.extract(input, job)? {
                Some(snapshot) => (0, self.saved.put(keys[0], snapshot)),
                None => return Ok(true),
            },
        };
        let (mut manager, mut active) = (snapshot.restore()?, snapshot.active.clone());
        let mut hash = module(&manager).functions()[0].hash();
        for (at, step) in job.steps.iter().enumerate().skip(done) {
            manager.run(format!("function({step},{DROP})"))?;
            let before = std::mem::replace(&mut hash, module(&manager).functions()[0].hash());
            active.extend((hash != before).then_some(at));
            if at + 1 == job.shared {
                let snapshot = Snapshot {
                    active: active.clone(),
                    ..Snapshot::of(&manager)?
                };
                self.saved.put(keys[at + 1], snapshot);
            }
            let is_idle = active.last().is_none_or(|&last| last < job.shared);
            let is_inserted = job.inserted > 0 && at + 1 == job.shared + job.inserted;
            if is_inserted && is_idle && self.has_one(job)? {
                return Ok(false);
            }
        }
        // It shrinks the tables that `simplifycfg` makes, and ends most orders.
        manager.run(format!("rel-lookup-table-converter\n{}", job.options))?;
        measure.objects.push(self.compile(&mut manager)?);
        measure.active.extend(active);
        let size = instructions(&module(&manager).functions()[0]);
        *measure.functions.entry(job.name.clone()).or_default() += size;
        Ok(true)
    }

    fn has_one(&mut self, job: &FunctionJob) -> Result<bool> {
        let mut count = 0;
        for input in 0..self.inputs {
            count += u32::from(
                self.after(input, &job.prefix)?
                    .functions
                    .contains_key(&job.name),
            );
        }
        Ok(count == 1)
    }

    fn extract(&mut self, input: usize, job: &FunctionJob) -> Result<Option<Snapshot>> {
        if self
            .live
            .as_ref()
            .is_none_or(|(prefix, _)| *prefix != job.prefix)
        {
            let inputs = 0..self.inputs;
            let module = |input| self.after(input, &job.prefix)?.module();
            let modules = inputs.map(module).collect::<Result<_>>()?;
            self.live = Some((job.prefix.clone(), modules));
        }
        let module = &self.live.as_ref().expect("it was just set").1[input];
        let function = module
            .functions()
            .iter()
            .find(|each| each.name() == job.name);
        Ok(function.map(|function| Snapshot::of_function(function, module)))
    }

    /// The input as the front end leaves it.
    fn source(&mut self, input: usize) -> Result<Rc<Snapshot>> {
        let key = fingerprint(&input);
        match self.saved.get(key) {
            Some(snapshot) => Ok(snapshot),
            None => Ok(self.saved.put(key, Snapshot::of(&(self.open)(input)?)?)),
        }
    }

    fn after(&mut self, input: usize, prefix: &str) -> Result<Rc<Snapshot>> {
        let key = fingerprint(&(input, prefix));
        if let Some(snapshot) = self.saved.get(key) {
            return Ok(snapshot);
        }
        let mut manager = self.source(input)?.restore()?;
        manager.run(prefix)?;
        Ok(self.saved.put(key, Snapshot::of(&manager)?))
    }

    /// Generates code, unless some worker has done so for the same IR.
    fn compile(&mut self, manager: &mut Manager) -> Result<Compiled> {
        let target = format!("{:?}", module(manager).target());
        let ir = fingerprint(&(module(manager).hash(), target));
        self.send(&Report::Reached(ir))?;
        if let Some(known) = self.receive()? {
            return Ok(known);
        }
        let compiled = self.emit(manager, "", ir)?;
        self.send(&Report::Compiled(compiled))?;
        Ok(compiled)
    }

    fn emit(&mut self, manager: &mut Manager, passes: &str, ir: u64) -> Result<Compiled> {
        let emitted = Rc::new(RefCell::new(Vec::new()));
        let kept = emitted.clone();
        manager.set_sink(move |message| {
            if let Message::Emitted(bytes) = message {
                kept.replace(bytes);
            }
        });
        manager.run(format!("{passes}write-object"))?;
        let mut compiled = Compiled::of(&emitted.borrow(), ir)?;
        if self.is_link {
            compiled.size = sizes::when_linked(&emitted.borrow(), compiled.size);
        }
        self.objects.push((compiled, emitted.take()));
        Ok(compiled)
    }

    fn send(&mut self, report: &Report) -> Result<()> {
        Ok(self.channel.send(report, &[])?)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(self.channel.receive()?.0)
    }
}

impl Snapshot {
    fn of(manager: &Manager) -> Result<Self> {
        let module = module(manager);
        // An order cannot name a function that has no name.
        let named = module
            .functions()
            .iter()
            .filter(|each| !each.name().is_empty());
        Ok(Self {
            bitcode: module.to_bytes(Format::Bitcode)?,
            target: module.target().clone(),
            functions: named
                .map(|each| (each.name().into(), instructions(each)))
                .collect(),
            active: Vec::new(),
        })
    }

    fn of_function(function: &Function, module: &Module) -> Self {
        Self {
            bitcode: function.extract(),
            target: module.target().clone(),
            functions: BTreeMap::new(),
            active: Vec::new(),
        }
    }

    fn module(&self) -> Result<Module> {
        Ok(Module::restore(&self.bitcode, "candidate", &self.target)?)
    }

    fn restore(&self) -> Result<Manager> {
        let mut manager = Manager::new(self.module()?);
        manager.set_sink(drop);
        Ok(manager)
    }
}

fn module(manager: &Manager) -> &Module {
    manager.root().expect("the search has checked its inputs")
}

fn instructions(function: &Function) -> u64 {
    Value::of(function).instructions().len() as u64
}

/// Snapshots in two generations. When the young one is full, what only the old one holds goes.
#[derive(Default)]
struct Saved {
    young: FxHashMap<u64, Rc<Snapshot>>,
    old: FxHashMap<u64, Rc<Snapshot>>,
    young_bytes: usize,
}

impl Saved {
    fn get(&mut self, key: u64) -> Option<Rc<Snapshot>> {
        match self.old.remove(&key) {
            Some(snapshot) => Some(self.put(key, snapshot)),
            None => self.young.get(&key).cloned(),
        }
    }

    fn put(&mut self, key: u64, snapshot: impl Into<Rc<Snapshot>>) -> Rc<Snapshot> {
        let snapshot = snapshot.into();
        if self.young_bytes > SAVED_BYTES / 2 {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += snapshot.bitcode.len();
        self.young.insert(key, snapshot.clone());
        snapshot
    }
}
