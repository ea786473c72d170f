-- Format version 3: totals keep their errors by number.

-- Such as {"2": 40, "13": 1}. Null if no error has a number.
ALTER TABLE totals ADD COLUMN errors_by_number JSON TEXT;

CREATE VIEW errors AS
SELECT
    totals.record,
    totals.workload,
    totals.phase,
    totals.mount,
    totals.op,
    CAST(error.key AS INTEGER) AS errno,
    error.value AS calls
FROM totals, json_each(totals.errors_by_number) AS error;
