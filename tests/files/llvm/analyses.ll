define i32 @sum(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %total, %i
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}

; RUN: -p 'print<rpo>,print<liveness>,print<reg-pressure>' -o /dev/null
; | rpo of sum: Rpo { order: [b0, b1, b2], positions: [Some(0), Some(1), Some(2)], succs: {0: [b1], 1: [b2, b1], 2: []}, preds: {0: [], 1: [b0, b1], 2: [b1]} }
; | liveness of sum: Liveness { live_in: {0: [], 1: [v0], 2: [v3]}, live_out: {0: [v0], 1: [v0, v3, v4], 2: []} }
; | reg-pressure of sum: peak 4, by block [1, 4, 1]
; RUN: -p 'print<opcode-counts>' -o /dev/null
; | opcode-counts of analyses.ll: add 2, br 2, icmp 1, phi 2, ret 1
