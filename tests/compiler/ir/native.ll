; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; One point calls libc, and the next takes the result of a call that BPF has made.
; CHECK-LABEL: define internal i32 @call.machine(
; CHECK: switch i32
; CHECK-NEXT: i32 0, label
; CHECK-NEXT: i32 1, label
; CHECK-DAG: call i32 @stat(
; CHECK-DAG: call ptr @__errno_location()
declare i32 @stat(ptr, ptr)

define i32 @call(ptr %path, ptr %status) {
  %result = call i32 @stat(ptr %path, ptr %status)
  ret i32 %result
}
