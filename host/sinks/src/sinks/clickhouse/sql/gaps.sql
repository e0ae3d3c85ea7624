SELECT id, status, from_slot, to_slot, reason, scope, dropped, `partition`, time
FROM $db.gaps_log
ORDER BY received_at DESC, status = 'closed' DESC, to_slot DESC
LIMIT 1 BY id
