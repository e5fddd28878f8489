; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare i64 @strlen(ptr)
declare i32 @puts(ptr)
declare i64 @__read_chk(i32, ptr, i64, i64)

; CHECK-LABEL: @calls(
; CHECK: call i64 @__anycall_strlen(
; CHECK: call i32 @puts(
; CHECK: call i64 @__anycall_read_chk(
; CHECK: call ptr @__anycall_memcpy(
define void @calls(ptr %a, ptr %b) {
  %n = call i64 @strlen(ptr %a)
  call i32 @puts(ptr %a)
  call i64 @__read_chk(i32 0, ptr %a, i64 %n, i64 9)
  call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %b, i64 %n, i1 false)
  ret void
}

; The areas may overlap, so all loads come first.
; CHECK-LABEL: @small(
; CHECK: load i64
; CHECK: load i16
; CHECK: store i64
; CHECK: store i16
define void @small(ptr %a, ptr %b) {
  call void @llvm.memmove.p0.p0.i64(ptr %a, ptr %b, i64 10, i1 false)
  ret void
}

; CHECK-LABEL: @wide(
; CHECK: call { i64, i64 } @__anycall_divide128({{.*}}, i64 1)
define i128 @wide(i128 %a, i128 %b) {
  %r = srem i128 %a, %b
  ret i128 %r
}
