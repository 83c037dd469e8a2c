#!/bin/sh
# Writes one file of each stored format into the current folder, with the `passdag` on the search
# path and its Python package. Run it in a new folder beside this script for each release, and never
# change the files afterwards. `tests/e2e/stored.rs` opens them.
set -eu
cp ../count.c .
passdag count.c -o count.ll
passdag count.ll -p sroa,reg-pressure,licm -o /dev/null \
    --events events.jsonl --time-passes=timings.json --trace trace.json
passdag graph -p sroa,reg-pressure,licm -o graph.json
passdag count.ll -p sroa,trigger-crash-function --disable sroa --reproducer text.repro || true
passdag count.c -p sroa,trigger-crash-function --reproducer bitcode.repro || true
passdag shuffle --gcc --seed 1 -o shuffled.order
for compiler in llvm gcc; do
    passdag search count.c --compiler $compiler --evals 12 --no-trim -j1 --json \
        --state $compiler-state -o $compiler.order > $compiler-search.json
done
python3 - <<'END'
import json
import passdag.leap
from leap.rk import RK4MethodBuilder

with open("stepper.json", "w") as file:
    json.dump(passdag.leap.export(RK4MethodBuilder("y").generate()), file)
END
rm count.c
