# shellcheck shell=bash
# Compiles four files with 30 modules' folders first on the search path for headers, or the one that they need last.

prepare() {
  mkdir -p modules/lib{1..30}/include
  echo '#define STEPS 10' >modules/lib30/include/solver.h
  for part in a b c d; do
    printf '#include <%s.h>\n' math pthread signal stdio stdlib string unistd solver >$part.c
    echo "int $part(void) { return STEPS; }" >>$part.c
  done
  echo 'all: a.o b.o c.o d.o' >Makefile
}

slow() { CPATH=$(printf '%s:' "$PWD"/modules/*/include)/usr/include make; }

mended() { make CPPFLAGS='-idirafter modules/lib30/include'; }
