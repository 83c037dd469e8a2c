//! `passdag shuffle --gcc` and `passdag gcc`, with the installed GCC 12.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use expect_test::expect;
use xtask::programs::{BZIP2, ZLIB};

use crate::support::{PASSDAG, Ran, Sandbox, assert_contains, repository};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["lowered.c", "throws.cpp", "round_trip.c"] {
        let fixture = repository("tests/inputs/shuffle").join(name);
        std::fs::copy(fixture, sandbox.path(name)).unwrap();
    }
    sandbox.write(
        "small.c",
        "int f(int *p) { return *p + *p; }\nint g(int *p) { return *p; }",
    );
    sandbox
}

/// `line`, split at spaces. All tests share one plugin.
fn command(sandbox: &Sandbox, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let program = words.next().unwrap();
    let mut command = sandbox.command(if program == "passdag" {
        PASSDAG
    } else {
        program
    });
    let cache = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("the caché");
    command.args(words).env("PASSDAG_CACHE_DIR", cache);
    command
}

fn run(sandbox: &Sandbox, line: &str) -> Ran {
    Ran::of(&mut command(sandbox, line))
}

fn own_order(sandbox: &Sandbox) -> String {
    run(sandbox, "passdag gcc --print-order").ok()
}

#[test]
fn the_default_order_gives_the_same_bytes() {
    let sandbox = sandbox();
    sandbox.write("own", own_order(&sandbox));
    for flags in [
        "-O2 -g lowered.c",
        "-Os throws.cpp",
        "-O0 small.c",
        "-Og small.c",
    ] {
        run(&sandbox, &format!("gcc -c {flags} -o plain.o")).ok();
        run(
            &sandbox,
            &format!("passdag gcc --order own -- -c {flags} -o ours.o"),
        )
        .ok();
        run(&sandbox, "cmp plain.o ours.o").ok();
    }
}

#[test]
fn moves_drops_and_repeats_reach_gcc() {
    let sandbox = sandbox();
    let early = "[early]\nesra\nprofile_estimate\nccp\nesra\n[early g]\ndse\nprofile_estimate\n";
    sandbox.write("order", early);
    let line = "passdag gcc --order order -O2 -S small.c -fdump-tree-esra=stdout \
        -fdump-tree-ccp1=stdout -fdump-tree-dse1=stdout -fdump-tree-fre1=stdout";
    let dump = run(&sandbox, line).ok();
    let runs = |function| dump.matches(&format!(";; Function {function} ")).count();
    assert_eq!((runs("f"), runs("g")), (3, 1));

    let passes = run(
        &sandbox,
        "passdag gcc --order order -O2 -S small.c -fdump-passes",
    )
    .stderr;
    let names = passes
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let early = names
        .skip_while(|name| *name != "tree-early_objsz")
        .skip(1)
        .take(5);
    let expected = "tree-esra tree-profile_estimate tree-ccp1 tree-esra tree-release_ssa";
    assert_eq!(Vec::from_iter(early).join(" "), expected);
}

#[test]
fn a_repeated_pass_with_children_survives_the_clean_up_of_fchecking() {
    let sandbox = sandbox();
    sandbox.write("order", "[loop]\ngraphite0\ngraphite0\n");
    run(
        &sandbox,
        "passdag gcc --order order -O2 -fchecking -S small.c",
    )
    .ok();
}

/// With the loop passes in place, their rules keep `pre` before `veclower2`. These orders drop them.
#[test]
fn pre_may_not_follow_the_lowering_of_vectors() {
    let sandbox = sandbox();
    let compile = |passes: &str, flag: &str| {
        let order = format!("[main] objsz ch sancov asan tsan {passes} switchlower");
        sandbox.write("order", order.replace(' ', "\n"));
        let line = format!("passdag gcc {flag} --order order -- -O2 -fchecking -S lowered.c");
        run(&sandbox, &line)
    };
    compile("pre veclower2", "").ok();
    assert_contains(&compile("veclower2 pre", "").fails(1), "lowered vector");
    let by_gcc = compile("veclower2 pre", "--unchecked").stderr;
    assert_contains(&by_gcc, "does not dominate use");
}

#[test]
fn it_can_be_the_compiler_of_a_build() {
    let sandbox = sandbox();
    run(&sandbox, "passdag shuffle --gcc --seed 1 -o order").ok();
    let cc = |flags: &str| run(&sandbox, &format!("passdag gcc --order order -- {flags}"));
    assert_contains(&cc("--version").ok(), "Free Software Foundation");
    assert_contains(&cc("-E small.c").ok(), "return *p;");
    assert_contains(&cc("-c missing.c").fails(1), "missing.c");
    sandbox.write(
        "main.c",
        "int f(int *);\nint main() { int x = 3; return f(&x); }",
    );
    cc("-O2 -flto -c small.c main.c").ok();
    cc("-O2 -flto small.o main.o -o program").ok();
    run(&sandbox, "./program").fails(6);
}

