//! Runs the jobs of one stage: looks each up in the cache, and gives the misses to a manager on the
//! thread that took them.

use std::cell::RefCell;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use passdag::{
    Cache, Cause, Children, Context, Definition, Deps, Digest, Event, Manager, Message, Pipeline,
    Result, Transform, Unit,
};

use super::job::Job;
use super::piece::Piece;
use super::program::Program;
use super::threads::{self, Permit};
use super::{Walk, settings};
use crate::ir::isolate::{Blueprint, Obstacle, Original, Work, Worker};
use crate::ir::{Function, Module};

/// clang gives its own passes 8 MiB. Pages that are never touched cost nothing.
const STACK: usize = 64 << 20;
/// How long a thread waits before it asks `make` for a token again.
const POLL: Duration = Duration::from_millis(10);

/// Jobs, of which some wait for others.
pub trait Jobs: Send + Sync {
    fn count(&self) -> usize;

    /// The jobs that must have finished before this one is made. They all come before it.
    fn needs(&self, _index: usize) -> &[usize] {
        &[]
    }

    /// A guess at its time, in any unit.
    fn cost(&self, index: usize) -> usize;

    fn job(&self, index: usize) -> Job;

    fn finish(&self, index: usize, result: Vec<u8>);
}

/// Jobs that wait for nothing.
pub struct Independent(Vec<(Job, OnceLock<Vec<u8>>)>);

impl Independent {
    pub fn new(jobs: Vec<Job>) -> Self {
        Self(jobs.into_iter().map(|job| (job, OnceLock::new())).collect())
    }

    pub fn results(&self) -> impl Iterator<Item = &[u8]> {
        self.0
            .iter()
            .filter_map(|(_, result)| Some(&**result.get()?))
    }
}

impl Jobs for Independent {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn cost(&self, index: usize) -> usize {
        self.0[index].0.code[0].bytes.len()
    }

    fn job(&self, index: usize) -> Job {
        self.0[index].0.clone()
    }

    fn finish(&self, index: usize, result: Vec<u8>) {
        self.0[index].1.set(result).ok();
    }
}

/// What all jobs of one walk, or of code generation, have in common.
pub struct Stage {
    cache: Cache,
    /// What tells this stage of this module from others, in the subjects of keys.
    label: String,
    work: Work,
    pipeline: Pipeline,
}

impl Stage {
    pub fn new(module: &Module, walk: &Walk, cx: &Context) -> Result<Self, Obstacle> {
        let cache = (cx.cache()?)
            .with("a flag of the compiler", settings::digest(module)?)
            .with("the pipeline", Digest::of(&walk.text));
        Ok(Self {
            cache,
            label: format!("{} {}", module.name(), walk.place),
            work: walk.work,
            pipeline: walk.pipeline.clone(),
        })
    }

    /// Finishes all jobs, or gives the obstacle that the first of them to fail has met.
    pub fn run(
        mut self,
        original: &Original<'_>,
        program: &Program,
        jobs: Arc<dyn Jobs>,
        cx: &Context,
    ) -> Result<(), Obstacle> {
        self.cache = (self.cache)
            .with("the target", Digest::of(original.settings()))
            .with("a flag of the module", program.environment.digest);
        let threads = threads::count(cx.threads()).min(jobs.count());
        let pool = Arc::new(Pool {
            queue: Mutex::new(Queue::new(&*jobs)),
            changed: Condvar::new(),
            stage: self,
            blueprint: original.blueprint(),
            environment: program.environment.clone(),
            is_watched: cx.is_watched(),
            jobs,
        });
        std::thread::scope(|scope| {
            for number in 1..=threads {
                let (pool, builder) = (&pool, std::thread::Builder::new().stack_size(STACK));
                // With fewer threads than were wanted, the work only takes longer.
                builder.spawn_scoped(scope, move || work(pool, number)).ok();
            }
        });

        let mut queue = pool.queue.lock();
        if let Some((_, obstacle)) = queue.failure.take() {
            return Err(obstacle);
        }
        if queue.unfinished > 0 {
            return Err("no thread could be started".into());
        }
        queue.logs.sort_by_key(|log| log.job);
        queue.logs.drain(..).for_each(|log| log.report(cx));
        Ok(())
    }
}

