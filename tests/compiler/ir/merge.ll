; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; No data is defined again, but constants can still be folded.
; CHECK-DAG: @anycall.{{[0-9A-F]+}}.0 = external hidden global i32
; CHECK-DAG: @shared = external global i32
; CHECK-DAG: @fixed = available_externally constant i32 3
@own = internal global i32 1
@shared = global i32 2
@fixed = constant i32 3

; The link may have chosen another definition of this.
; CHECK-DAG: declare{{.*}} i32 @overridable()
define weak i32 @overridable() {
  ret i32 0
}

; CHECK-DAG: define{{.*}} i32 @ordinary()
define i32 @ordinary() {
  %a = load i32, ptr @own
  %b = load i32, ptr @shared
  %c = load i32, ptr @fixed
  %d = call i32 @overridable()
  ret i32 %a
}
