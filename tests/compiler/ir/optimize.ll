; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; A scanning loop is unrolled, and never vectorised.
; CHECK-LABEL: @sum(
; CHECK-NOT: x i{{[0-9]+}}>
; CHECK-COUNT-8: load i32
; CHECK-NOT: x i{{[0-9]+}}>
define i32 @sum(ptr %values) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr i32, ptr %values, i64 %i
  %value = load i32, ptr %at
  %more = add i32 %total, %value
  %next = add i64 %i, 1
  %last = icmp eq i64 %next, 4096
  br i1 %last, label %done, label %loop
done:
  ret i32 %more
}