struct Pool {
    stage: Stage,
    jobs: Arc<dyn Jobs>,
    blueprint: Blueprint,
    environment: Arc<Piece>,
    is_watched: bool,
    queue: Mutex<Queue>,
    changed: Condvar,
}

struct Queue {
    /// The jobs that can start, by the cost of the longest chain that waits for each.
    ready: BinaryHeap<(usize, usize)>,
    priorities: Vec<usize>,
    /// For each job, how many it still waits for, and those that wait for it.
    waiting: Vec<usize>,
    waiters: Vec<Vec<usize>>,
    unfinished: usize,
    failure: Option<(usize, Obstacle)>,
    logs: Vec<Log>,
}

impl Queue {
    fn new(jobs: &dyn Jobs) -> Self {
        let all = 0..jobs.count();
        let (mut priorities, mut waiters) = (vec![0; all.len()], vec![Vec::new(); all.len()]);
        for index in all.clone().rev() {
            priorities[index] += jobs.cost(index);
            for &need in jobs.needs(index) {
                priorities[need] = priorities[need].max(priorities[index]);
                waiters[need].push(index);
            }
        }
        let ready = all.clone().filter(|&index| jobs.needs(index).is_empty());
        Self {
            ready: ready.map(|index| (priorities[index], index)).collect(),
            unfinished: all.len(),
            waiting: all.map(|index| jobs.needs(index).len()).collect(),
            priorities,
            waiters,
            failure: None,
            logs: Vec::new(),
        }
    }
}

/// The events of one job, which wait until they can be reported in order.
struct Log {
    job: usize,
    functions: Vec<String>,
    cause: Cause,
    events: Vec<Event>,
    thread: usize,
    start: Instant,
}

impl Log {
    fn report(self, cx: &Context) {
        for function in &self.functions {
            cx.report_lookup(Function::KIND, function, self.cause.clone());
        }
        if self.functions.is_empty() {
            cx.report_lookup(Module::KIND, "data", self.cause.clone());
        }
        let name: Arc<str> = self.functions.first().map_or("data", |name| name).into();
        for mut event in self.events {
            // A job's module has no name of its own.
            if event.unit.is_empty() {
                event.unit = name.clone();
            }
            cx.forward(event, self.start, self.thread);
        }
    }
}

impl Pool {
    /// The next job for a thread, or `None` at the end. The first thread needs no permit.
    fn take(&self, thread: usize, permit: &mut Option<Permit>) -> Option<usize> {
        let mut queue = self.queue.lock();
        while queue.unfinished > 0 && queue.failure.is_none() {
            if queue.ready.is_empty() {
                *permit = None;
                self.changed.wait(&mut queue);
                continue;
            }
            if thread > 1 && permit.is_none() {
                *permit = Permit::ask();
            }
            if thread == 1 || permit.is_some() {
                return queue.ready.pop().map(|(_, index)| index);
            }
            self.changed.wait_for(&mut queue, POLL);
        }
        None
    }

    fn finish(&self, index: usize, result: Vec<u8>, log: Option<Log>) {
        self.jobs.finish(index, result);
        let queue = &mut *self.queue.lock();
        queue.unfinished -= 1;
        queue.logs.extend(log);
        for &waiter in &queue.waiters[index] {
            queue.waiting[waiter] -= 1;
            if queue.waiting[waiter] == 0 {
                queue.ready.push((queue.priorities[waiter], waiter));
            }
        }
        self.changed.notify_all();
    }

