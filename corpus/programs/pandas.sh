# shellcheck shell=bash
# Imports pandas from the node's own cache, and sums up a table of a million rows.

prepare() {
  "$PYTHON" -c 'import pandas'
  seq 1000000 | awk 'BEGIN { print "site,value" } { print $1 % 97 "," sin($1) }' >table.csv
}

healthy() {
  "$PYTHON" -c 'import pandas; pandas.read_csv("table.csv").groupby("site").describe().to_csv("summary.csv")'
}
