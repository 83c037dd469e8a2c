//! Compares vectorized random programs on floats and integers, bit for bit, with the same programs at `-O0`.

mod generate;
mod shapes;

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use crate::{Result, shell};

/// How many programs share a file.
const BATCH: u64 = 50;

/// What vectorized programs are compared with.
#[derive(Clone, Copy, PartialEq)]
pub enum Oracle {
    /// `clang -O0`.
    Unoptimized,
    /// The same, up to rounding, on programs in doubles without division.
    Roughly,
    /// `vectorize<no-rewrite>`, since LLVM's own simplifications unfuse some multiply-adds.
    Unrewritten,
}

/// The flags of both sides, our pipeline, and the oracle.
pub type Setup<'a> = (&'a str, &'a str, Oracle);

/// Batches take turns with these. Most keep the vector code even where LLVM's would be as fast, since
/// code that is taken back is not checked.
#[rustfmt::skip]
pub const SETUPS: [Setup<'_>; 9] = [
    ("-march=x86-64-v3 -ffp-contract=off", "vectorize<force>", Oracle::Unoptimized),
    ("-march=x86-64-v3 -mno-fma -ffp-contract=on -g", "vectorize", Oracle::Unoptimized),
    ("-march=x86-64 -ffp-contract=off", "vectorize<force>", Oracle::Unoptimized),
    ("-march=x86-64-v3 -ffp-contract=off", "vectorize<force;width=512>", Oracle::Unoptimized),
    ("-march=x86-64-v3 -ffp-contract=on", "vectorize<force>", Oracle::Unrewritten),
    ("-march=x86-64-v3 -ffast-math", "vectorize<force>", Oracle::Roughly),
    ("--target=aarch64-linux-gnu -ffp-contract=off", "vectorize<force>", Oracle::Unoptimized),
    ("-march=x86-64-v2 -ffp-contract=on -g", "vectorize<force>", Oracle::Unoptimized),
    ("-march=x86-64-v3 -ffp-contract=fast", "vectorize", Oracle::Roughly),
];

/// Batches also take turns with these. A short search is quicker, and ends at odder code.
#[rustfmt::skip]
const EFFORTS: [&str; 10] = [
    "effort=1200", "effort=20", "effort=3", "effort=20", "effort=60",
    "effort=20", "effort=8", "effort=20", "effort=40", "effort=20",
];

/// A pass of a [`Setup`], with more parameters.
pub fn with_parameters(pass: &str, more: &str) -> String {
    match pass.strip_suffix('>') {
        Some(open) => format!("{open};{more}>"),
        None => format!("{pass}<{more}>"),
    }
}

/// The `floats` chore.
pub fn run(arguments: &[String]) -> Result {
    let number =
        |at: usize, default: u64| arguments.get(at).map_or(Ok(default), |text| text.parse());
    let (count, first) = (number(0, 10_000)?, number(1, 0)?);
    let passdag = match arguments.get(2) {
        Some(program) => fs::canonicalize(program)?,
        None => shell::release_program()?,
    };
    let folder = shell::scratch(&format!("floats-{first}"))?;
    let mut vectorized = 0;
    for start in (first..first + count).step_by(BATCH as usize) {
        let seeds_end = (start + BATCH).min(first + count);
        let seeds = start..seeds_end;
        let batch = (start / BATCH) as usize;
        let (flags, pipeline, oracle) = SETUPS[batch % SETUPS.len()];
        let pipeline = with_parameters(pipeline, EFFORTS[batch % EFFORTS.len()]);
        vectorized += check(&passdag, &folder, seeds, (flags, &pipeline, oracle))?;
        eprintln!("{} programs checked", seeds_end - first);
    }
    println!("{count} programs agree with their scalar code; {vectorized} of them were vectorized");
    Ok(())
}

