//! Every kind of clang command does through `cc` what it does without.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use super::{samples, shell};
use crate::support::{PASSDAG, Sandbox, assert_contains};

/// Lines for a shell, in which `$CC` is the compiler.
const LINES: &[&str] = &[
    "$CC",
    "$CC --version",
    "$CC -v",
    "$CC -dumpmachine; $CC -print-resource-dir",
    "$CC -### -c oob.c",
    "$CC -c missing.c",
    "$CC -c oob.c -o",
    "$CC -c oob.c --no-such-flag",
    "$CC -c oob.c -Werror -lm",
    "echo stale > broken.o; echo 'int f() { return x; }' > broken.c; $CC -c broken.c",
    "echo 'void g() __attribute__((error(\"no\"))); void f() { g(); }' > e.c; $CC -O1 -c e.c",
    "$CC -E oob.c; $CC -MM oob.c; $CC -fsyntax-only -Weverything oob.c",
    "$CC -O2 -x c -S - -o - < oob.c",
    "$CC -O2 -c -MD -MF deps -MT x oob.c hf.c",
    "$CC -O2 -S -emit-llvm oob.c; $CC -O1 -c oob.ll; $CC -c -emit-llvm hf.c",
    "clang-22 -S oob.c; cp oob.s big.S; $CC -Werror -c oob.s big.S",
    "$CC -O2 -fno-integrated-as -fno-integrated-cc1 -c oob.c",
    "echo '-O2 \"-DA=b c\" -c' > flags; $CC @flags oob.c; $CC @<(echo -O1 -c) hf.c",
    "cp oob.c ./-x.c; $CC -O1 -c -o x.o -- ./-x.c",
    "echo 'int f(void);' > a.h; $CC -O1 a.h -o a.pch; $CC -O1 -include-pch a.pch -c hf.c; rm a.pch",
    "echo 'export module m; export int f() { return 1; }' > m.cppm; \
     $CC -std=c++20 -O1 --precompile m.cppm; $CC -std=c++20 -O1 -c m.pcm; rm m.pcm",
    "$CC -cc1 -O2 -emit-obj oob.c",
    "$CC --driver-mode=cl /O2 /Brepro /c oob.c",
    "$CC -O1 -fembed-bitcode -c oob.c",
    "$CC -O2 -flto -ffat-lto-objects -c oob.c",
    "$CC -O1 -mllvm -print-pipeline-passes -c oob.c",
    "$CC -O1 -mllvm -opt-bisect-limit=60 -c oob.c",
    "$CC -O1 -Xclang -disable-llvm-passes -c oob.c",
    "echo '__attribute__((global)) void k(int *p) { *p = 1; }' > k.hip; \
     $CC -O2 --offload-arch=gfx900 -nogpuinc -nogpulib -cuid=k --offload-device-only -S k.hip",
    "$CC -O1 sample.c -lm -o one; $CC -c sample.c; $CC -Werror -fuse-ld=lld sample.o -lm; ./a.out",
    "$CC -O1 -flto=thin -fuse-ld=lld sample.c -lm",
    "$CC -O1 -flto -c sample.c; $CC -O1 -flto sample.o -lm",
    "$CC -O1 -flto -c sample.c; $CC -flto -fuse-ld=lld sample.o 2>&1 | grep undefined",
];

/// The files of a sandbox, without the folders.
fn files(sandbox: &Sandbox) -> BTreeMap<String, Vec<u8>> {
    let entries = sandbox.path("").read_dir().unwrap().map(Result::unwrap);
    let read = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        Some((name, std::fs::read(entry.path()).ok()?))
    };
    entries.filter_map(read).collect()
}

#[test]
fn status_messages_and_files_are_clangs() {
    let sandbox = samples();
    let given = files(&sandbox);
    for line in LINES {
        let [theirs, ours] = ["clang-22", "passdag cc -- clang-22"].map(|compiler| {
            let ran = shell(&sandbox, &format!("CC='{compiler}'; {line}"));
            let mut made = files(&sandbox);
            made.retain(|name, _| !given.contains_key(name));
            for name in made.keys() {
                std::fs::remove_file(sandbox.path(name)).unwrap();
            }
            (format!("{ran:?} {:?}", made.keys()), made)
        });
        assert_eq!(ours.0, theirs.0, "{line}");
        assert!(ours.1 == theirs.1, "the files differ after: {line}");
    }
}

