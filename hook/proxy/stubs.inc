// The stubs of a proxy DLL. Each jumps through its `struct forward` of forward.c, which at first leads to `resolve`.
// They change only the accumulator, which no function of these DLLs takes an argument in.
#ifdef _WIN64
#define POINTER .quad
#define SYMBOL(name) name
#else
#define POINTER .long
#define SYMBOL(name) _##name
#endif

.macro proxy dll
    .section .rdata, "dr"
    .globl SYMBOL(proxied_dll)
SYMBOL(proxied_dll):
    .asciz "\dll\().dll"
.endm

.macro stub export, name
    .data
    .balign 8
.Lforward_\export:
    POINTER resolve, \name
    .text
    .globl SYMBOL(stub_)\export
SYMBOL(stub_)\export:
#ifdef _WIN64
    lea .Lforward_\export(%rip), %rax
    jmp *(%rax)
#else
    mov $.Lforward_\export, %eax
    jmp *(%eax)
#endif
.endm

.macro by_ordinal ordinal
    stub \ordinal, \ordinal
.endm

.macro by_name export
    .section .rdata, "dr"
.Lname_\export:
    .asciz "\export"
    stub \export, .Lname_\export
.endm

    .text
#ifdef _WIN64
// The first four arguments wait in the space that the caller has reserved for them. None is floating-point.
    .seh_proc resolve
resolve:
    mov %rcx, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %r8, 24(%rsp)
    mov %r9, 32(%rsp)
    sub $40, %rsp
    .seh_stackalloc 40
    .seh_endprologue
    mov %rax, %rcx
    call forward_resolve
    mov 48(%rsp), %rcx
    mov 56(%rsp), %rdx
    mov 64(%rsp), %r8
    mov 72(%rsp), %r9
    add $40, %rsp
    rex.W jmp *%rax
    .seh_endproc
#else
resolve:
    push %eax
    call _forward_resolve
    add $4, %esp
    jmp *%eax
#endif
