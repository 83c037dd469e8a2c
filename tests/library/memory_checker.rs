//! Runs the other tests of this program under valgrind.

use std::process::Command;

#[test]
fn valgrind_finds_nothing() {
    let output = Command::new("valgrind")
        .args(["--quiet", "--error-exitcode=99", "--leak-check=full"])
        .args([
            "--errors-for-leak-kinds=definite",
            "--show-leak-kinds=definite",
        ])
        .arg(std::env::current_exe().unwrap())
        // These two only start other programs.
        .args([
            "--test-threads=1",
            "--skip=memory_checker::",
            "--skip=borrowing::",
        ])
        // Its 20,000 passes would take a minute.
        .arg("--skip=a_chain_ten_thousand_deep")
        .env("PASSDAG_TEST_SEEDS", "6")
        .output()
        .expect("valgrind is installed");
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{report}");
    let passed = String::from_utf8_lossy(&output.stdout);
    assert!(passed.contains("a_lender_outlives_its_borrower ... ok"));
    assert!(passed.contains("never_change_the_code ... ok"));
}
