"""Holds extracted tables against the getBlock JSON that they were made from.

DuckDB takes counts and sums, and pyarrow reads every row. The JSON side shares no code with
Slotweir. Prints the figures that both sides agree on.
"""

import argparse
import base64
import functools
import gzip
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet  # type: ignore[import-untyped]

Row = dict[str, Any]
ALPHABET = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
KEYS = {
    "block_headers": "slot",
    "transactions": "slot, tx_index",
    "messages": "slot, tx_index",
    "instructions": "slot, tx_index, position",
}


@functools.cache
def to_base58(data: bytes) -> str:
    number, digits = int.from_bytes(data, "big"), []
    while number:
        number, digit = divmod(number, 58)
        digits.append(ALPHABET[digit])
    return "1" * (len(data) - len(data.lstrip(b"\0"))) + "".join(reversed(digits))


def from_base58(text: str) -> list[int]:
    number = functools.reduce(
        lambda high, digit: high * 58 + ALPHABET.index(digit), text, 0
    )
    zeros = len(text) - len(text.lstrip("1"))
    return [0] * zeros + list(number.to_bytes((number.bit_length() + 7) // 8, "big"))


class Wire(io.BytesIO):
    """A legacy or version 0 transaction."""

    def length(self) -> int:
        byte = self.read(1)[0]
        return byte if byte < 0x80 else byte - 0x80 + (self.length() << 7)

    def numbers(self) -> list[int]:
        return list(self.read(self.length()))

    def texts(self, size: int) -> list[str]:
        return [to_base58(self.read(size)) for _ in range(self.length())]


def token_balance(saved: Row) -> Row:
    amount = saved["uiTokenAmount"]
    return {
        "account_index": saved["accountIndex"],
        "mint": saved["mint"],
        "ui_token_amount": {
            "decimals": amount["decimals"],
            "amount": amount["amount"],
            "ui_amount_string": amount["uiAmountString"],
        },
        "owner": saved.get("owner"),
        "program_id": saved.get("programId"),
    }


def transaction_row(saved: Row, signatures: list[str]) -> Row:
    meta, returned = saved["meta"], saved["meta"].get("returnData")
    return {
        "tx_version": str(saved["version"]),
        "signatures": signatures,
        "err": meta["err"] and json.dumps(meta["err"], separators=(",", ":")),
        "status": "failed" if meta["err"] else "success",
        "fee": meta["fee"],
        "pre_balances": meta["preBalances"],
        "post_balances": meta["postBalances"],
        "log_messages": meta["logMessages"],
        "pre_token_balances": [token_balance(one) for one in meta["preTokenBalances"]],
        "post_token_balances": [
            token_balance(one) for one in meta["postTokenBalances"]
        ],
        "loaded_addresses_writable": meta["loadedAddresses"]["writable"],
        "loaded_addresses_readonly": meta["loadedAddresses"]["readonly"],
        "return_data_program_id": returned and returned["programId"],
        "return_data_data": returned and list(base64.b64decode(returned["data"][0])),
        "compute_units_consumed": meta.get("computeUnitsConsumed"),
        "cost_units": meta.get("costUnits"),
    }


def instruction_rows(wire: Wire, meta: Row) -> Iterator[Row]:
    lists = {
        group["index"]: group["instructions"] for group in meta["innerInstructions"]
    }
    for ix in range(wire.length()):
        yield {
            "program_id_index": wire.read(1)[0],
            "accounts": wire.numbers(),
            "data": wire.numbers(),
            "inner_index": None,
            "stack_height": 1,
            "ix": ix,
            "inner": None,
        }
        for inner, call in enumerate(lists.get(ix, [])):
            # Where the node kept no height, Slotweir takes it from the logs.
            height = (
                {"stack_height": call["stackHeight"]} if call.get("stackHeight") else {}
            )
            yield height | {
                "program_id_index": call["programIdIndex"],
                "accounts": call["accounts"],
                "data": from_base58(call["data"]),
                "inner_index": ix,
                "ix": ix,
                "inner": inner,
            }


def add_transaction(tables: dict[str, list[Row]], key: Row, saved: Row) -> None:
    wire = Wire(base64.b64decode(saved["transaction"][0]))
    tables["transactions"].append(key | transaction_row(saved, wire.texts(64)))
    is_versioned = saved["version"] == 0
    wire.read(is_versioned)
    counts = [
        "required_signatures",
        "readonly_signed_accounts",
        "readonly_unsigned_accounts",
    ]
    message: Row = {
        "header": {f"num_{name}": wire.read(1)[0] for name in counts},
        "account_keys": wire.texts(32),
        "recent_block_hash": to_base58(wire.read(32)),
        "address_table_lookups": None,
    }
    for position, row in enumerate(instruction_rows(wire, saved["meta"])):
        tables["instructions"].append(key | row | {"position": position})
    if is_versioned:
        message["address_table_lookups"] = [
            {
                "account_key": to_base58(wire.read(32)),
                "writable_indexes": wire.numbers(),
                "readonly_indexes": wire.numbers(),
            }
            for _ in range(wire.length())
        ]
    tables["messages"].append(key | message)


def saved_blocks(file: Path) -> Iterator[tuple[int, Row]]:
    if file.suffix == ".gz":
        with gzip.open(file) as lines:
            yield from (
                (line["slot"], line["block"]) for line in map(json.loads, lines)
            )
    else:
        document = json.loads(file.read_bytes())
        yield int(file.stem), document.get("result", document)


def expected_rows(files: list[Path]) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = {name: [] for name in KEYS}
    for slot, block in (found for file in files for found in saved_blocks(file)):
        tables["block_headers"].append(
            {
                "_block_num": slot,
                "slot": slot,
                "parent_slot": block["parentSlot"],
                "block_hash": block["blockhash"],
                "previous_block_hash": block["previousBlockhash"],
                "block_height": block["blockHeight"],
                "block_time": block["blockTime"],
            }
        )
        for index, saved in enumerate(block["transactions"]):
            add_transaction(tables, {"slot": slot, "tx_index": index}, saved)
    # The archive stores no previous hash, and the first block's parent is in neither source.
    del tables["block_headers"][0]["previous_block_hash"]
    return tables


def figures(tables: dict[str, list[Row]]) -> dict[str, tuple[str, int]]:
    """Each figure as a query, and as the JSON gives it."""
    headers, txs, messages, calls = (tables[name] for name in KEYS)
    return {
        "blocks": ("count(*) from block_headers", len(headers)),
        "skipped": (
            "sum(slot - parent_slot - 1) from block_headers",
            sum(row["slot"] - row["parent_slot"] - 1 for row in headers),
        ),
        "links": (
            """count(*) from block_headers a join block_headers b
            on a.parent_slot = b.slot and a.previous_block_hash = b.block_hash""",
            len(headers) - 1,
        ),
        "transactions": (
            "count(*) from transactions join messages using (slot, tx_index, message_hash)",
            len(txs),
        ),
        "fees": ("sum(fee) from transactions", sum(row["fee"] for row in txs)),
        "lamports": (
            "sum(list_sum(post_balances)) from transactions",
            sum(sum(row["post_balances"]) for row in txs),
        ),
        "token_balances": (
            "sum(len(post_token_balances)) from transactions",
            sum(len(row["post_token_balances"]) for row in txs),
        ),
        "lookups": (
            "coalesce(sum(len(address_table_lookups)), 0) from messages",
            sum(len(row["address_table_lookups"] or []) for row in messages),
        ),
        "inner": (
            "count(inner_index) from instructions",
            sum(row["inner"] is not None for row in calls),
        ),
        "data": (
            "sum(list_sum(data)) from instructions",
            sum(sum(row["data"]) for row in calls),
        ),
    }


def check_figures(folder: Path, tables: dict[str, list[Row]]) -> None:
    database = duckdb.connect()
    checks = list(figures(tables).values())
    for name, key in KEYS.items():
        database.execute(f"create view {name} as from '{folder / name}/*.parquet'")
        checks.append((f"count(distinct ({key})) from {name}", len(tables[name])))
    for query, expected in checks:
        found = database.execute(f"select {query}").fetchall()
        assert found == [(expected,)], (
            f"{folder.name}: {query}: {found}, not {expected}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, nargs="+", required=True)
    parser.add_argument("--blocks", type=Path, nargs="+", required=True)
    arguments = parser.parse_args()
    tables = expected_rows(arguments.blocks)
    for folder in arguments.tables:
        check_figures(folder, tables)
    for name, rows in tables.items():
        first, *others = (
            pyarrow.parquet.read_table(each / name) for each in arguments.tables
        )
        for found, expected in zip(first.to_pylist(), rows, strict=True):
            wrong = {
                key: (found[key], value)
                for key, value in expected.items()
                if found[key] != value
            }
            assert not wrong, f"{name}, slot {found['slot']}: {wrong}"
        skip = int(name == "block_headers")
        assert all(first[skip:].equals(other[skip:]) for other in others), (
            f"{name} differs"
        )
    print(json.dumps({name: figure for name, (_, figure) in figures(tables).items()}))


if __name__ == "__main__":
    main()
