#!/bin/sh
# Makes the other files here. It needs Debian 12's clang, lld, llvm, lldb, nasm and golang-go, and
# binutils for each architecture.
set -e
compile() { clang -O1 -fno-builtin -fno-ident -fno-addrsig -w "$@" calls.c; }

while read -r name target tools flags; do
    compile --target="$target" -fPIC $flags -c -o "$name.o"
    compile --target="$target" -fPIC $flags -S -o "$name.s"
    "$tools-objdump" -dr "$name.o" >"$name.o.txt"
    case $name in mips* | ppc* | armeb) continue ;; esac
    case $name in x86-32) linker=ld.lld ;; *) linker=$tools-ld ;; esac
    $linker -shared -z noseparate-code -z norelro -z max-page-size=16 "$name.o" -o "$name.so"
    "$tools-objdump" -d "$name.so" >"$name.so.txt"
done <<END
x86-64 x86_64-linux-gnu x86_64-linux-gnu
x86-32 i386-linux-gnu x86_64-linux-gnu
aarch64 aarch64-linux-gnu aarch64-linux-gnu
arm armv7-linux-gnueabihf arm-linux-gnueabihf
thumb armv7-linux-gnueabihf arm-linux-gnueabihf -mthumb
armeb armebv7-linux-gnueabihf arm-linux-gnueabihf
riscv64 riscv64-linux-gnu riscv64-linux-gnu -mno-relax
mips mips-linux-gnu mips-linux-gnu
mips64el mips64el-linux-gnuabi64 mips-linux-gnu
ppc powerpc-linux-gnu powerpc-linux-gnu
ppc64le powerpc64le-linux-gnu powerpc64le-linux-gnu
END

printf 'LIBRARY c.dll\nEXPORTS\nGetTickCount\nstrlen\nmalloc\nputs\n' >c.def
while read -r name target machine; do
    compile --target="$target-windows-msvc" -mno-incremental-linker-compatible -c -o "$name.obj"
    llvm-objdump -dr "$name.obj" >"$name.obj.txt"
    llvm-dlltool-14 -m "$machine" -d c.def -l c.lib
    lld-link /dll /noentry /brepro /export:report /implib:out.lib "/out:$name.dll" "$name.obj" c.lib
done <<END
x86-64 x86_64 i386:x86-64
x86-32 i686 i386
aarch64 aarch64 arm64
END
rm c.def c.lib out.lib

compile --target=arm64-apple-macos11 -c -o apple-arm64.o
compile --target=arm64-apple-macos11 -S -o apple-arm64.s
llvm-otool-14 -tVj apple-arm64.o >apple-arm64.o.txt
compile --target=x86_64-apple-macos11 -c -o apple.o
ld64.lld-14 -arch x86_64 -platform_version macos 11 11 -dylib -undefined dynamic_lookup apple.o -o apple.dylib
rm apple.o
llvm-otool-14 -tVj apple.dylib >apple.dylib.txt
llvm-objdump --macho -d apple.dylib >apple.dylib.macho.txt
lldb -b -o "disassemble -b -n report" x86-64.so | sed 1,2d >x86-64.so.lldb.txt

nasm -f elf64 loop.asm -l loop.lst -o loop.o
llvm-ml-14 -m64 /c /Fo loop-masm.obj loop-masm.asm
go tool compile -trimpath "$PWD" -S -o twice.o twice.go >twice.go.txt
go tool objdump twice.o >twice.o.txt
rm twice.o
