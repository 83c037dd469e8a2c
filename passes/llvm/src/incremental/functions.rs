//! A pipeline of function passes, with a job for each group of functions.

use std::sync::Arc;

use passdag::Context;
use rustc_hash::FxHashSet;

use super::Walk;
use super::groups::groups;
use super::job::Job;
use super::piece::{self, Kind, Piece};
use super::pool::{Independent, Stage};
use super::program::{self, Program};
use crate::ir::Module;
use crate::ir::isolate::{Obstacle, Original};

/// About this many instructions make a job.
const GROUP: usize = 600;

pub fn run(module: &mut Module, walk: &Walk, cx: &Context) -> Result<(), Obstacle> {
    let stage = Stage::new(module, walk, cx)?;
    let mut original = Original::new(module, walk.work)?;
    let program = Program::read(&mut original, program::is_data)?;
    let functions: Vec<usize> = program.functions().collect();
    let describe = |&place: &usize| (program.header(place).name(), program.facts[place].size);
    let mut jobs = Vec::new();
    for group in groups(&functions, GROUP, describe) {
        jobs.push(job(&program, group, Piece::new(original.bodies(group)?)));
    }

    let jobs = Arc::new(Independent::new(jobs));
    stage.run(&original, &program, jobs.clone(), cx)?;
    let pieces = jobs.results().flat_map(piece::items);
    let mut pieces: Vec<_> = pieces.map(|bytes| Piece::new(bytes.into())).collect();
    // Several jobs may declare the same function, and the module may have it already.
    let mut declared = FxHashSet::default();
    pieces.retain(|piece| {
        piece.kind != Kind::Header
            || (program.place(piece.name()).is_none() && declared.insert(piece.name().to_vec()))
    });
    pieces.sort_by_key(|piece| piece.kind != Kind::Header);
    original.accept(pieces.iter().map(|piece| &*piece.bytes), &[]);
    Ok(())
}

fn job(program: &Program, group: &[usize], code: Arc<Piece>) -> Job {
    let reached = program.reached_from(&code);
    let places = reached.iter().map(|&(place, _)| place);
    let is_new = |place: &&usize| !places.clone().any(|other| other == **place);
    let places = places
        .clone()
        .chain(program.shadowing.iter().filter(is_new).copied());
    let read = reached.iter().filter(|(_, is_read)| *is_read);
    let header = |place: usize| program.header(place).clone();
    Job {
        own: group.iter().copied().map(header).collect(),
        headers: places.map(header).collect(),
        read: Vec::from_iter(read.filter_map(|&(place, _)| program.symbols[place].body.clone())),
        code: vec![code],
        shared: Vec::new(),
    }
}