#[test]
fn another_compiler_is_refused_with_what_it_is() {
    let sandbox = samples();
    sandbox.write("old", "#!/bin/sh\necho clang version 14.0.6\n");
    sandbox.write(
        "own",
        "#!/bin/sh\necho clang version 22.1.0\n[ $1 = --version ]\n",
    );
    shell(&sandbox, "chmod +x old own").ok();
    let refusal = |compiler, status| {
        let refusal = sandbox.passdag(&["cc", "--", compiler, "-c", "oob.c"]);
        refusal.fails(status)
    };
    for (compiler, found) in [("gcc", "gcc ("), ("./old", "14.0.6"), ("none", "not found")] {
        assert_contains(&refusal(compiler, 2), found);
        assert_contains(&refusal(compiler, 2), "needs clang 22");
    }
    assert_contains(&refusal("./own", 1), "shared libLLVM");
    assert!(!sandbox.path("oob.o").exists());
}

#[test]
fn a_lone_copy_works_whatever_state_its_cache_is_in() {
    let sandbox = samples();
    std::fs::copy(PASSDAG, sandbox.path("lone")).unwrap();
    let script = "clang-22 -O2 -frecord-command-line -c oob.c; mv oob.o want.o
        try() { ./lone cc -- clang-22 -O2 -frecord-command-line -c oob.c; cmp oob.o want.o; rm oob.o; }
        export PASSDAG_CACHE_DIR='a cache'
        PASSDAG_CACHE_DIR=oob.c/cache ./lone oob.c > /dev/null
        ./lone oob.c > /dev/null; test -d 'a cache/programs'
        try; try
        for file in 'a cache'/programs/*; do truncate -s 5000 \"$file\"; done; try
        PASSDAG_CACHE_DIR=oob.c/cache try
        ! ldd lone | grep LLVM";
    shell(&sandbox, script).ok();
}

#[test]
fn a_signal_reaches_clang_and_nothing_stays() {
    let sandbox = Sandbox::new();
    shell(
        &sandbox,
        "mkfifo never.h; echo '#include \"never.h\"' > a.c",
    )
    .ok();
    let lines: [&[&str]; 2] = [
        &["cc", "--", "clang-22", "-c", "a.c"],
        &["a.c", "-o", "a.o"],
    ];
    let count = || sandbox.path("").read_dir().unwrap().count();
    let until = |wanted| {
        let mut tries = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(tries.any(|_| count() == wanted), "{:?}", count());
    };
    for line in lines {
        // clang opens its temporary output, and then waits for the header for ever.
        let mut child = sandbox.signallable_passdag().args(line).spawn().unwrap();
        until(3);
        shell(&sandbox, &format!("kill -TERM {}", child.id())).ok();
        assert_eq!(child.wait().unwrap().signal(), Some(15));
        until(2);
    }
}

/// Such a clang starts a compiler for each source, and on its own would leave that one running.
#[test]
fn a_signal_also_ends_the_jobs_of_a_command_with_several() {
    let sandbox = samples();
    let prepare = "mkdir tmp; mkfifo never.h; echo '#include \"never.h\"' > a.c";
    shell(&sandbox, prepare).ok();
    let before = sandbox.path("").read_dir().unwrap().count();
    for (signal, rest) in [(15, "hf.c a.c -o program"), (1, "-c a.c hf.c")] {
        let mut command = sandbox.signallable_passdag();
        command.env("TMPDIR", sandbox.path("tmp"));
        command.args(["cc", "--", "clang-22"]).args(rest.split(' '));
        let mut child = command.spawn().unwrap();
        // This returns once the compiler reads the header, and a write fails once nobody does.
        let mut header = std::fs::File::create(sandbox.path("never.h")).unwrap();
        shell(&sandbox, &format!("kill -{signal} {}", child.id())).ok();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert!(header.write_all(b"\n").is_err());
        assert_eq!(sandbox.path("tmp").read_dir().unwrap().count(), 0);
        assert_eq!(sandbox.path("").read_dir().unwrap().count(), before);
    }
}
