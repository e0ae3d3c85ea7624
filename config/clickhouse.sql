-- Made by `slotweir schema`.

CREATE DATABASE IF NOT EXISTS `solana`;

CREATE TABLE IF NOT EXISTS `solana`.swaps_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `pool` Nullable(String),
    `trader` String,
    `wallet` Nullable(String),
    `router` Nullable(String),
    `mint_in` String,
    `amount_in` UInt64,
    `decimals_in` Nullable(UInt8),
    `mint_out` String,
    `amount_out` UInt64,
    `decimals_out` Nullable(UInt8),
    `exact` Bool,
    `fee_in` UInt64,
    `fee_out` UInt64,
    `reserve_in` Nullable(UInt64),
    `reserve_out` Nullable(UInt64),
    `sqrt_price` Nullable(UInt128),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.routes_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `wallet` String,
    `mint_in` String,
    `amount_in` UInt64,
    `decimals_in` Nullable(UInt8),
    `mint_out` String,
    `amount_out` UInt64,
    `decimals_out` Nullable(UInt8),
    `exact` Bool,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.pools_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `pool` String,
    `mint_a` String,
    `mint_b` String,
    `creator` String,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.liquidity_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `pool` String,
    `provider` String,
    `action` LowCardinality(String),
    `mint_a` String,
    `mint_b` String,
    `amount_a` UInt64,
    `amount_b` UInt64,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.launches_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `mint` String,
    `name` String,
    `symbol` String,
    `uri` String,
    `creator` String,
    `curve` String,
    `quote_mint` String,
    `token_program` String,
    `reserve_token` Nullable(UInt64),
    `reserve_quote` Nullable(UInt64),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.completions_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `mint` String,
    `curve` String,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.migrations_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `mint` String,
    `quote_mint` String,
    `old_pool` String,
    `new_pool` String,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.custom_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `name` String,
    `data` String,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.retractions_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `ix` UInt16,
    `inner` Nullable(UInt16),
    `hop` UInt16,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `retracted` LowCardinality(String),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.transactions_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `tx_index` Nullable(UInt32),
    `signature` String,
    `signer` String,
    `fee` UInt64,
    `compute_units` Nullable(UInt64),
    `programs` Array(LowCardinality(String)),
    `plugin_programs` Array(LowCardinality(String)),
    `account_keys` Array(String),
    `instructions` Array(Tuple(`ix` UInt16, `inner` Nullable(UInt16), `depth` Nullable(UInt8), `program` LowCardinality(String), `accounts` Array(UInt8), `instruction_data` String)),
    `token_balances` Array(Tuple(`account` String, `mint` String, `owner` Nullable(String), `decimals` UInt8, `before` Nullable(UInt64), `after` Nullable(UInt64))),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `program_id` LowCardinality(String),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, program_id, signature)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.accounts_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `signature` Nullable(String),
    `account` String,
    `owner` String,
    `lamports` UInt64,
    `executable` Bool,
    `account_data` String,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.account_custom_log
