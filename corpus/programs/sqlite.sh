# shellcheck shell=bash
# Inserts 500 rows, each in a transaction of its own or all in one.

# Without -init, it looks in the home folder.
sql() { sqlite3 -init /dev/null results.db "$@"; }

prepare() { sql 'CREATE TABLE results (step INTEGER, loss REAL)'; }

inserts() { seq -f 'INSERT INTO results VALUES (%g, random());' 500; }

slow() { inserts | sql; }

mended() { (echo 'BEGIN;' && inserts && echo 'COMMIT;') | sql; }
