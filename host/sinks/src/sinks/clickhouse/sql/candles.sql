WITH
    toInt64({seconds:UInt32}) AS width,
    -- USDC, USDT and SOL. The earlier one quotes a pool that has two.
    ['EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v', 'Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB',
     'So11111111111111111111111111111111111111112'] AS quotes,
    [6, 6, 9] AS quote_decimals,
    -- Less than a cent, or than 0.0001 SOL, is dust.
    [10000, 10000, 100000] AS least_quote,
    near AS (
        SELECT slot, at FROM $db.blocks(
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
        SELECT * FROM $db.windows(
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
        FROM $db.swaps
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
WHERE NOT spans.is_complete
