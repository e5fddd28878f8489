; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Two loads share one mask, and the loop exists again for memory outside the window.
; CHECK-LABEL: define i32 @"0"(
; CHECK: callbr void asm sideeffect "may_goto
; CHECK: [[DIRECT:%.+]] = call ptr asm "$0 &= 134217727
; CHECK-NEXT: load i8, ptr [[DIRECT]]
; CHECK: getelementptr i8, ptr [[DIRECT]], i64 1
; CHECK: callbr void asm sideeffect "may_goto
define i64 @scan(ptr %text) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i8, ptr %text, i64 %i
  %first = load i8, ptr %at
  %after = getelementptr i8, ptr %at, i64 1
  %second = load i8, ptr %after
  %next = add i64 %i, 2
  %same = icmp eq i8 %first, %second
  br i1 %same, label %loop, label %done
done:
  ret i64 %i
}

; stat() is newfstatat(AT_FDCWD, path, status, 0), number 262.
; CHECK-LABEL: define i32 @"1"(
; CHECK: call i64 inttoptr (i64 1094910214 to ptr)(i64 -100, i64 %{{.*}}, i64 %{{.*}}, i64 0)
; CHECK-NOT: @stat
declare i32 @stat(ptr, ptr)

define i32 @call(ptr %path, ptr %status) {
  %result = call i32 @stat(ptr %path, ptr %status)
  ret i32 %result
}

; Two fields of a local array's element share one mask.
; CHECK-LABEL: define i32 @"2"(
; CHECK: mul i64 %{{.*}}, 24
; CHECK: [[ELEMENT:%.+]] = call ptr asm "$0 &= 134217727
; CHECK-NEXT: store volatile i64 1, ptr [[ELEMENT]]
; CHECK-NOT: call ptr asm
; CHECK: [[FIELD:%.+]] = getelementptr i8, ptr [[ELEMENT]], i64 8
; CHECK-NEXT: store volatile i64 2, ptr [[FIELD]]
define void @fields(i64 %i) {
  %array = alloca [8 x [24 x i8]]
  %element = getelementptr inbounds [24 x i8], ptr %array, i64 %i
  store i64 1, ptr %element
  %field = getelementptr inbounds i8, ptr %element, i64 8
  store i64 2, ptr %field
  ret void
}
