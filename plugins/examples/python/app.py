"""Decodes Orca Whirlpool's `swap`, as a start. Put in your own program."""

from collections.abc import Iterator
from dataclasses import dataclass

import wit
from batch import Call, Key, Transaction, key, transactions
from wit.imports.slotweir.plugin_v0_1 import types

PROGRAM = key("whirLbMiicVdio4qvUfM5KAg6Ct8VwpYzGff3uctyCc")
SWAP = bytes.fromhex("f8c69e91e17587c8")
# Positions in the instruction's accounts.
TRADER, POOL, VAULTS = 1, 2, (4, 6)

TOKEN = key("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA")
TRANSFER, TRANSFER_CHECKED = b"\x03", b"\x0c"


@dataclass
class Transfer:
    source: Key
    destination: Key
    authority: Key
    amount: int


def transfers(tx: Transaction, call: Call) -> Iterator[Transfer]:
    for callee in (tx.calls[index] for index in call.callees):
        tag, accounts = callee.data[:1], callee.accounts
        if callee.program == TOKEN and tag in (TRANSFER, TRANSFER_CHECKED):
            destination, authority = accounts[1:3] if tag == TRANSFER else accounts[2:4]
            amount = int.from_bytes(callee.data[1:9], "little")
            yield Transfer(accounts[0], destination, authority, amount)


def wallet(tx: Transaction, call: Call) -> Key | None:
    """The signer who paid this call, or else the nearest router."""
    for transfer in transfers(tx, call):
        source = tx.tokens.get(transfer.source)
        payer = (source and source.owner) or transfer.authority
        if payer in tx.signers:
            return payer
    return None if call.caller is None else wallet(tx, tx.calls[call.caller])


def read_swap(tx: Transaction, call: Call) -> types.Swap | None:
    if not call.data.startswith(SWAP):
        return None
    vaults = [call.accounts[position] for position in VAULTS]
    paid = [moved for moved in transfers(tx, call) if moved.destination in vaults]
    sent = [moved for moved in transfers(tx, call) if moved.source in vaults]
    if len(paid) != 1 or len(sent) != 1 or not tx.tokens.keys() >= set(vaults):
        return None
    vault_in, vault_out = tx.tokens[paid[0].destination], tx.tokens[sent[0].source]
    return types.Swap(
        pool=call.accounts[POOL],
        trader=call.accounts[TRADER],
        wallet=wallet(tx, call),
        mint_in=vault_in.mint,
        amount_in=paid[0].amount,
        mint_out=vault_out.mint,
        amount_out=sent[0].amount,
        fee_in=0,
        fee_out=0,
        decimals_in=vault_in.decimals,
        decimals_out=vault_out.decimals,
        exact=True,
        reserves=None,
        sqrt_price=None,
    )


@wit.guest
class Decoder(wit.WorldExports):
    def configure(self, config: str) -> types.Manifest:
        return types.Manifest(
            name="my-plugin",
            version="0.1.0",
            programs=[types.Program(PROGRAM, types.Role.OWNER, None, len(SWAP))],
            needs=types.Needs.TOKEN_BALANCES,
            account_owners=[],
        )

    def decode(self, batch: types.Batch) -> types.Decoded:
        decoded = types.Decoded(events=[], verdicts=[])
        for position, tx in enumerate(transactions(batch)):
            for index in tx.offered:
                if swap := read_swap(tx, tx.calls[index]):
                    body = types.Body_Swap(swap)
                    decoded.events.append(types.Event(position, index, body))
                    decoded.verdicts.append(types.Verdict.DECODED)
                else:
                    decoded.verdicts.append(types.Verdict.UNKNOWN)
        return decoded

    def decode_accounts(
        self, updates: list[types.AccountUpdate]
    ) -> list[types.AccountEvent]:
        return []
