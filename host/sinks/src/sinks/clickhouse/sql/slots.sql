SELECT
    e.slot AS slot,
    argMax(e.status, e.revision) AS status,
    max(e.parent_slot) AS parent_slot,
    max(e.block_time) AS block_time,
    max(e.origin = 'backfill') AS is_backfilled
FROM $db.slots_log AS e
LEFT JOIN (SELECT slot, max(revision) AS below FROM $db.rollbacks_log GROUP BY slot) AS voids ON voids.slot = e.slot
WHERE e.revision >= ifNull(voids.below, 0)$kept
GROUP BY e.slot
-- A consumer group has delivered a slot once it has for every partition.
HAVING countIf(e.partition IS NULL) > 0 OR uniqExact(e.partition) >= max(e.partitions)