#[test]
fn a_bad_order_gets_its_line_and_reason_and_can_be_mended() {
    let sandbox = sandbox();
    let own = own_order(&sandbox);
    let illegal = [
        own.replace("ifcvt\nvect\npcom", "ifcvt\npcom\nvect"),
        own.replace("switchlower\n", ""),
        own.replace("reginfo\n", "reginfo\nreginfo\n"),
        own.replace("[rtl]\n", "[rtl]\nstv\n"),
    ];
    let unreadable = [
        "[main]\nfree",
        "[rtl]\nira",
        "[main]\nivopts",
        "[late]",
        "ccp",
    ];
    let unreadable = unreadable.into_iter().chain(["passdag gcc order 2"]);
    let errors = illegal
        .iter()
        .map(String::as_str)
        .chain(unreadable)
        .map(|order| {
            run(
                sandbox.write("order", order),
                "passdag gcc --order order -- -c small.c",
            )
            .fails(1)
        });
    expect![[r#"
        error: order:115: `pcom` is illegal at position 16 of [loop]: `vect` must directly follow `ifcvt`: only `vect` removes the LOOP_VECTORIZED calls of `ifcvt`, and the two copies of the loop must still match
        error: order:23: [main] is incomplete: `switchlower` may not be dropped: the expander makes a jump table of any switch that is left, however sparse
        error: order:134: `reginfo` is illegal at position 11 of [rtl]: it may not be repeated: it allocates the register tables afresh
        error: order:127: `cprop` is illegal at position 4 of [rtl]: it may not follow `stv`: it leaves dominators behind, which these would make stale, and `cleanup_cfg` asserts that there are none while the loop tree lives
        error: order:2: [main] has no pass `free`; did you mean `fre`?
        error: order:2: [rtl] has no pass `ira`; it stays in its place: before these, dataflow is not set up; after them, each pass prepares for register allocation or relies on it
        error: order:2: [main] has no pass `ivopts`; it is in [loop]
        error: order:1: there is no list `late`; there are early, main, loop, rtl
        error: order:1: expected `passdag gcc order 1` or a list such as `[main]`, found `ccp`; `passdag gcc --print-order` prints an order to start from
        error: order:1: this order has version 2, and this passdag reads version 1
    "#]].assert_eq(&String::from_iter(errors));

    let mended = illegal.map(|order| {
        run(
            sandbox.write("order", order),
            "passdag shuffle --gcc --verify order",
        )
        .fails(1);
        run(&sandbox, "passdag shuffle --gcc --repair order -o mended").ok();
        run(&sandbox, "passdag shuffle --gcc --verify mended").ok();
        sandbox.read("mended")
    });
    assert!(mended[..3].iter().all(|order| *order == own));

    sandbox.write(
        "order",
        format!("\u{feff}{}", own.to_uppercase().replace('\n', " \r\n\r\n")),
    );
    assert_eq!(
        run(&sandbox, "passdag shuffle --gcc --repair order").ok(),
        own
    );
}

#[test]
fn the_constraints_name_only_passes_that_exist() {
    let sandbox = sandbox();
    let log = run(&sandbox, "passdag gcc --print-passes").ok();
    let constraints = run(&sandbox, "passdag gcc --print-constraints").ok();
    let rules = constraints.lines().filter(|line| !line.starts_with('#'));
    let rules = rules.filter_map(|line| Some(line.split_once(" : ")?.0.replace("'rtl pre'", "")));
    for rule in rules {
        let names = rule
            .split_whitespace()
            .skip(1 + usize::from(rule.starts_with("list")));
        for name in names.filter(|name| !["<", "unless"].contains(name)) {
            assert_contains(
                &log,
                &format!(" {name} ")[usize::from(name.starts_with('*'))..],
            );
        }
    }
    sandbox.write("log", log).write("list", "expand\nssa\n");
    let order = run(&sandbox, "passdag shuffle -l log -i list --start 21516").ok();
    assert_eq!(order, "ssa\nexpand\n");
}

#[test]
fn a_gcc_without_plugin_headers_gets_the_name_of_the_package() {
    let sandbox = sandbox();
    let script = "#!/bin/sh\n[ $1 = -print-file-name=plugin ] && echo plugin || gcc \"$@\"\n";
    sandbox.write("bare", script);
    std::fs::set_permissions(sandbox.path("bare"), PermissionsExt::from_mode(0o755)).unwrap();
    let error = |cc| run(&sandbox, &format!("passdag shuffle --gcc --cc {cc}")).fails(1);
    assert_contains(&error("./bare"), "install gcc-12-plugin-dev");
    assert_contains(&error("./absent"), "cannot run `./absent`");
}

/// Draws an order from each seed, and runs what it compiles: the two fixtures, a csmith program,
/// and round trips through zlib and bzip2. From 1000 on, a seed makes 40 moves, drops and repeats.
///
/// `SEEDS=FROM..TO` picks the seeds. Of each library, an order compiles one unit in turn; with
/// `WHOLE=1`, it compiles all that do the work.
#[test]
fn drawn_orders_give_programs_that_run() {
    let seeds = std::env::var("SEEDS").unwrap_or("998..1002".into());
    let (from, to) = seeds.split_once("..").unwrap();
    let seeds = from.parse::<usize>().unwrap()..to.parse().unwrap();
    let is_whole = std::env::var_os("WHOLE").is_some();

    let sandbox = sandbox();
    let ok = |line: &str| run(&sandbox, line).ok();
    xtask::programs::prepare().unwrap();
    std::os::unix::fs::symlink(ZLIB.sources(), sandbox.path("z")).unwrap();
    std::os::unix::fs::symlink(BZIP2.sources(), sandbox.path("bz")).unwrap();
    let zlib = [
        "z/deflate.c",
        "z/inflate.c",
        "z/trees.c",
        "z/inffast.c",
        "z/inftrees.c",
    ];
    let bzip2 = [
        "bz/blocksort.c",
        "bz/compress.c",
        "bz/decompress.c",
        "bz/bzlib.c",
    ];
    let rest = "z/adler32.c z/crc32.c z/zutil.c z/compress.c z/uncompr.c \
        bz/huffman.c bz/crctable.c bz/randtable.c";
    for (index, unit) in zlib
        .into_iter()
        .chain(bzip2)
        .chain(rest.split(' '))
        .enumerate()
    {
        ok(&format!("gcc -w -c {unit} -o {index}.o"));
        ok(&format!("ar qS plain.a {index}.o"));
    }
    ok("ranlib plain.a");
    let plainly = |sources: &str| {
        ok(&format!(
            "gcc -w -Iz -Ibz -I/usr/include/csmith {sources} plain.a -lm -lstdc++"
        ));
        run(&sandbox, "timeout 1 ./a.out")
    };
    let [lowered, throws, round_trip] =
        ["lowered.c", "throws.cpp", "round_trip.c"].map(|source| plainly(source).ok());

    let (mut crashes, mut wrong) = (Vec::new(), Vec::new());
    for seed in seeds.clone() {
        let edits = ["", "--edits 40"][usize::from(seed >= 1000)];
        ok(&format!(
            "passdag shuffle --gcc --seed {seed} {edits} -o order"
        ));
        // Some of csmith's programs never end.
        let random = (0..).find_map(|round| {
            ok(&format!(
                "csmith -s {} --max-funcs 4 -o random.c",
                seed * 100 + round
            ));
            Some(plainly("random.c")).filter(|ran| ran.status == Some(0))
        });
        let units = match is_whole {
            true => [&zlib[..], &bzip2].concat().join(" "),
            false => format!("{} {}", zlib[seed % 5], bzip2[seed % 4]),
        };
        let level = ["-O2", "-Os", "-O3 -fopenmp-simd"][seed % 3];
        let fixture = [("lowered.c", &lowered), ("throws.cpp", &throws)][seed / 2 % 2];
        let libraries = format!("{} round_trip.c {units}", ["-O2", "-Os"][seed / 4 % 2]);
        for (sources, expected) in [
            (format!("{level} -fchecking {}", fixture.0), fixture.1),
            (format!("{level} random.c"), &random.unwrap().stdout),
            (libraries, &round_trip),
        ] {
            let flags = "-w -Iz -Ibz -I/usr/include/csmith";
            let line = format!("passdag gcc --order order {flags} {sources} plain.a -lm -lstdc++");
            let compiled = run(&sandbox, &line);
            if compiled.status != Some(0) {
                println!("seed {seed}, {sources}: {}", compiled.stderr);
                crashes.push(seed);
                continue;
            }
            let ran = run(&sandbox, "timeout 20 ./a.out");
            if ran.status != Some(0) || ran.stdout != *expected {
                wrong.push((seed, sources));
            }
        }
    }
    crashes.dedup();
    println!("{seeds:?}: gcc crashed on {crashes:?}, and miscompiled {wrong:?}");
    assert!(wrong.is_empty() && crashes.len() * 50 <= seeds.len());
}
