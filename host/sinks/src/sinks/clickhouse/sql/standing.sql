WITH voids AS (SELECT slot, max(revision) AS below FROM $db.rollbacks_log$voiding GROUP BY slot)
SELECT
    $columns,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM $db.$log AS e FINAL
LEFT JOIN voids ON voids.slot = e.slot
LEFT JOIN (SELECT slot, id, max(revision) + 1 AS below FROM $db.retractions_log GROUP BY slot, id) AS retracted
    ON retracted.slot = e.slot AND retracted.id = e.id
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM $db.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
WHERE e.revision >= ifNull(voids.below, 0) AND e.revision >= ifNull(retracted.below, 0)
    -- Near the tip, a transaction may stand on two forks of which neither is rolled back yet.
    AND (e.slot, e.id) NOT IN (
        SELECT arrayJoin(arrayPopBack(arraySort(groupArray((newest, landed))))).2, landing
        FROM (
            SELECT tip.id AS landing, tip.slot AS landed, max(tip.revision) AS newest
            FROM $db.$log AS tip
            LEFT JOIN voids ON voids.slot = tip.slot
            WHERE tip.commitment = 'processed' AND tip.revision >= ifNull(voids.below, 0)
                AND tip.slot > (SELECT ifNull(max(complete_through), 0) - 32 FROM $db.slots_log)
            GROUP BY landing, landed
        )
        GROUP BY landing HAVING count() > 1
    )
SETTINGS do_not_merge_across_partitions_select_final = 0
