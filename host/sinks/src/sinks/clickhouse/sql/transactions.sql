SELECT * EXCEPT program_id
FROM $db.program_transactions
ORDER BY slot, revision DESC
LIMIT 1 BY slot, id
