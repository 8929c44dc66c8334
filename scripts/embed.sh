#!/bin/sh
# Prints the assembler source of the table behind asset_find().
# Each argument is a file's path, or NAME=PATH to embed it under another name.
set -eu

echo '.section .data.rel.ro,"aw"'
echo '.balign 8'
echo '.globl asset_table'
echo '.hidden asset_table'
echo 'asset_table:'
n=0
for _ in "$@"; do
    n=$((n + 1))
    echo ".dc.a .Lname$n, .Lstart$n, .Lend$n - .Lstart$n"
done
echo '.dc.a 0, 0, 0'

echo '.section .rodata'
n=0
for asset in "$@"; do
    n=$((n + 1))
    echo ".Lname$n: .asciz \"${asset%%=*}\""
    echo ".Lstart$n: .incbin \"${asset#*=}\""
    echo ".Lend$n: .byte 0"
done
echo '.section .note.GNU-stack,"",%progbits'
