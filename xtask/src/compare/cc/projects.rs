//! Builds real projects and whole programs through `passdag cc`, and runs them.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::inputs;
use crate::programs::{BZIP2, NLOPT};
use crate::{Result, shell};

/// A check, given the program and a folder to work in.
pub type Check = fn(&Path, &Path) -> Result;

/// Each check of this module, and its name.
pub const ALL: [(&str, Check); 4] = [
    ("make", make),
    ("cmake", cmake),
    ("sanitized", sanitized),
    ("cortex-m4", cortex_m4),
];

/// Builds bzip2 with its own Makefile, which also runs its checks.
pub fn make(passdag: &Path, folder: &Path) -> Result {
    let (sources, events) = (folder.join("bzip2"), folder.join("bzip2-events"));
    fs::create_dir_all(&events)?;
    BZIP2.fetch()?;
    let mut copy = Command::new("cp");
    shell::output(copy.arg("-R").arg(BZIP2.sources().join(".")).arg(&sources))?;
    let mut make = Command::new("make");
    make.current_dir(&sources).args(["-j2", "bzip2", "test"]);
    make.env("PASSDAG_EVENTS", events.join("run.jsonl"));
    shell::output(make.arg(format!("CC='{}' cc -- clang-22", passdag.display())))?;
    each_object_has_a_file(&sources, &events)
}

/// Configures NLopt, which is C and C++, with CMake, builds it and runs its checks.
pub fn cmake(passdag: &Path, folder: &Path) -> Result {
    let (build, times) = (folder.join("nlopt"), folder.join("nlopt-times"));
    fs::create_dir_all(&times)?;
    NLOPT.fetch()?;
    let mut configure = Command::new("cmake");
    configure
        .arg("-S")
        .arg(NLOPT.sources())
        .arg("-B")
        .arg(&build);
    for (language, compiler) in [("C", "clang-22"), ("CXX", "clang++-22")] {
        let launcher = format!("{};cc;--", passdag.display());
        configure.arg(format!("-DCMAKE_{language}_COMPILER={compiler}"));
        configure.arg(format!("-DCMAKE_{language}_COMPILER_LAUNCHER={launcher}"));
    }
    let unwanted = ["FORTRAN", "GUILE", "MATLAB", "OCTAVE", "PYTHON", "SWIG"];
    configure.args(unwanted.map(|binding| format!("-DNLOPT_{binding}=OFF")));
    shell::output(configure.args(["-DCMAKE_BUILD_TYPE=Release", "-DNLOPT_TESTS=ON"]))?;

    let mut compile = Command::new("cmake");
    compile.env("PASSDAG_TIME_PASSES", times.join("times.json"));
    compile.arg("--build").arg(&build);
    shell::output(compile.args(["-j2", "--target", "all", "tests"]))?;
    let mut test = Command::new("ctest");
    shell::output(test.current_dir(&build).args(["-j2", "--no-tests=error"]))?;
    each_object_has_a_file(&build, &times)
}

/// Fails unless a sanitized build reports a planted overflow, with clang's passes and with others.
pub fn sanitized(passdag: &Path, folder: &Path) -> Result {
    let planted = "#include <stdlib.h>\nint f(int *, int);\n\
        int main(int count, char **words) { return f(calloc(4, sizeof(int)), 3 + count); }";
    fs::write(folder.join("planted.c"), planted)?;
    for passes in [&[][..], &["-p", "sroa,instcombine"]] {
        let mut build = Command::new(passdag);
        build.current_dir(folder).arg("cc").args(passes);
        build.args("-- clang-22 -O2 -fsanitize=address planted.c -o planted".split(' '));
        shell::output(build.arg(inputs().join("faults/oob.c")))?;
        let mut run = Command::new(folder.join("planted"));
        let ran = run.env("ASAN_OPTIONS", "symbolize=0").output()?;
        if !String::from_utf8_lossy(&ran.stderr).contains("heap-buffer-overflow") {
            return Err(format!("with {passes:?}, the overflow went unnoticed").into());
        }
    }
    Ok(())
}

/// Builds firmware for a Cortex-M4 in several ways, and runs it under qemu-user.
pub fn cortex_m4(passdag: &Path, folder: &Path) -> Result {
    let image = folder.join("firmware.elf");
    let ways: [(&[&str], &str); 3] = [
        (&[], "-O2"),
        (&["-p", "sroa,instcombine,simplifycfg"], "-Os"),
        (&["-p", "inline,globalopt,globaldce,sroa"], "-Oz -flto"),
    ];
    for (passes, flags) in ways {
        let mut build = Command::new(passdag);
        build.current_dir(inputs()).arg("cc").args(passes);
        build.args(["--", "clang-22"]).args(flags.split(' '));
        build.args(M4.split(' ')).args(FIRMWARE.split_whitespace());
        // clang cannot put this file's assembly into bitcode.
        match flags.contains("-flto") {
            true => build.arg(folder.join("topasm.o")),
            false => build.arg("faults/topasm.c"),
        };
        let mut assembly = Command::new(passdag);
        assembly
            .current_dir(inputs())
            .args(["faults/topasm.c", "--cflags", M4, "-o"]);
        shell::output(assembly.arg(folder.join("topasm.o")))?;
        shell::output(build.arg("-o").arg(&image))?;

        // qemu-user 7.2 aborts with `-cpu cortex-m4`; its default CPU has the same instructions.
        let status = Command::new("qemu-arm").arg(&image).status()?;
        let symbols = shell::output(Command::new("llvm-nm-22").arg(&image))?;
        if status.code() != Some(42) || symbols.contains("never_called") {
            return Err(
                format!("with `{flags}`, it ends with {status} and has:\n{symbols}").into(),
            );
        }
    }
    Ok(())
}

/// The flags for a Cortex-M4 with its floating-point unit.
pub const M4: &str = "--target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard";

const FIRMWARE: &str = "-ffunction-sections -fdata-sections -fuse-ld=lld -nostdlib \
    -fno-unwind-tables -Wl,--gc-sections board.c faults/firmware.c faults/weak.c faults/hf.c";

/// Fails unless the manager's tools left one file in `records` for each object under `build`.
fn each_object_has_a_file(build: &Path, records: &Path) -> Result {
    let found = shell::output(Command::new("find").arg(build).args(["-name", "*.o"]))?;
    let (objects, files) = (found.lines().count(), fs::read_dir(records)?.count());
    match objects == files && objects > 0 {
        true => Ok(()),
        false => Err(format!("{objects} objects left {files} files").into()),
    }
}
