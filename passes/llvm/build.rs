//! Compiles the C++ shim against the LLVM that `llvm-sys` found.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=shim");
    let llvm_config = env::var_os("DEP_LLVM_22_CONFIG_PATH")
        .ok_or("LLVM 22 was not found: install Debian's llvm-22-dev, or set LLVM_SYS_221_PREFIX")?;
    let mut asking = Command::new(llvm_config);
    let answer = String::from_utf8(asking.args(["--version", "--cxxflags"]).output()?.stdout)?;
    let (version, flags) = answer.split_once('\n').ok_or("llvm-config gave no flags")?;

    let mut build = cc::Build::new();
    for flag in flags.split_whitespace() {
        match flag.strip_prefix("-I") {
            Some(folder) => build.flag(format!("-isystem{folder}")),
            None => build.flag(flag),
        };
    }
    build
        .cpp(true)
        .include("shim")
        // Unoptimized, LLVM's containers make hashing ten times slower; -O2 gains little more.
        .opt_level(1)
        .debug(false)
        .define("NDEBUG", None)
        .flag("-fvisibility=hidden")
        // LLVM keeps the passes of a pipeline, and the contents of its caches, in private fields.
        .flag("-fno-access-control");
    for folder in ["shim", "shim/isolate"] {
        let object = compile(&build, Path::new(folder), version)?;
        build.object(object);
    }
    Ok(build.try_compile("passdag_llvm_shim")?)
}

/// The object of the files in `folder`, which is made again only if they have changed. Nearly all
/// the time goes to LLVM's headers, so they are compiled as one unit.
fn compile(build: &cc::Build, folder: &Path, llvm_version: &str) -> Result<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.extend(Some(entry?.path()).filter(|path| path.is_file()));
    }
    files.sort();
    let mut command = build.try_get_compiler()?.to_command();
    let (mut hasher, mut includes) = (DefaultHasher::new(), String::new());
    (
        format!("{command:?}"),
        llvm_version,
        fs::read("shim/shim.h")?,
    )
        .hash(&mut hasher);
    for file in &files {
        (file, fs::read(file)?).hash(&mut hasher);
        if file.extension() == Some("cpp".as_ref()) {
            includes += &format!("#include \"{}\"\n", file.strip_prefix("shim")?.display());
        }
    }
    let stem = PathBuf::from(env::var("OUT_DIR")?).join(folder.file_name().unwrap_or_default());
    let [unit, object, stamp] = ["cpp", "o", "stamp"].map(|kind| stem.with_extension(kind));
    let hash = hasher.finish().to_string();
    if !object.exists() || !fs::read_to_string(&stamp).is_ok_and(|old| old == hash) {
        fs::write(&stamp, "")?;
        fs::write(&unit, includes)?;
        if !command
            .arg("-c")
            .arg(unit)
            .arg("-o")
            .arg(&object)
            .status()?
            .success()
        {
            return Err(format!("the C++ in {} did not compile", folder.display()).into());
        }
        fs::write(stamp, hash)?;
    }
    Ok(object)
}
