; SPDX-License-Identifier: MIT
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

declare i32 @puts(ptr)

; CHECK-LABEL: scan: frame
; CHECK: block entry tight
; CHECK-NEXT: %i = phi {{[^;]*$}}
; CHECK: block stops tight
; CHECK: %second = load {{.*}} ; follows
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

; What lives across a step outside the kernel is in the frame, and the loop is not tight.
; CHECK-LABEL: leaves: frame
; CHECK: block entry stops{{$}}
; CHECK-NEXT: %i = phi {{.*}} ; homed
; CHECK: block entry{{$}}
define void @leaves(ptr %text) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call i32 @puts(ptr %text)
  %next = add i32 %i, 1
  br label %loop
}
