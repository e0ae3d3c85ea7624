"""Reads the host's batch, which is laid out as the WIT's `batch` record describes."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from wit.imports.slotweir.plugin_v0_1.types import Batch

Key = tuple[int, int, int, int]

BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
NO_CALLER = 0xFFFFFFFF


def key(address: str) -> Key:
    number = 0
    for digit in address:
        number = number * 58 + BASE58.index(digit)
    return struct.unpack("<4Q", number.to_bytes(32))


@dataclass
class Call:
    program: Key
    caller: int | None
    callees: range
    """Every call made on its behalf, at any depth."""
    accounts: list[Key]
    data: bytes


@dataclass
class TokenAccount:
    mint: Key
    owner: Key | None
    decimals: int


@dataclass
class Transaction:
    signers: list[Key]
    calls: list[Call]
    offered: list[int]
    """The calls to the manifest's programs. Each needs a verdict."""
    tokens: dict[Key, TokenAccount]


def transactions(batch: Batch) -> Iterator[Transaction]:
    words_taken = bytes_taken = 0

    def words(count: int) -> list[int]:
        nonlocal words_taken
        words_taken += count
        return batch.words[words_taken - count : words_taken]

    def take(count: int) -> bytes:
        nonlocal bytes_taken
        bytes_taken += count
        return batch.bytes[bytes_taken - count : bytes_taken]

    def take_keys(count: int) -> list[Key]:
        return list(struct.iter_unpack("<4Q", take(32 * count)))

    while words_taken < len(batch.words):
        signers, key_count, call_count, offers, balances, _, lines, size = words(8)
        call_words = [words(8) for _ in range(call_count)]
        offered, balance_words = words(offers), words(balances)
        take(64)  # The signature.
        keys = take_keys(key_count)
        tokens = {}
        for word in balance_words:
            mint, owner = take_keys(2)
            known_owner = owner if word >> 18 & 1 else None
            tokens[keys[word & 255]] = TokenAccount(mint, known_owner, word >> 8 & 255)
        payload = take(size)
        take(sum(words(3 * lines)[2::3]))  # The log lines.

        calls: list[Call] = []
        for program, _, caller, end, start, count, length, _ in call_words:
            calls.append(
                Call(
                    program=keys[program],
                    caller=None if caller == NO_CALLER else caller,
                    callees=range(len(calls) + 1, end),
                    accounts=[keys[index] for index in payload[start : start + count]],
                    data=payload[start + count : start + count + length],
                )
            )
        yield Transaction(keys[:signers], calls, offered, tokens)
