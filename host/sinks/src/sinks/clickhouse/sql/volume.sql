SELECT start, pool, base_mint, quote_mint, base_volume, quote_volume, swaps
FROM $db.candles(seconds = {seconds:UInt32}, since = {since:DateTime('UTC')}, until = {until:DateTime('UTC')})
