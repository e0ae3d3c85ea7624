SELECT
    $columns,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM $db.$log AS e FINAL
LEFT ANTI JOIN $db.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision$voiding
LEFT ANTI JOIN $db.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM $db.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM $db.$log AS fork
    LEFT ANTI JOIN $db.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision$voiding
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM $db.slots_log), 0), (SELECT max(slot) FROM $db.$log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM $db.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0