/// Checks the programs with these seeds in `folder`, and says how many were vectorized.
pub fn check(
    passdag: &Path,
    folder: &Path,
    seeds: Range<u64>,
    (flags, pipeline, oracle): Setup<'_>,
) -> Result<usize> {
    let exempt = write_sources(folder, seeds.clone(), oracle == Oracle::Roughly)?;
    let cflags = |side: &str| format!("{flags} -fno-math-errno -w -DNAME(seed)={side}##seed");
    let compile = |side: &str, pipeline: &str| -> Result<String> {
        let mut command = Command::new(passdag);
        command
            .current_dir(folder)
            .args(["programs.c", "--remarks", "-p", pipeline]);
        let done = command
            .args([format!("--cflags={}", cflags(side)), format!("-o{side}.o")])
            .output()?;
        let remarks = String::from_utf8_lossy(&done.stderr).into_owned();
        match done.status.success() {
            true => Ok(remarks),
            false => Err(format!(
                "passdag failed on seeds {seeds:?} in {}:\n{remarks}",
                folder.display()
            )
            .into()),
        }
    };
    let clang = |arguments: &str| {
        shell::output(
            Command::new("clang-22")
                .current_dir(folder)
                .args(arguments.split(' ')),
        )
    };
    let remarks = compile("vector", pipeline)?;
    match oracle {
        Oracle::Unrewritten => compile("scalar", "vectorize<no-rewrite>")?,
        _ => clang(&format!(
            "{} -O0 -c programs.c -o scalar.o",
            cflags("scalar")
        ))?,
    };
    let checked = if flags.contains("aarch64") {
        clang(
            "--target=aarch64-linux-gnu -static --ld-path=ld.lld-22 -O1 check.c scalar.o vector.o -lm -o check",
        )?;
        Command::new("qemu-aarch64")
            .arg(folder.join("check"))
            .output()?
    } else {
        clang("-O1 check.c scalar.o vector.o -lm -o check")?;
        Command::new(folder.join("check")).output()?
    };
    if !checked.status.success() || !checked.stdout.is_empty() {
        let report = String::from_utf8_lossy(&checked.stdout);
        return Err(format!(
            "`{pipeline}` with `{flags}` is wrong; see {}:\n{report}",
            folder.display()
        )
        .into());
    }
    let is_vectorized = |seed: &u64| remarks.contains(&format!("`vector{seed}`: vectorized"));
    match exempt.into_iter().find(is_vectorized) {
        Some(seed) => Err(format!("program {seed} was vectorized despite its attribute").into()),
        None => Ok(seeds.filter(is_vectorized).count()),
    }
}

/// Also gives the seeds of the programs that must not be vectorized.
fn write_sources(folder: &Path, seeds: Range<u64>, is_rough: bool) -> Result<Vec<u64>> {
    let (mut source, mut exempt) = (String::new(), Vec::new());
    let mut list = format!(
        "#define LONG {}\n#define ROUGH {}\n#define PROGRAMS",
        generate::LONG,
        u8::from(is_rough)
    );
    for seed in seeds {
        let program = generate::program(seed, is_rough);
        let generate::Program {
            element,
            text,
            length,
            ..
        } = &program;
        source += &format!("#undef T\n#define T {element}\n{text}");
        let [is_integer, may_overlap] = [program.is_integer, program.may_overlap].map(u8::from);
        list += &format!(" X({seed}, sizeof({element}), {is_integer}, {length}, {may_overlap})");
        exempt.extend(program.is_exempt.then_some(seed));
    }
    source.insert_str(0, generate::PRELUDE);
    if is_rough {
        // What is left magnifies no rounding error without bound.
        source = source
            .replace(" / ", " * ")
            .replace("_sqrt", "_abs")
            .replace("(float)", "")
            .replace("x < 1 ", "x < 0 ")
            .replace("> 0)", "> 0.01)");
    }
    fs::write(folder.join("programs.c"), source)?;
    fs::write(
        folder.join("check.c"),
        format!("{list}\n{}", include_str!("check.c")),
    )?;
    Ok(exempt)
}
