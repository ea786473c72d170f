#!/bin/sh
# Loads rows into an SQLite database. `slow` commits each row, and `mended` all of them at once.
set -eu
form=$1 rows=$2

{
  echo 'CREATE TABLE samples (id INTEGER PRIMARY KEY, value);'
  [ "$form" = slow ] || echo 'BEGIN;'
  seq "$rows" | sed 's/.*/INSERT INTO samples VALUES (&, random());/'
  [ "$form" = slow ] || echo 'COMMIT;'
} | sqlite3 -bail "$form.db"
