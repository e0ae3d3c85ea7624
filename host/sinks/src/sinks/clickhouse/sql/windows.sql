-- A window is complete if one unbroken parent chain runs from before it to after it, and no
-- block in it lies in an open gap.
WITH
    toInt64({seconds:UInt32}) AS width,
    intDiv(toInt64({since:DateTime('UTC')}), width) * width AS first,
    intDiv(toInt64({until:DateTime('UTC')}) + width - 1, width) * width AS last,
    (
        SELECT groupArray((from_slot, to_slot, reason = 'missing')) FROM $db.gaps
        WHERE status = 'open' AND (reason, scope) != ('missing', 'accounts')
    ) AS open,
    near AS (
        SELECT * FROM $db.blocks(
            since = toInt64({since:DateTime('UTC')}) - {seconds:UInt32},
            until = toInt64({until:DateTime('UTC')}) + {seconds:UInt32})
    ),
    linked AS (
        SELECT slot, at, parent_slot != lagInFrame(slot) OVER (ORDER BY slot) AS is_break FROM near
    ),
    chains AS (
        SELECT min(at) AS begins, max(at) AS ends
        FROM (SELECT at, sum(is_break) OVER (ORDER BY slot) AS chain FROM linked)
        GROUP BY chain
    )
SELECT
    toDateTime(second, 'UTC') AS start,
    second IN (SELECT arrayJoin(range((intDiv(begins, width) + 1) * width, ends - width + 1, width)) FROM chains)
    AND second NOT IN (
        SELECT intDiv(at, width) * width FROM near
        -- A backfill has delivered what the stream missed.
        WHERE arrayExists(gap -> slot BETWEEN gap.1 AND gap.2 AND NOT (gap.3 AND is_backfilled), open)
    ) AS is_complete
FROM (SELECT arrayJoin(range(first, last, width)) AS second)
