//! Real C programs for tests and benchmarks: ten units of zlib, bzip2 and lz4, and sqlite3.
//!
//! Cargo fetches them as crates at pinned versions. The sources keep their own licences, so the
//! files made from them stay in `target/programs`. All are library code without `main`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, shell};

/// Has clang write bitcode with no pass run.
const FRONT_END: &str = "-Xclang -disable-llvm-passes -emit-llvm -c";

/// A C library that a crate bundles.
#[derive(Clone, Copy, Debug)]
pub struct Library {
    package: &'static str,
    version: &'static str,
    folder: &'static str,
}

/// One translation unit.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// The stem of its files, such as `zlib-inflate`.
    pub name: &'static str,
    library: Library,
    source: &'static str,
}

/// zlib.
pub const ZLIB: Library = library("libz-sys", "1.1.33", "src/zlib");
/// bzip2.
pub const BZIP2: Library = library("bzip2-sys", "0.1.13", "bzip2-1.0.8");
/// lz4.
pub const LZ4: Library = library("lz4-sys", "1.11.1", "liblz4/lib");
/// SQLite's amalgamation.
pub const SQLITE: Library = library("libsqlite3-sys", "0.30.1", "sqlite3");

/// NLopt, in C and C++, with its CMake files and its checks. Only `compare cc` fetches it.
pub const NLOPT: Library = library("nlopt", "0.8.1", "nlopt-2.9.1");

/// littlefs. Only the [whole programs](crate::whole_programs) fetch it.
pub const LITTLEFS: Library = library("littlefs2-sys", "0.4.0", "littlefs");
/// miniz. Only the whole programs fetch it.
pub const MINIZ: Library = library("miniz-sys", "0.1.12", ".");
/// meshoptimizer, in C++. Only the whole programs fetch it.
pub const MESHOPT: Library = library("meshopt", "0.4.1", "vendor/src");
/// SPIRV-Cross, in C++. Only `bench incremental` fetches it.
pub const SPIRV_CROSS: Library = library("spirv_cross", "0.23.1", "src/vendor/SPIRV-Cross");

/// The ten smaller programs, of 650 to 2,250 lines.
pub const SMALL: [Program; 10] = [
    program("zlib-deflate", ZLIB, "deflate.c"),
    program("zlib-inflate", ZLIB, "inflate.c"),
    program("zlib-trees", ZLIB, "trees.c"),
    program("zlib-gzread", ZLIB, "gzread.c"),
    program("bzip2-blocksort", BZIP2, "blocksort.c"),
    program("bzip2-bzlib", BZIP2, "bzlib.c"),
    program("bzip2-compress", BZIP2, "compress.c"),
    program("bzip2-decompress", BZIP2, "decompress.c"),
    program("lz4-frame", LZ4, "lz4frame.c"),
    program("lz4-xxhash", LZ4, "xxhash.c"),
];

/// The large program, of 257,673 lines.
pub const SQLITE3: Program = program("sqlite3", SQLITE, "sqlite3.c");

/// The `programs` chore.
pub fn run(_arguments: &[String]) -> Result {
    println!("{}", prepare()?.display());
    Ok(())
}

/// Makes every program's files unless they are there, and returns their folder.
/// Tests may call it from several threads and processes at once.
pub fn prepare() -> Result<PathBuf> {
    let folder = folder();
    fs::create_dir_all(&folder)?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let stamp = folder.join("prepared");
    let wanted = format!("{SMALL:?} {SQLITE3:?}");
    if !fs::read_to_string(&stamp).is_ok_and(|had| had == wanted) {
        eprintln!("Preparing the real C programs in {}", folder.display());
        for program in SMALL.iter().chain([&SQLITE3]) {
            program.build()?;
        }
        fs::write(stamp, wanted)?;
    }
    Ok(folder)
}

impl Library {
    /// The folder of the library's C sources and headers, after [`prepare`].
    pub fn sources(&self) -> PathBuf {
        folder().join(self.package)
    }

    /// Has cargo download the crate, and links to its sources. No build script runs.
    pub(crate) fn fetch(&self) -> Result {
        let Self {
            package, version, ..
        } = self;
        if self.sources().exists() {
            return Ok(());
        }
        let manifest = shell::scratch("programs/fetch")?.join("Cargo.toml");
        fs::write(
            &manifest,
            format!(
                "[package]\nname = 'fetch'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
                 [dependencies]\n{package} = {{ version = '={version}', default-features = false }}\n"
            ),
        )?;
        let mut query = shell::cargo("metadata --format-version=1 --manifest-path");
        let metadata: serde_json::Value = shell::output(query.arg(manifest))?.parse()?;
        let unpacked = (metadata["packages"].as_array().into_iter().flatten())
            .find(|found| found["name"] == *package)
            .and_then(|found| Path::new(found["manifest_path"].as_str()?).parent())
            .ok_or_else(|| format!("cargo did not fetch {package}"))?;
        if self.sources().is_symlink() {
            fs::remove_file(self.sources())?;
        }
        std::os::unix::fs::symlink(unpacked.join(self.folder), self.sources())?;
        Ok(())
    }
}

impl Program {
    /// Bitcode from clang's `-O2` front end, with no pass run and no `optnone`.
    pub fn bitcode(&self) -> PathBuf {
        self.file("bc")
    }

    /// The same from `-Oz`, for work on size: its functions carry `minsize`.
    pub fn size_bitcode(&self) -> PathBuf {
        self.file("oz.bc")
    }

    /// The same as [`bitcode`](Self::bitcode) with `-g`, made anew.
    pub fn debug_bitcode(&self) -> Result<PathBuf> {
        let path = self.file("g.bc");
        self.compile("clang-22", &format!("-O2 -g {FRONT_END}"), &path)?;
        Ok(path)
    }

    /// The source, preprocessed for gcc.
    pub fn preprocessed(&self) -> PathBuf {
        self.file("i")
    }

    /// The C file, among its library's others.
    pub fn source(&self) -> PathBuf {
        self.library.sources().join(self.source)
    }

    fn file(&self, extension: &str) -> PathBuf {
        folder().join(format!("{}.{extension}", self.name))
    }

    fn build(&self) -> Result {
        self.library.fetch()?;
        self.compile("gcc", "-E -P", &self.preprocessed())?;
        self.compile("clang-22", &format!("-O2 {FRONT_END}"), &self.bitcode())?;
        self.compile(
            "clang-22",
            &format!("-Oz {FRONT_END}"),
            &self.size_bitcode(),
        )
    }

    fn compile(&self, compiler: &str, flags: &str, output: &Path) -> Result {
        // A relative name keeps the place of cargo's sources out of the output.
        let mut command = Command::new(compiler);
        command.current_dir(self.library.sources());
        command.args(flags.split(' '));
        command.args(["-w", "-DNDEBUG", "-DHAVE_UNISTD_H", "-I.", self.source]);
        shell::output(command.arg("-o").arg(output)).map(drop)
    }
}

fn folder() -> PathBuf {
    shell::target().join("programs")
}

const fn library(package: &'static str, version: &'static str, folder: &'static str) -> Library {
    Library {
        package,
        version,
        folder,
    }
}

const fn program(name: &'static str, library: Library, source: &'static str) -> Program {
    Program {
        name,
        library,
        source,
    }
}
