; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

@table = global ptr @target

; A name stands only for the address, and what no root calls is gone.
; CHECK: declare i32 @target(i32)
define i32 @target(i32 %x) {
  ret i32 %x
}

; CHECK: declare void @unused()
define void @unused() {
  ret void
}

; CHECK-LABEL: define i32 @root(ptr %pointer, ptr %value)
; CHECK: call void @llvm.memcpy{{.*}} %value, i64 24
; CHECK: call i32 @dispatch(ptr %pointer, i32 1)
; CHECK: call i32 @target.body(
define i32 @root(ptr %pointer, ptr byval([3 x i64]) %value) {
  %a = call i32 %pointer(i32 1)
  %b = call i32 @target(i32 %a)
  ret i32 %b
}

; CHECK-LABEL: define internal i32 @dispatch(
; CHECK: icmp eq ptr %0, @target
; CHECK: call i32 @target.body(i32 %1)
; CHECK: call i32 %0(i32 %1)
