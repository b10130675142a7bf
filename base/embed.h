/* Puts a file of the source tree into the binary, as a string. The Makefile tracks the dependency. */
#pragma once

#define EMBED(symbol, path)                                                                   \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern const char symbol[] __attribute__((visibility("hidden")))
