# A DOS program that broadcasts "anyone" on IPX socket 0x4545, and sends the first packet that it gets back to its sender.
        .code16
        .intel_syntax noprefix
        .set SOCKET, 0x4545
        .set OPEN, 0; .set SEND, 3; .set LISTEN, 4
        # In an event control block.
        .set IN_USE, 8; .set SEGMENT, 38; .set SIZE_, 40
        # In a packet's header.
        .set LENGTH_, 2; .set DESTINATION, 6; .set SOURCE, 18

.macro ipx function, block
        mov si, offset \block
        mov [si + SEGMENT], cs
        mov bx, \function
        int 0x7A
.endm

.macro await block
1:      cmp byte ptr [\block + IN_USE], 0
        jne 1b
.endm

.macro control_block packet, size
        .fill 10
        .word SOCKET
        .fill 16
        .fill 6, 1, 0xFF # the next hop
        .word 1, \packet, 0, \size
.endm

        .globl _start
_start: mov bx, OPEN
        mov al, 0
        mov dx, SOCKET
        int 0x7A
        ipx SEND, call_block
        await call_block
        ipx LISTEN, echo_block
        await echo_block

        mov si, offset packet + SOURCE
        mov di, offset packet + DESTINATION
        mov cx, 12
        rep movsb
        mov ax, [packet + LENGTH_]
        xchg al, ah
        mov [echo_block + SIZE_], ax
        ipx SEND, echo_block
        await echo_block
        ret

call_block: control_block greeting, 36
echo_block: control_block packet, 576
greeting:
        .fill 10
        .fill 6, 1, 0xFF
        .word SOCKET
        .fill 12
        .ascii "anyone"
packet: .fill 576