    fn fail(&self, index: usize, obstacle: Obstacle) {
        let mut queue = self.queue.lock();
        if queue
            .failure
            .as_ref()
            .is_none_or(|(first, _)| index < *first)
        {
            queue.failure = Some((index, obstacle));
        }
        self.changed.notify_all();
    }
}

/// The root of a thread's manager. One pass of that manager takes all the thread's jobs through the
/// stage's pipeline, which therefore is planned only once.
struct Thread {
    pool: Arc<Pool>,
    number: usize,
    start: Instant,
    /// It is made at the first miss.
    worker: Option<Worker>,
    events: Rc<RefCell<Vec<Event>>>,
    emitted: Rc<RefCell<Vec<u8>>>,
}

impl Unit for Thread {
    const KIND: &str = "thread";

    fn children() -> Option<Children<Self>> {
        Some(Children::serial::<Module>(|_| Vec::new()))
    }
}

fn work(pool: &Arc<Pool>, number: usize) {
    let (events, emitted) = <(Rc<RefCell<Vec<_>>>, Rc<RefCell<Vec<_>>>)>::default();
    let mut manager = Manager::new(Thread {
        pool: pool.clone(),
        number,
        start: Instant::now(),
        worker: None,
        events: events.clone(),
        emitted: emitted.clone(),
    });
    manager.set_sink(move |message| {
        if let Message::Emitted(bytes) = message {
            *emitted.borrow_mut() = bytes;
        }
    });
    if pool.is_watched {
        let keep = move |event: &Event| events.borrow_mut().push(event.clone());
        manager.set_timing(true).observe(keep);
    }
    let serve = Definition::transform("isolated-job", Serve(pool.stage.pipeline.clone()));
    if let Err(error) = manager.run(Pipeline::from(serve)) {
        pool.fail(usize::MAX, error.to_string());
    }
}

struct Serve(Pipeline);

impl Transform for Serve {
    type Unit = Thread;

    fn declare(&self, deps: &mut Deps) {
        deps.walks(self.0.clone());
    }

    fn run(&self, thread: &mut Thread, cx: &mut Context) -> Result<bool> {
        let (pool, mut permit) = (thread.pool.clone(), None);
        let (stage, storage) = (&pool.stage, pool.stage.cache.storage());
        while let Some(index) = pool.take(thread.number, &mut permit) {
            let job = pool.jobs.job(index);
            let first = job.functions().next().unwrap_or_default();
            let mut key = stage.cache.key(format!("{} {first}", stage.label));
            job.add_to(&mut key);
            thread.events.take();
            let mut cause = Cause::Stored;
            let result = storage.get(&key).map(Ok).unwrap_or_else(|| {
                if pool.is_watched {
                    cause = Cause::Differs(storage.explain(&key).into());
                }
                let result = thread.compute(&job, cx);
                result.inspect(|result| storage.put(&key, result))
            });
            let log = pool.is_watched.then(|| Log {
                job: index,
                functions: job.functions().map(Into::into).collect(),
                cause,
                events: thread.events.take(),
                thread: thread.number,
                start: thread.start,
            });
            match result {
                Ok(result) => pool.finish(index, result, log),
                Err(obstacle) => pool.fail(index, obstacle),
            }
        }
        Ok(true)
    }
}

impl Thread {
    fn compute(&mut self, job: &Job, cx: &mut Context) -> Result<Vec<u8>, Obstacle> {
        let pool = &self.pool;
        let worker = (self.worker).get_or_insert_with(|| Worker::new(pool.blueprint.clone()));
        let pieces = [&pool.environment].into_iter().chain(job.pieces());
        let module = worker.load(
            pieces.map(|piece| &*piece.bytes),
            job.own.iter().map(|header| header.name()),
            job.shared.iter().map(|header| header.name()),
        );
        cx.walk(0, module).map_err(|error| error.to_string())?;
        match pool.stage.work {
            Work::Code => Ok(self.emitted.take()),
            _ => worker.save(),
        }
    }
}
