; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; The field's address is made again in the block that needs it, in one step.
; CHECK-LABEL: define void @field(
; CHECK: %element = getelementptr
; CHECK-NEXT: br label %later
; CHECK: [[AT:%.+]] = getelementptr inbounds i8, ptr %element, i64 12
; CHECK-NEXT: store i32 1, ptr [[AT]]
define void @field(i64 %i) {
  %array = alloca [8 x [16 x i8]]
  %element = getelementptr inbounds [16 x i8], ptr %array, i64 %i
  %inner = getelementptr inbounds i8, ptr %element, i64 8
  %field = getelementptr inbounds i8, ptr %inner, i64 4
  br label %later
later:
  store i32 1, ptr %field
  ret void
}

; These bases may lie outside the window, or the sum beyond its slack.
; CHECK-LABEL: define void @kept(
; CHECK: later:
; CHECK-NEXT: store i32 1, ptr %foreign
; CHECK-NEXT: store i32 1, ptr %wrapping
; CHECK-NEXT: store i32 1, ptr %below
; CHECK-NEXT: store i32 1, ptr %far
define void @kept(ptr %any, i64 %i) {
  %array = alloca [8192 x [16 x i8]]
  %element = getelementptr [16 x i8], ptr %array, i64 %i
  %foreign = getelementptr inbounds i8, ptr %any, i64 8
  %wrapping = getelementptr i8, ptr %element, i64 8
  %below = getelementptr inbounds i8, ptr %element, i64 -8
  %far = getelementptr inbounds i8, ptr %element, i64 65536
  br label %later
later:
  store i32 1, ptr %foreign
  store i32 1, ptr %wrapping
  store i32 1, ptr %below
  store i32 1, ptr %far
  ret void
}
