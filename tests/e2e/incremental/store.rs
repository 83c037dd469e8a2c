//! The store's limit, its commands, and what becomes of a run that cannot use it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{compilation, compile, lookups, object, passdag, project};
use crate::support::{Ran, assert_contains};

const SMALL: &str = "clang-22 -O2 small.c";

#[test]
fn stats_and_clear_manage_a_store_that_only_its_owner_can_write() {
    let sandbox = project();
    let cache = |action| Ran::of(&mut passdag(&sandbox, &format!("cache {action}")));
    assert_contains(
        &cache("stats").ok(),
        "entries  0\nsize     0 B\nlimit    5.00 GiB",
    );
    compile(&sandbox, SMALL);
    let mode = fs::metadata(sandbox.path("cache/store-1"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);
    let stats = cache("stats").ok();
    let entries = stats
        .lines()
        .find_map(|line| line.strip_prefix("entries  "));
    assert_ne!(entries, Some("0"));
    assert_contains(
        &cache("clear").ok(),
        &format!("removed {} entries", entries.unwrap()),
    );
    assert!(compile(&sandbox, SMALL).iter().all(|it| !it.is_hit));

    let mut stats = passdag(&sandbox, "cache stats");
    let refusal = Ran::of(stats.env("PASSDAG_CACHE_SIZE", "plenty")).fails(2);
    assert_contains(&refusal, "PASSDAG_CACHE_SIZE is `plenty`");
}

#[test]
fn a_store_that_cannot_be_used_costs_only_time() {
    let sandbox = project();
    compile(&sandbox, SMALL);
    let (expected, store) = (object(&sandbox), sandbox.path("cache/store-1"));
    let warning = || {
        let ran = Ran::of(&mut compilation(&sandbox, "", SMALL));
        assert!(
            ran.status == Some(0) && object(&sandbox) == expected,
            "{ran:?}"
        );
        assert!(
            lookups(&sandbox, "run.out.o.jsonl")
                .iter()
                .all(|it| !it.is_hit)
        );
        ran.stderr
    };
    fs::set_permissions(&store, Permissions::from_mode(0o777)).unwrap();
    assert_contains(&warning(), "other users can write to it");

    // No entry can be written here, as on a full disk. Permissions would not stop the user root.
    fs::set_permissions(&store, Permissions::from_mode(0o700)).unwrap();
    for shard in (0..=255).map(|number| store.join(format!("{number:02x}"))) {
        fs::remove_dir_all(&shard).ok();
        fs::write(shard, "").unwrap();
    }
    assert_eq!([warning(), warning()], ["", ""]);

    fs::remove_dir_all(&store).unwrap();
    fs::write(&store, "").unwrap();
    assert_contains(&warning(), "cannot use the store");
}

#[test]
fn processes_share_a_store_that_is_too_small_for_them() {
    let sandbox = project();
    compile(&sandbox, SMALL);
    let start = |number| {
        let arguments = format!("cc --incremental -- {SMALL} -c -o {number}.o");
        let mut command = passdag(&sandbox, &arguments);
        command.env("PASSDAG_CACHE_SIZE", "20kB").spawn().unwrap()
    };
    Ran::of(&mut passdag(&sandbox, "cache clear")).ok();
    for (number, mut child) in [0, 1, 2].map(|number| (number, start(number))) {
        assert!(child.wait().unwrap().success());
        assert!(fs::read(sandbox.path(&format!("{number}.o"))).unwrap() == object(&sandbox));
    }
    let store = passdag::store::Store::open(&sandbox.path("cache"), 0).unwrap();
    assert!(store.usage().unwrap().bytes <= 20_000);
}

#[test]
fn the_least_recently_used_entry_goes_first() {
    use passdag::{Cache, Digest, Storage};
    let sandbox = project();
    let store = passdag::store::Store::open(&sandbox.path("cache"), 500_000).unwrap();
    let store = std::sync::Arc::new(store);
    let key = |program: &str, number: u8| {
        let mut key = Cache::new(store.clone(), Digest::of(program)).key("subject".into());
        key.add("the unit", Digest::of([number]));
        key
    };
    for number in 0..5 {
        store.put(&key("ours", number), &[number; 100_000]);
        // A file's time may be as coarse as the system's clock.
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!(store.get(&key("ours", 0)), Some(vec![0; 100_000]));
    }
    let kept = (0..5).filter(|&number| store.get(&key("ours", number)).is_some());
    assert_eq!(Vec::from_iter(kept), [0, 3, 4]);
    assert_eq!(store.get(&key("rebuilt", 4)), None);
    assert_eq!(store.explain(&key("rebuilt", 4)), "the program differs");
}
