; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; CHECK-LABEL: @wide(
; CHECK-NOT: mul i128
; CHECK-NOT: shl i128 %{{.*}}, %
; CHECK: ret i128
define i128 @wide(i128 %a, i128 %b) {
  %product = mul i128 %a, %b
  %shifted = shl i128 %product, %b
  ret i128 %shifted
}

; CHECK-LABEL: @odd(
; CHECK: load i16
; CHECK: load i8
define i24 @odd(ptr %p) {
  %v = load i24, ptr %p
  ret i24 %v
}

; CHECK-LABEL: @atomic(
; CHECK: [[OLD:%.+]] = load atomic i32
; CHECK: cmpxchg ptr %p, i32 [[OLD]]
; CHECK: ret i32 [[OLD]]
define i32 @atomic(ptr %p) {
  %old = atomicrmw add ptr %p, i32 1 seq_cst
  ret i32 %old
}

; CHECK-LABEL: @count(
; CHECK-NOT: icmp
; CHECK: lshr i64 {{.*}}, 63
define i64 @count(i8 %byte) {
  %same = icmp eq i8 %byte, 10
  %one = zext i1 %same to i64
  ret i64 %one
}

; CHECK-LABEL: @variable(
; CHECK: alloca [2 x i64]{{.*}} !anycall.span
; CHECK-NOT: call
; CHECK: ret void
define void @variable(i64 %n) {
  %saved = call ptr @llvm.stacksave.p0()
  %array = alloca i8, i64 %n
  call void @llvm.stackrestore.p0(ptr %saved)
  ret void
}
