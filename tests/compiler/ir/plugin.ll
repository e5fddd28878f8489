; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; CHECK: module asm ".pushsection .anycall.ir
; CHECK: @anycall.gate.[[TAG:[0-9A-F]+]].0 = weak hidden global ptr null
; CHECK: @anycall.[[TAG]].0 = weak hidden alias i32, ptr @count
; CHECK-NOT: alias
@count = internal global i32 0
@mark = private constant [8 x i8] c"anycall\00", section "llvm.metadata"
@llvm.global.annotations = appending global [1 x { ptr, ptr, ptr, i32, ptr }]
  [{ ptr, ptr, ptr, i32, ptr } { ptr @marked, ptr @mark, ptr null, i32 1, ptr null }],
  section "llvm.metadata"

; CHECK-LABEL: define{{.*}} @marked(
; CHECK: [[THUNK:%.+]] = load atomic ptr, ptr @anycall.gate.[[TAG]].0
; CHECK: call i32 [[THUNK]](i32 %
define i32 @marked(i32 %x) {
  %y = call i32 @unmarked()
  ret i32 %y
}

; CHECK-LABEL: define{{.*}} @unmarked(
; CHECK-NOT: gate
; CHECK: ret i32
define internal i32 @unmarked() {
  %y = load i32, ptr @count
  ret i32 %y
}
