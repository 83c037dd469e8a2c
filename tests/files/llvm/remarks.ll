define internal i32 @square(i32 %x) {
  %y = mul i32 %x, %x
  ret i32 %y
}

define i32 @kept(i32 %x) noinline {
  ret i32 %x
}

define i32 @f(i32 %x) {
  %a = call i32 @square(i32 %x)
  %b = call i32 @kept(i32 %a)
  ret i32 %b
}

; RUN: -p inline --remarks=inline
; | ; ModuleID = 'remarks.ll'
; | source_filename = "remarks.ll"
; |
; | ; Function Attrs: noinline
; | define i32 @kept(i32 %x) #0 {
; |   ret i32 %x
; | }
; |
; | define i32 @f(i32 %x) {
; |   %y.i = mul i32 %x, %x
; |   %b = call i32 @kept(i32 %y.i)
; |   ret i32 %b
; | }
; |
; | attributes #0 = { noinline }
; ! remark: 'square' inlined into 'f' with (cost=-15030, threshold=337) [inline]
; ! remark: 'kept' not inlined into 'f' because it should never be inlined (cost=never): noinline function attribute [inline]
; LLVM's passes make remarks only if they are named, or with `all`.
; RUN: -p inline --remarks -o /dev/null
; RUN: -p inline --remarks=all -o /dev/null
; ! remark: 'square' inlined into 'f' with (cost=-15030, threshold=337) [inline]
; ! remark: 'kept' not inlined into 'f' because it should never be inlined (cost=never): noinline function attribute [inline]
