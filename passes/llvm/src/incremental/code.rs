//! Code generation, with a job for each group of functions and one for the data.

use std::sync::Arc;

use passdag::{Context, Definition, Deps, Result, Transform};
use rustc_hash::FxHashMap;

use super::groups::groups;
use super::job::Job;
use super::piece::{self, Piece, Trait};
use super::pool::{Independent, Stage};
use super::program::Program;
use super::{Walk, join};
use crate::ir::Module;
use crate::ir::isolate::{Facts, Obstacle, Original, Work};

/// About this many instructions make a part.
const PART: usize = 1500;
/// With debug information there are at most about this many parts, since each repeats the types
/// that it uses.
const PARTS_WITH_TYPES: usize = 16;

pub fn run(module: &mut Module, cx: &Context) -> Result<Vec<u8>, Obstacle> {
    let walk = Walk {
        work: Work::Code,
        pipeline: Definition::transform("generate-code", GenerateCode).into(),
        place: usize::MAX,
        text: String::new(),
    };
    let stage = Stage::new(module, &walk, cx)?;
    let mut original = Original::new(module, Work::Code)?;
    let program = Program::read(&mut original, |header| header.is(Trait::Foldable))?;
    let (clusters, data) = clusters(&program);
    let size = |cluster: &Vec<usize>| -> usize {
        let members = cluster.iter();
        members.map(|&place| program.facts[place].size).sum()
    };
    let mut target = PART;
    if original.describes_types() {
        let share = clusters.iter().map(size).sum::<usize>() / PARTS_WITH_TYPES;
        target = share.next_power_of_two().max(4 * PART);
    }
    let describe = |cluster: &Vec<usize>| (program.header(cluster[0]).name(), size(cluster));
    let mut jobs = Vec::new();
    for group in groups(&clusters, target, describe) {
        let places = group.concat();
        jobs.push(job(&program, &places, original.part(&places, false)?));
    }
    jobs.insert(0, job(&program, &data, original.part(&data, true)?));

    let jobs = Arc::new(Independent::new(jobs));
    stage.run(&original, &program, jobs.clone(), cx)?;
    let objects = jobs.results().filter_map(|it| piece::items(it).next());
    let headers = program.symbols.iter().map(|symbol| &symbol.header);
    let locals = headers.filter(|header| header.is(Trait::Local));
    let locals = locals.map(|header| join::Local {
        // This is how IR says that a name is the assembler's.
        name: header.name().strip_prefix(b"\x01").unwrap_or(header.name()),
        is_private: header.is(Trait::Private),
    });
    let object = join::join(objects, locals)
        .map_err(|fault| format!("the objects of its parts cannot be joined: {fault}"))?;
    let remarks = jobs.results().flat_map(|it| piece::items(it).skip(1));
    original.accept(remarks, &[]);
    Ok(object)
}

/// The sets of globals that must stay together and have code, in order, and then all the data.
fn clusters(program: &Program) -> (Vec<Vec<usize>>, Vec<usize>) {
    let (mut numbers, mut clusters, mut data) = (FxHashMap::default(), Vec::new(), Vec::new());
    for function in program.functions() {
        let cluster = program.facts[function].cluster;
        if cluster != Facts::DATA && cluster != Facts::NOT_EMITTED {
            numbers.entry(cluster).or_insert_with(|| {
                clusters.push(Vec::new());
                clusters.len() - 1
            });
        }
    }
    for (place, facts) in program.facts.iter().enumerate() {
        match numbers.get(&facts.cluster) {
            Some(&number) => clusters[number].push(place),
            None if facts.cluster == Facts::NOT_EMITTED => {}
            None => data.push(place),
        }
    }
    (clusters, data)
}

fn job(program: &Program, places: &[usize], part: Vec<u8>) -> Job {
    let part = Piece::new(part);
    let mut sorted = places.to_vec();
    sorted.sort_unstable();
    let used = program.used_by(&part).map(|(place, _)| place);
    let others = Vec::from_iter(used.filter(|place| sorted.binary_search(place).is_err()));
    // Short copies from a string, and comparisons with one, become immediate operands.
    let constants = others
        .iter()
        .flat_map(|&place| &program.symbols[place].body);
    let constants = constants.filter(|body| part.size > 0 && body.uses().count() == 1);
    let header = |&place: &usize| program.header(place).clone();
    Job {
        own: places.iter().map(header).collect(),
        headers: places.iter().chain(&others).map(header).collect(),
        read: constants.cloned().collect(),
        shared: Vec::new(),
        code: vec![part.clone()],
    }
}

struct GenerateCode;

impl Transform for GenerateCode {
    type Unit = Module;

    fn declare(&self, deps: &mut Deps) {
        deps.required();
    }

    fn run(&self, part: &mut Module, cx: &mut Context) -> Result<bool> {
        cx.emit(part.generate_part()?);
        Ok(true)
    }
}
