//! Whole programs that check themselves, for the search. Their sources are in `benches/programs`.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::programs::{self, BZIP2, LITTLEFS, LZ4, Library, MESHOPT, MINIZ, ZLIB};
use crate::{Result, shell};

/// What every program is built with, as firmware and small tools usually are.
const FLAGS: &str =
    "-Oz -w -DNDEBUG -ffunction-sections -fdata-sections -fuse-ld=lld -Wl,--gc-sections";
const CORTEX_M4: &str = "--target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard";

/// A `main`, and the library that it puts to work.
#[derive(Clone, Copy)]
pub struct WholeProgram {
    /// The file of its `main`.
    main: &'static str,
    library: Library,
    /// The stems of the library's files.
    stems: &'static str,
    flags: &'static str,
    /// Whether nothing of the search, and no shipped order, has been tuned on it.
    pub is_held_out: bool,
}

/// All of them. The first is for Cortex-M4.
#[rustfmt::skip]
pub const ALL: [WholeProgram; 6] = [
    WholeProgram {
        main: "littlefs.c", library: LITTLEFS, stems: "lfs lfs_util", is_held_out: false,
        flags: "-nostdlib -DLFS_NO_MALLOC -DLFS_NO_ASSERT -DLFS_NO_DEBUG -DLFS_NO_WARN -DLFS_NO_ERROR",
    },
    WholeProgram {
        main: "zlib.c", library: ZLIB, flags: "", is_held_out: false,
        stems: "adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil",
    },
    WholeProgram {
        main: "bzip2.c", library: BZIP2, flags: "-DBZ_NO_STDIO", is_held_out: false,
        stems: "blocksort bzlib compress crctable decompress huffman randtable",
    },
    WholeProgram {
        main: "lz4.c", library: LZ4, stems: "lz4 lz4frame lz4hc xxhash", flags: "", is_held_out: false,
    },
    WholeProgram {
        main: "miniz.c", library: MINIZ, stems: "miniz", is_held_out: true,
        flags: "-DMINIZ_NO_STDIO -DMINIZ_NO_ARCHIVE_APIS",
    },
    WholeProgram {
        main: "meshopt.cpp", library: MESHOPT, flags: "-std=c++20", is_held_out: true,
        stems: "allocator indexcodec overdrawoptimizer simplifier vcacheoptimizer vertexcodec vfetchoptimizer",
    },
];

impl WholeProgram {
    /// Such as `zlib`.
    pub fn name(&self) -> &'static str {
        self.main.split('.').next().unwrap_or(self.main)
    }

    fn is_firmware(&self) -> bool {
        self.name() == "littlefs"
    }

    /// The command of clang that builds it at `-Oz`, without its output. What that needs besides
    /// the sources goes into `folder`.
    pub fn command(&self, folder: &Path) -> Result<Vec<OsString>> {
        programs::prepare()?;
        self.library.fetch()?;
        let (own, library) = (
            shell::root().join("benches/programs"),
            self.library.sources(),
        );
        let extension = self.main.rsplit('.').next().unwrap_or("c");
        let clang = if extension == "c" {
            "clang-22"
        } else {
            "clang++-22"
        };
        let words = [clang, FLAGS, self.flags]
            .into_iter()
            .flat_map(str::split_whitespace);
        let mut words = Vec::from_iter(words.map(OsString::from));
        words.extend([
            "-I".into(),
            library.clone().into(),
            own.join(self.main).into(),
        ]);
        let file = |stem| library.join(format!("{stem}.{extension}")).into();
        words.extend(self.stems.split(' ').map(file));
        if self.is_firmware() {
            let (flags, runtime) = cortex_m4(folder)?;
            words.extend(flags.into_iter().chain([runtime]));
        }
        Ok(words)
    }

    /// What the program at `path` prints. It is an error if its own checks fail, or it hangs.
    pub fn run(&self, path: &Path) -> Result<String> {
        let mut run = Command::new("timeout");
        shell::output(
            run.arg("120")
                .args(self.is_firmware().then_some("qemu-arm"))
                .arg(path),
        )
    }
}

/// clang's flags for a Cortex-M4, and an object in `folder` that stands in for the C library.
pub fn cortex_m4(folder: &Path) -> Result<(Vec<OsString>, OsString)> {
    let headers = shell::root().join("benches/programs/cortex-m4");
    let mut flags = Vec::from_iter(CORTEX_M4.split(' ').map(OsString::from));
    flags.extend(["-I".into(), headers.clone().into()]);
    let (mut compile, runtime) = (Command::new("clang-22"), folder.join("runtime.o"));
    compile.args("-Oz -w -ffreestanding -ffunction-sections -c".split(' '));
    compile.args(&flags).arg(headers.join("runtime.c"));
    shell::output(compile.arg("-o").arg(&runtime))?;
    Ok((flags, runtime.into()))
}

/// A command from its words.
pub fn command_of(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Has `command` write `output`, and gives its text plus data, as `size` counts them.
pub fn size_after(command: &mut Command, output: &Path) -> Result<u64> {
    shell::output(command.arg("-o").arg(output))?;
    let table = shell::output(Command::new("size").arg(output))?;
    let figures = table.lines().last().unwrap_or_default().split_whitespace();
    let figures = figures.take(2).map(str::parse::<u64>);
    Ok(figures.sum::<std::result::Result<_, _>>()?)
}
