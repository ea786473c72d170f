# shellcheck shell=bash
# An optimised build of eight files.

prepare() {
  for part in {1..8}; do
    printf '#include <%s.h>\n' math stdio stdlib string >"part$part.c"
    for n in {1..60}; do
      echo "double f${part}_$n(double *v, int n) { double s = 0; while (n--) s += sin(v[n] * $n); return s; }"
    done >>"part$part.c"
  done
  printf 'CFLAGS = -O2 -fPIC\nlibparts.so: %s\n\tcc -shared -o $@ $^\n' "$(echo part{1..8}.o)" >Makefile
}

healthy() { make; }