(
    `id` String,
    `slot` UInt64,
    `block_time` Nullable(DateTime('UTC')),
    `signature` Nullable(String),
    `account` String,
    `protocol` LowCardinality(String),
    `plugin` LowCardinality(String),
    `plugin_version` LowCardinality(String),
    `name` String,
    `data` String,
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.slots_log
(
    `id` String,
    `slot` UInt64,
    `status` LowCardinality(String),
    `parent_slot` Nullable(UInt64),
    `block_time` Nullable(DateTime('UTC')),
    `complete_through` Nullable(UInt64),
    `partition` Nullable(UInt32),
    `partitions` Nullable(UInt32),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(block_time, toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(time)
ORDER BY (slot, id)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.gaps_log
(
    `id` String,
    `slot` UInt64,
    `status` LowCardinality(String),
    `from_slot` UInt64,
    `to_slot` UInt64,
    `reason` LowCardinality(String),
    `scope` String,
    `dropped` Nullable(UInt64),
    `partition` Nullable(UInt32),
    `partitions` Nullable(UInt32),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (slot, id, status, to_slot, time)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE TABLE IF NOT EXISTS `solana`.rollbacks_log
(
    `id` String,
    `slot` UInt64,
    `partition` Nullable(UInt32),
    `partitions` Nullable(UInt32),
    `revision` UInt64,
    `origin` LowCardinality(String),
    `commitment` LowCardinality(String),
    `received_at` Nullable(UInt64),
    `time` DateTime('UTC') DEFAULT coalesce(toDateTime(intDiv(received_at, 1000000), 'UTC'), now('UTC'))
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY (slot, revision)
SETTINGS non_replicated_deduplication_window = 1000, ttl_only_drop_parts = 1
COMMENT 'slotweir schema 1';

CREATE VIEW IF NOT EXISTS `solana`.slots AS
SELECT
    e.slot AS slot,
    argMax(e.status, e.revision) AS status,
    max(e.parent_slot) AS parent_slot,
    max(e.block_time) AS block_time,
    max(e.origin = 'backfill') AS is_backfilled
FROM `solana`.slots_log AS e
LEFT JOIN (SELECT slot, max(revision) AS below FROM `solana`.rollbacks_log GROUP BY slot) AS voids ON voids.slot = e.slot
WHERE e.revision >= ifNull(voids.below, 0)
GROUP BY e.slot
-- A consumer group has delivered a slot once it has for every partition.
HAVING countIf(e.partition IS NULL) > 0 OR uniqExact(e.partition) >= max(e.partitions);

CREATE VIEW IF NOT EXISTS `solana`.gaps AS
SELECT id, status, from_slot, to_slot, reason, scope, dropped, `partition`, time
FROM `solana`.gaps_log
ORDER BY received_at DESC, status = 'closed' DESC, to_slot DESC
LIMIT 1 BY id;

CREATE VIEW IF NOT EXISTS `solana`.swaps AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`pool` AS `pool`,
    e.`trader` AS `trader`,
    e.`wallet` AS `wallet`,
    e.`router` AS `router`,
    e.`mint_in` AS `mint_in`,
    e.`amount_in` AS `amount_in`,
    e.`decimals_in` AS `decimals_in`,
    e.`mint_out` AS `mint_out`,
    e.`amount_out` AS `amount_out`,
    e.`decimals_out` AS `decimals_out`,
    e.`exact` AS `exact`,
    e.`fee_in` AS `fee_in`,
    e.`fee_out` AS `fee_out`,
    e.`reserve_in` AS `reserve_in`,
    e.`reserve_out` AS `reserve_out`,
    e.`sqrt_price` AS `sqrt_price`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.swaps_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.swaps_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.swaps_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.routes AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`wallet` AS `wallet`,
    e.`mint_in` AS `mint_in`,
    e.`amount_in` AS `amount_in`,
    e.`decimals_in` AS `decimals_in`,
    e.`mint_out` AS `mint_out`,
    e.`amount_out` AS `amount_out`,
    e.`decimals_out` AS `decimals_out`,
    e.`exact` AS `exact`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.routes_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.routes_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.routes_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.pools AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`pool` AS `pool`,
    e.`mint_a` AS `mint_a`,
    e.`mint_b` AS `mint_b`,
    e.`creator` AS `creator`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.pools_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.pools_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.pools_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.liquidity AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`pool` AS `pool`,
    e.`provider` AS `provider`,
    e.`action` AS `action`,
    e.`mint_a` AS `mint_a`,
    e.`mint_b` AS `mint_b`,
    e.`amount_a` AS `amount_a`,
    e.`amount_b` AS `amount_b`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.liquidity_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.liquidity_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.liquidity_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.launches AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`mint` AS `mint`,
    e.`name` AS `name`,
    e.`symbol` AS `symbol`,
    e.`uri` AS `uri`,
    e.`creator` AS `creator`,
    e.`curve` AS `curve`,
    e.`quote_mint` AS `quote_mint`,
    e.`token_program` AS `token_program`,
    e.`reserve_token` AS `reserve_token`,
    e.`reserve_quote` AS `reserve_quote`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.launches_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.launches_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.launches_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.completions AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`mint` AS `mint`,
    e.`curve` AS `curve`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.completions_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.completions_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.completions_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.migrations AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`mint` AS `mint`,
    e.`quote_mint` AS `quote_mint`,
    e.`old_pool` AS `old_pool`,
    e.`new_pool` AS `new_pool`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.migrations_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.migrations_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.migrations_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.custom AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`ix` AS `ix`,
    e.`inner` AS `inner`,
    e.`hop` AS `hop`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`name` AS `name`,
    e.`data` AS `data`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.custom_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.custom_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.custom_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.program_transactions AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`tx_index` AS `tx_index`,
    e.`signature` AS `signature`,
    e.`signer` AS `signer`,
    e.`fee` AS `fee`,
    e.`compute_units` AS `compute_units`,
    e.`programs` AS `programs`,
    e.`plugin_programs` AS `plugin_programs`,
    e.`account_keys` AS `account_keys`,
    e.`instructions` AS `instructions`,
    e.`token_balances` AS `token_balances`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    e.`program_id` AS `program_id`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.transactions_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.transactions_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.transactions_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.accounts AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`signature` AS `signature`,
    e.`account` AS `account`,
    e.`owner` AS `owner`,
    e.`lamports` AS `lamports`,
    e.`executable` AS `executable`,
    e.`account_data` AS `account_data`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.accounts_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision AND voids.origin != 'replay'
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.accounts_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision AND voids.origin != 'replay'
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.accounts_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.account_custom AS
SELECT
    e.`id` AS `id`,
    e.`slot` AS `slot`,
    coalesce(e.block_time, timed.at) AS `block_time`,
    e.`signature` AS `signature`,
    e.`account` AS `account`,
    e.`protocol` AS `protocol`,
    e.`plugin` AS `plugin`,
    e.`plugin_version` AS `plugin_version`,
    e.`name` AS `name`,
    e.`data` AS `data`,
    e.`revision` AS `revision`,
    e.`origin` AS `origin`,
    e.`commitment` AS `commitment`,
    e.`received_at` AS `received_at`,
    coalesce(e.block_time, timed.at, e.time) AS `time`
FROM `solana`.account_custom_log AS e FINAL
LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = e.slot AND voids.revision > e.revision AND voids.origin != 'replay'
LEFT ANTI JOIN `solana`.retractions_log AS gone ON gone.slot = e.slot AND gone.id = e.id AND gone.revision >= e.revision
-- At `processed`, a row leaves before its block has a time.
LEFT JOIN (SELECT slot, max(block_time) AS at FROM `solana`.slots_log WHERE commitment = 'processed' GROUP BY slot) AS timed
    ON timed.slot = e.slot
-- A transaction may stand on two forks of which neither is rolled back yet: near the tip, or where
-- the stream broke off or went on.
WHERE (e.slot, e.id) NOT IN (
    SELECT arrayJoin(arrayFilter(landed -> landed != argMax(fork.slot, (fork.revision, fork.slot)), groupArray(fork.slot))), fork.id
    FROM `solana`.account_custom_log AS fork
    LEFT ANTI JOIN `solana`.rollbacks_log AS voids ON voids.slot = fork.slot AND voids.revision > fork.revision AND voids.origin != 'replay'
    WHERE fork.commitment = 'processed' AND (
        -- Raw transactions from another publisher come with no slots.
        fork.slot > coalesce(nullIf((SELECT max(slot) FROM `solana`.slots_log), 0), (SELECT max(slot) FROM `solana`.account_custom_log)) - 64
        OR fork.slot IN (
            SELECT arrayJoin([from_slot, to_slot]) + arrayJoin(range(-32, 33)) FROM `solana`.gaps
            WHERE status = 'open' AND reason = 'missing' AND scope != 'accounts'))
    GROUP BY fork.id HAVING min(fork.slot) < max(fork.slot)
)
SETTINGS do_not_merge_across_partitions_select_final = 0;

CREATE VIEW IF NOT EXISTS `solana`.transactions AS
SELECT * EXCEPT program_id
FROM `solana`.program_transactions
ORDER BY slot, revision DESC
LIMIT 1 BY slot, id;

CREATE VIEW IF NOT EXISTS `solana`.blocks AS
-- The delivered blocks of a time range, and of ten minutes on each side.
WITH (
    SELECT (min(slot), max(slot)) FROM `solana`.slots_log
    WHERE time BETWEEN {since:Int64} - 600 AND {until:Int64} + 600
) AS near
SELECT slot, parent_slot, toInt64(assumeNotNull(block_time)) AS at, is_backfilled
FROM `solana`.slots
WHERE slot BETWEEN near.1 AND near.2 AND block_time IS NOT NULL;

CREATE VIEW IF NOT EXISTS `solana`.windows AS
-- A window is complete if one unbroken parent chain runs from before it to after it, and no
-- block in it lies in an open gap.
WITH
    toInt64({seconds:UInt32}) AS width,
    intDiv(toInt64({since:DateTime('UTC')}), width) * width AS first,
    intDiv(toInt64({until:DateTime('UTC')}) + width - 1, width) * width AS last,
    (
        SELECT groupArray((from_slot, to_slot, reason = 'missing')) FROM `solana`.gaps
        WHERE status = 'open' AND (reason, scope) != ('missing', 'accounts')
    ) AS open,
    near AS (
        SELECT * FROM `solana`.blocks(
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
FROM (SELECT arrayJoin(range(first, last, width)) AS second);

CREATE VIEW IF NOT EXISTS `solana`.candles AS
WITH
    toInt64({seconds:UInt32}) AS width,
    -- USDC, USDT and SOL. The earlier one quotes a pool that has two.
    ['EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v', 'Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB',
     'So11111111111111111111111111111111111111112'] AS quotes,
    [6, 6, 9] AS quote_decimals,
    -- Less than a cent, or than 0.0001 SOL, is dust.
    [10000, 10000, 100000] AS least_quote,
    near AS (
        SELECT slot, at FROM `solana`.blocks(
            since = toInt64({since:DateTime('UTC')}) - {seconds:UInt32},
            until = toInt64({until:DateTime('UTC')}) + {seconds:UInt32})
    ),
    (
        SELECT (
            if(count() = 0, 1, greatest(maxIf(slot, at < toInt64({since:DateTime('UTC')}) - width) + 1, min(slot) - 2000)),
            if(count() = 0, 0, ifNull(minIfOrNull(slot, at >= toInt64({until:DateTime('UTC')}) + width) - 1, max(slot) + 2000)))
        FROM near
    ) AS bounds,
    spans AS (
        SELECT * FROM `solana`.windows(
            seconds = {seconds:UInt32}, since = {since:DateTime('UTC')}, until = {until:DateTime('UTC')})
    ),
    trades AS (
        SELECT
            slot, exact, assumeNotNull(pool) AS market,
            indexOf(quotes, mint_in) AS rank_in,
            indexOf(quotes, mint_out) AS rank_out,
            rank_in > 0 AND (rank_out = 0 OR rank_in < rank_out) AS is_buy,
            if(is_buy, rank_in, rank_out) AS rank,
            if(is_buy, mint_out, mint_in) AS base,
            if(is_buy, amount_out, amount_in) AS base_amount,
            if(is_buy, decimals_out, decimals_in) AS base_decimals,
            if(is_buy, amount_in, amount_out) AS quote_amount,
            -- With no index, the order of arrival stands in for the chain's.
            (slot, ifNull(tx_index, 4294967295), if(tx_index IS NULL, ifNull(received_at, 0), 0),
             ix, ifNull(toInt32(`inner`), -1), hop) AS place
        FROM `solana`.swaps
        WHERE slot BETWEEN bounds.1 AND bounds.2 AND pool IS NOT NULL AND rank > 0
    ),
    sums AS (
        WITH
            -- Fewer than 1,000 units round too coarsely, unless they are a whole token.
            exact AND quote_amount >= least_quote[rank]
                AND base_amount >= least(1000, exp10(ifNull(base_decimals, 3))) AS is_priced,
            quote_amount / base_amount AS ratio
        SELECT
            market, base, rank, toDateTime(intDiv(near.at, width) * width, 'UTC') AS begins,
            max(base_decimals) AS decimals, exp10(decimals - quote_decimals[rank]) AS scale,
            argMinIfOrNull(ratio, place, is_priced) AS first_ratio, maxIfOrNull(ratio, is_priced) AS high_ratio,
            minIfOrNull(ratio, is_priced) AS low_ratio, argMaxIfOrNull(ratio, place, is_priced) AS last_ratio,
            sum(toUInt128(base_amount)) AS base_units, sum(toUInt128(quote_amount)) AS quote_units, count() AS counted
        FROM trades INNER JOIN near ON near.slot = trades.slot
        GROUP BY market, base, rank, begins
    )
SELECT
    begins AS start, market AS pool, base AS base_mint, quotes[rank] AS quote_mint,
    first_ratio * scale AS open, high_ratio * scale AS high, low_ratio * scale AS low, last_ratio * scale AS close,
    toFloat64(base_units) / exp10(decimals) AS base_volume,
    toNullable(toFloat64(quote_units) / exp10(quote_decimals[rank])) AS quote_volume,
    toNullable(counted) AS swaps
FROM sums
WHERE begins IN (SELECT start FROM spans WHERE is_complete)
UNION ALL
SELECT spans.start, market, base, quotes[rank], NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM (SELECT DISTINCT market, base, rank FROM trades) AS markets CROSS JOIN spans
WHERE NOT spans.is_complete;

CREATE VIEW IF NOT EXISTS `solana`.volume AS
SELECT start, pool, base_mint, quote_mint, base_volume, quote_volume, swaps
FROM `solana`.candles(seconds = {seconds:UInt32}, since = {since:DateTime('UTC')}, until = {until:DateTime('UTC')});
