//! The peer: hill climbing from the default order, by one to three moves, drops or insertions a
//! step. Each candidate spawns the tools, on as many threads as the search has.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use fastrand::Rng;

use parking_lot::Mutex;

use super::{Bench, Compiler};
use crate::programs::Program;
use crate::whole_programs::size_after;
use crate::{Result, shell};

/// Passes that are known for small code, and that `default<Oz>` lacks.
const LLVM_EXTRAS: &[&str] = &["gvn-hoist", "gvn-sink", "newgvn", "sink", "reg2mem"];

/// A pass and the kind of list that it is in, or else punctuation.
#[derive(Clone)]
struct Token {
    text: String,
    list: Option<String>,
}

/// The smallest size that it finds in the time.
pub(super) fn climb(bench: &Bench, compiler: Compiler, program: &Program) -> Result<u64> {
    let start = Instant::now();
    let (tokens, extras) = match compiler {
        Compiler::Llvm => (llvm_tokens(program)?, LLVM_EXTRAS),
        Compiler::Gcc => (gcc_tokens(bench)?, &[][..]),
    };
    let extras = extras
        .iter()
        .map(|name| token(&format!(",{name}"), Some("function")));
    let pool = Vec::from_iter(
        tokens
            .iter()
            .cloned()
            .chain(extras)
            .filter(|each| each.list.is_some()),
    );
    let measure = |tokens: &[Token], thread: usize| {
        let text = String::from_iter(tokens.iter().map(|token| &*token.text));
        compile(
            bench,
            compiler,
            program,
            &text,
            &bench.folder.join(format!("climb{thread}")),
        )
    };
    let best = Mutex::new((measure(&tokens, 0)?, tokens, 0));
    let work = |thread: usize| {
        let mut rng = Rng::with_seed(thread as u64);
        while start.elapsed() < bench.time {
            let mut tokens = best.lock().1.clone();
            for _ in 0..rng.usize(1..=3) {
                edit(&mut tokens, &pool, &mut rng);
            }
            if let Ok(size) = measure(&tokens, thread) {
                let mut best = best.lock();
                best.2 += 1;
                if size <= best.0 {
                    (best.0, best.1) = (size, tokens);
                }
            }
        }
    };
    std::thread::scope(|scope| {
        for thread in 0..bench.jobs {
            scope.spawn(move || work(thread));
        }
    });
    let (size, _, count) = best.into_inner();
    eprintln!(
        "the climber on {}: {size} bytes after {count} evaluations",
        program.name
    );
    Ok(size)
}

fn edit(tokens: &mut Vec<Token>, pool: &[Token], rng: &mut Rng) {
    let places = |tokens: &[Token], wanted: &dyn Fn(&Token) -> bool| {
        Vec::from_iter((0..tokens.len()).filter(|&at| wanted(&tokens[at])))
    };
    let victim = rng.choice(places(tokens, &|token| token.list.is_some()));
    let added = match (rng.u8(..3), victim) {
        (0, Some(at)) => return drop(tokens.remove(at)),
        (1, Some(at)) => tokens.remove(at),
        _ => pool[rng.usize(..pool.len())].clone(),
    };
    if let Some(at) = rng.choice(places(tokens, &|token| token.list == added.list)) {
        tokens.insert(at, added);
    }
}

fn compile(
    bench: &Bench,
    compiler: Compiler,
    program: &Program,
    order: &str,
    stem: &Path,
) -> Result<u64> {
    let (file, object) = (stem.with_extension("in"), stem.with_extension("o"));
    if compiler == Compiler::Gcc {
        std::fs::write(&file, order)?;
        return size_after(&mut bench.gcc(&file, program), &object);
    }
    let mut opt = Command::new("timeout");
    opt.args(["10", "opt-22", "-disable-symbolication", "-p", order]);
    shell::output(opt.arg(program.size_bitcode()).arg("-o").arg(&file))?;
    let mut llc = Command::new("llc-22");
    size_after(
        llc.args(["-relocation-model=pic", "-filetype=obj"])
            .arg(file),
        &object,
    )
}

/// Each list starts with a pass that does nothing, so that any other can go.
fn llvm_tokens(program: &Program) -> Result<Vec<Token>> {
    let mut opt = Command::new("opt-22");
    opt.args([
        "-p",
        "default<Oz>",
        "-print-pipeline-passes",
        "-disable-output",
    ]);
    let text = shell::output(opt.arg(program.size_bitcode()))?;
    let (mut tokens, mut lists) = (vec![token("no-op-module", None)], vec!["module"]);
    for piece in text.trim().split_inclusive([',', '(', ')']) {
        let name = piece.trim_end_matches([',', '(', ')']);
        if piece.ends_with('(') {
            let list = ["function", "loop"]
                .into_iter()
                .find(|list| name.starts_with(list));
            let list = list.unwrap_or("cgscc");
            tokens.push(token(&format!(",{name}(no-op-{list}"), None));
            lists.push(list);
        } else if !name.is_empty() {
            tokens.push(token(&format!(",{name}"), lists.last().copied()));
        }
        if piece.ends_with(')') {
            tokens.push(token(")", None));
            lists.pop();
        }
    }
    Ok(tokens)
}

fn gcc_tokens(bench: &Bench) -> Result<Vec<Token>> {
    let text = shell::output(Command::new(&bench.passdag).args(["gcc", "--print-order"]))?;
    let (mut tokens, mut list) = (Vec::new(), None);
    for line in text.split_inclusive('\n') {
        let is_title = line.starts_with('[');
        list = if is_title { Some(line) } else { list };
        tokens.push(token(line, list.filter(|_| !is_title)));
    }
    Ok(tokens)
}

fn token(text: &str, list: Option<&str>) -> Token {
    Token {
        text: text.into(),
        list: list.map(Into::into),
    }
}
