// The source of `program.wasm`. Each export takes nothing, and returns a number.
//
// rustc 1.96.0 built it with the flags below. They leave the inlining to `wasm-tidy`, and keep
// values out of memory, so that a function that only computes is pure.
//
//     rustc program.rs --edition 2024 --target wasm32-unknown-unknown --crate-type cdylib \
//         -C panic=abort -C strip=debuginfo -C opt-level=1 -Z inline-mir=no \
//         -C no-prepopulate-passes -C passes="sroa instsimplify simplifycfg"
//
// `-Z` needs `RUSTC_BOOTSTRAP=1`. Built for the host, the program prints what each export returns.

use std::collections::BTreeMap;

fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

static mut VISITS: u32 = 0;

fn ping(n: u32) -> u32 {
    if n == 0 { 0 } else { pong(n - 1) }
}

fn pong(n: u32) -> u32 {
    // SAFETY: there is one thread.
    unsafe {
        VISITS += 1;
        ping(n) + VISITS
    }
}

fn numbers(count: usize) -> Vec<u32> {
    let next = |x: &u32| Some(x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(7), next).map(|x| x >> 20).take(count).collect()
}

fn digest(values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(17, |hash: u32, value| hash.rotate_left(5).wrapping_add(value))
}

#[unsafe(no_mangle)]
pub extern "C" fn pure_recursion() -> u32 {
    fibonacci(20) * fibonacci(20) + u32::from(is_even(101)) + u32::from(is_odd(101))
}

#[unsafe(no_mangle)]
pub extern "C" fn impure_recursion() -> u32 {
    ping(9) * 1000 + ping(9)
}

#[unsafe(no_mangle)]
pub extern "C" fn sorting() -> u32 {
    let mut all = numbers(200);
    all.sort_unstable();
    all.dedup();
    digest(all)
}

#[unsafe(no_mangle)]
pub extern "C" fn counting() -> u32 {
    let mut counts = BTreeMap::new();
    for number in numbers(300) {
        *counts.entry(number % 61).or_insert(0) += 1;
    }
    digest(counts.into_iter().map(|(key, count)| key * count))
}

#[unsafe(no_mangle)]
pub extern "C" fn formatting() -> u32 {
    let text = format!("{:?} {:#x}", numbers(20), 48_879);
    digest(text.split(", ").flat_map(|word| word.parse::<u32>()).chain([text.len() as u32]))
}

#[allow(dead_code, reason = "only the host's build calls it")]
fn main() {
    let results = [pure_recursion(), impure_recursion(), sorting(), counting(), formatting()];
    let names = ["pure_recursion", "impure_recursion", "sorting", "counting", "formatting"];
    for (name, result) in names.iter().zip(results) {
        println!("{name}() => i32:{result}");
    }
}
