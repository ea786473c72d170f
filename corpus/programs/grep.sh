# shellcheck shell=bash
# Picks the lines of 150 samples out of one table of 35 MB, which stays in the page cache.

prepare() {
  seq -f 'sample%06.0f' 1000 1000 150000 >wanted
  seq -f "sample%06.0f $(printf 'ACGT%.0s' {1..40})" 200000 >variants.tsv
}

slow() {
  while read -r sample; do
    grep -F "$sample" variants.tsv | cut -c -40
  done <wanted >found
}

mended() { grep -F -f wanted variants.tsv | cut -c -40 >found; }
