-- The delivered blocks of a time range, and of ten minutes on each side.
WITH (
    SELECT (min(slot), max(slot)) FROM $db.slots_log
    WHERE time BETWEEN {since:Int64} - 600 AND {until:Int64} + 600
) AS near
SELECT slot, parent_slot, toInt64(assumeNotNull(block_time)) AS at, is_backfilled
FROM $db.slots
WHERE slot BETWEEN near.1 AND near.2 AND block_time IS NOT NULL
