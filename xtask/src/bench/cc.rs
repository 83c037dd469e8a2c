//! Building zlib's files through `passdag cc`, beside clang alone.

use std::fs;
use std::process::Command;

use super::{Row, measure};
use crate::programs::ZLIB;
use crate::{Result, shell};

const ROUNDS: usize = 7;

pub(super) fn run() -> Result<Vec<Row>> {
    let built = match std::env::var_os("PASSDAG") {
        Some(named) => named.into(),
        None => shell::release_program()?,
    };
    ZLIB.fetch()?;
    // A copy has to unpack its plugin into the cache, as an installed program does.
    let folder = shell::scratch("bench-cc")?;
    let passdag = folder.join("passdag");
    fs::copy(built, &passdag)?;

    let mut rows = Vec::new();
    for flags in ["-O2", "-O2 -g", "-O0"] {
        let (mut ours, mut peer) = (0.0, 0.0);
        for entry in fs::read_dir(ZLIB.sources())? {
            let source = entry?.path();
            if source.extension() != Some("c".as_ref()) {
                continue;
            }
            let [mut cc, mut clang] = [Command::new(&passdag), Command::new("clang-22")];
            cc.args(["cc", "--", "clang-22"]);
            cc.env("PASSDAG_CACHE_DIR", folder.join("cache"));
            for (command, object) in [(&mut cc, "ours.o"), (&mut clang, "peer.o")] {
                command.current_dir(&folder).args(flags.split(' '));
                command
                    .args(["-DHAVE_UNISTD_H", "-c", "-o", object])
                    .arg(&source);
            }
            let [cc, clang] = measure::best_of(ROUNDS, [&mut cc, &mut clang])?;
            if fs::read(folder.join("ours.o"))? != fs::read(folder.join("peer.o"))? {
                return Err(format!("the objects of {} differ", source.display()).into());
            }
            (ours, peer) = (ours + cc.wall_seconds, peer + clang.wall_seconds);
        }
        rows.push(Row::cost(format!("zlib/{flags}"), ours, peer, "s"));
    }
    Ok(rows)
}
