//! The pieces that one job is given, and the key that they make.

use std::borrow::Cow;
use std::sync::Arc;

use passdag::{Digest, Key};

use super::piece::{Piece, Trait};

#[derive(Clone, Default)]
pub struct Job {
    /// The headers of the globals that the job works on.
    pub own: Vec<Arc<Piece>>,
    /// Their bodies.
    pub code: Vec<Arc<Piece>>,
    /// The headers of all its globals, its own too, in the order of its module.
    pub headers: Vec<Arc<Piece>>,
    /// The bodies of the others that it may read.
    pub read: Vec<Arc<Piece>>,
    /// In the inliner's walk, the headers of the functions that have users outside the job.
    pub shared: Vec<Arc<Piece>>,
}

impl Job {
    /// The names of the functions that it works on.
    pub fn functions(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let functions = self.own.iter().filter(|own| own.is(Trait::Function));
        functions.map(|header| String::from_utf8_lossy(header.name()))
    }

    /// Its pieces but for the environment, in the order in which they are read.
    pub fn pieces(&self) -> impl Iterator<Item = &Arc<Piece>> {
        self.headers.iter().chain(&self.code).chain(&self.read)
    }

    /// Adds all that the job is given to `key`.
    pub fn add_to(&self, key: &mut Key) {
        let name = |piece: &Piece| String::from_utf8_lossy(piece.name()).into_owned();
        let together = |pieces: &[Arc<Piece>]| {
            Digest::of(Vec::from_iter(
                pieces.iter().flat_map(|piece| piece.digest.0),
            ))
        };
        let code = match self.own.len() {
            1 => "the function",
            _ => "the code of its group",
        };
        key.add(code, together(&self.code));
        for body in &self.read {
            key.add(format!("the body of `{}`", name(body)), body.digest);
        }
        for header in &self.headers {
            let name = format!("the declaration of `{}`", name(header));
            key.add(name, header.digest);
        }
        let names = |all: &[Arc<Piece>]| {
            let names = all.iter().map(|header| Digest::of(header.name()).0);
            Digest::of(Vec::from_iter(names).concat())
        };
        key.add("its group", names(&self.own));
        key.add("the set of callees with other callers", names(&self.shared));
    }
}
