//! Seeded properties: random trades are played on a model ledger, written out in every way that
//! the token programs allow, and must be read back.

use fastrand::Rng;

use crate::{
    Fields, Instruction, Key, SOL, Swap, SwapAccounts,
    anchor::EVENT_CALL,
    key::{SYSTEM, TOKEN, TOKEN_2022},
    key_bytes,
    testing::{TestTransaction, TokenBalance, address},
};

const WALLET: Key = address(0);
const VENUE: Key = address(1);
const ROUTER: Key = address(2);
const POOL: Key = address(3);
const MINTS: [Key; 2] = [address(4), address(5)];
const VAULTS: [Key; 2] = [address(6), address(7)];
const USERS: [Key; 2] = [address(8), address(9)];
const COLLECTORS: [Key; 2] = [address(10), address(11)];

const LISTED: [[Key; 2]; 5] = [[POOL, WALLET], VAULTS, USERS, COLLECTORS, MINTS];
const LAYOUT: SwapAccounts = SwapAccounts { pool: 0, trader: 1, vaults: [2, 3], users: [4, 5] };

fn swaps(tx: &TestTransaction) -> Vec<Swap> {
    tx.view(|tx| {
        let calls = tx.instructions().filter(|ix| ix.program() == VENUE);
        calls.filter_map(|ix| LAYOUT.read(ix)).collect()
    })
}

fn data(parts: &[&[u8]]) -> Vec<u8> {
    parts.concat()
}

struct Ledger {
    rng: Rng,
    /// Each mint's transfer fee in basis points, if it is of Token-2022.
    rates: [Option<u64>; 2],
    balances: Vec<TokenBalance>,
    tx: TestTransaction,
}

impl Ledger {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rates = [(); 2].map(|()| rng.bool().then(|| rng.u64(..2000)));
        let holders = [(VAULTS, POOL), (USERS, WALLET), (COLLECTORS, ROUTER)];
        let balances = holders.into_iter().flat_map(|(accounts, owner)| {
            let (before, after) = (1 << 60, 1 << 60);
            [0, 1].map(|n| TokenBalance {
                account: accounts[n],
                mint: MINTS[n],
                owner,
                before,
                after,
            })
        });
        Self { rng, rates, balances: balances.collect(), tx: TestTransaction::signed_by(WALLET) }
    }

    /// Returns what arrived.
    fn pay(&mut self, height: u32, side: usize, [from, to]: [Key; 2], amount: u64) -> u64 {
        let fee = (amount * self.rates[side].unwrap_or(0)).div_ceil(10_000);
        for balance in &mut self.balances {
            balance.after -= if balance.account == from { amount } else { 0 };
            balance.after += if balance.account == to { amount - fee } else { 0 };
        }
        let (checked, sent) = (vec![from, MINTS[side], to, WALLET], amount.to_le_bytes());
        let (program, accounts, bytes) = match (self.rates[side], self.rng.bool()) {
            (None, true) => (TOKEN, vec![from, to, WALLET], data(&[&[3], &sent])),
            (None, false) => (TOKEN, checked, data(&[&[12], &sent, &[6]])),
            (_, true) => (TOKEN_2022, checked, data(&[&[12], &sent, &[6]])),
            _ => (TOKEN_2022, checked, data(&[&[26, 1], &sent, &[6], &fee.to_le_bytes()])),
        };
        if self.rng.u8(..4) == 0 {
            // A batch whose first item, a `Revoke`, moves nothing.
            let batch = data(&[&[255, 2, 1, 5, accounts.len() as u8, bytes.len() as u8], &bytes]);
            self.tx.call(height, program, &[&[from, WALLET], &accounts[..]].concat(), &batch);
        } else {
            self.tx.call(height, program, &accounts, &bytes);
        }
        amount - fee
    }

    /// Returns the mint paid, then the amount and the fee on each side.
    fn trade(&mut self, [outer, inner]: [u32; 2]) -> (Key, [u64; 4]) {
        self.tx.call(outer, VENUE, LISTED.as_flattened(), &[]);
        let (paid, got) = if self.rng.bool() { (0, 1) } else { (1, 0) };
        let [sent, payout] = [(); 2].map(|()| self.rng.u64(1000..1 << 40));
        // A fee on the way out may be larger than what the trader is left with.
        let [on_top, forwarded, withheld] = [500, 500, 1 << 41].map(|most| self.rng.u64(..most));
        self.pay(inner, paid, [USERS[paid], COLLECTORS[paid]], on_top);
        self.pay(inner, got, [VAULTS[got], COLLECTORS[got]], withheld);
        let gained = self.pay(inner, paid, [USERS[paid], VAULTS[paid]], sent) - forwarded;
        self.pay(inner, paid, [VAULTS[paid], COLLECTORS[paid]], forwarded);
        let received = self.pay(inner, got, [VAULTS[got], USERS[got]], payout);
        let lost = payout + withheld;
        (MINTS[paid], [gained, sent + on_top - gained, lost, lost - received])
    }
}

#[test]
fn random_trades_are_read_back_exactly_with_and_without_stack_heights() {
    for seed in 0..2000 {
        let mut ledger = Ledger::new(seed);
        let heights = if seed % 2 == 0 { [2, 3] } else { [0, 0] };
        ledger.tx.call(1, ROUTER, &[], &[]);
        let mut played = Vec::new();
        for _ in 0..ledger.rng.u8(1..5) {
            played.push(ledger.trade(heights));
            // The router's own fee is no part of the swap before it.
            ledger.tx.transfer(heights[0], [address(20), address(21), WALLET], 5);
        }
        for balance in &ledger.balances {
            ledger.tx.balance(*balance);
        }
        let read = swaps(&ledger.tx);
        assert!(read.iter().all(|swap| swap.exact && swap.wallet == Some(WALLET)), "seed {seed}");
        let amounts = |s: &Swap| (s.mint_in, [s.amount_in, s.fee_in, s.amount_out, s.fee_out]);
        assert_eq!(Vec::from_iter(read.iter().map(amounts)), played, "seed {seed}");
    }
}

#[test]
fn random_calls_never_panic() {
    let tags: [&[u8]; 12] = [
        &[3],
        &[12],
        &[26, 1],
        &[7],
        &[8],
        &[45, 0],
        &[45, 1],
        &[17],
        &[18],
        &[255, 3, 9, 3],
        &[2, 0, 0, 0],
        &EVENT_CALL.to_le_bytes(),
    ];
    let mut found = 0;
    for seed in 0..3000 {
        let Ledger { mut rng, mut tx, balances, .. } = Ledger::new(seed);
        tx.call(1, VENUE, LISTED.as_flattened(), &[]);
        for _ in 0..rng.u8(..30) {
            let accounts: Vec<_> = (0..rng.u8(..7)).map(|_| address(rng.u64(4..10))).collect();
            let fill = [0, 255, rng.u8(..)][rng.usize(..3)];
            let bytes = data(&[tags[rng.usize(..tags.len())], &vec![fill; rng.usize(..40)]]);
            let program = [TOKEN, TOKEN, TOKEN_2022, SYSTEM, VENUE][rng.usize(..5)];
            tx.call([0, 2, 2, 3, 9][rng.usize(..5)], program, &accounts, &bytes).log_data(&bytes);
        }
        for balance in balances {
            tx.balance(TokenBalance { before: rng.u64(..), after: rng.u64(..), ..balance });
        }
        found += swaps(&tx).len();
        tx.view(|tx| {
            for ix in tx.instructions() {
                assert!(ix.callees().all(|callee| ix.scope().contains(&callee.index())));
                assert!(ix.events().count() <= ix.callees().count() + 1);
            }
        });
    }
    assert!(found > 0, "the calls are too random to reach the swap reader");
}

fn venue_with_vaults(mints: [Key; 2], after: [u64; 2]) -> TestTransaction {
    let mut tx = TestTransaction::signed_by(WALLET);
    for ((account, mint), after) in VAULTS.into_iter().zip(mints).zip(after) {
        tx.balance(TokenBalance { account, mint, owner: POOL, before: 1000, after });
    }
    tx
}

#[test]
fn a_capped_transfer_fee_shared_by_two_swaps_is_not_called_exact() {
    // 7 is withheld from each, which no rate gives for these two amounts.
    let mut tx = venue_with_vaults(MINTS, [1000 + 3_000_000 - 14, 980]);
    for amount in [1_000_000, 2_000_000] {
        tx.call(1, VENUE, LISTED.as_flattened(), &[])
            .transfer_2022(2, [USERS[0], MINTS[0], VAULTS[0], WALLET], amount)
            .transfer(2, [VAULTS[1], USERS[1], POOL], 10);
    }
    assert_eq!(Vec::from_iter(swaps(&tx).iter().map(|swap| swap.exact)), [false, false]);
}

#[test]
fn a_transfer_fee_is_shared_out_among_at_most_64_transfers() {
    for (count, wanted) in [(64, (64 * 990, true)), (65, (65 * 1000, false))] {
        let mut tx = venue_with_vaults(MINTS, [1000 + count * 990, 990]);
        tx.call(1, VENUE, LISTED.as_flattened(), &[]).transfer(2, [VAULTS[1], USERS[1], POOL], 10);
        for _ in 0..count {
            tx.transfer_2022(2, [USERS[0], MINTS[0], VAULTS[0], WALLET], 1000);
        }
        let swap = swaps(&tx)[0];
        assert_eq!((swap.amount_in, swap.exact), wanted);
    }
}

#[test]
fn a_deposit_is_no_swap_and_dust_is_one() {
    let trade = |second: [Key; 3], amount| {
        let mut tx = venue_with_vaults(MINTS, [0; 2]);
        tx.call(1, VENUE, LISTED.as_flattened(), &[]).transfer(2, [USERS[1], VAULTS[1], WALLET], 1);
        Vec::from_iter(
            swaps(tx.transfer(2, second, amount)).iter().map(|s| (s.mint_in, s.amount_out)),
        )
    };
    assert_eq!(trade([USERS[0], VAULTS[0], WALLET], 9), []);
    assert_eq!(trade([VAULTS[0], USERS[0], POOL], 0), [(MINTS[1], 0)]);
}

#[test]
fn unwrapped_lamports_leave_the_vault() {
    for (unwrap, amount) in [(data(&[&[45, 1], &70_u64.to_le_bytes()]), 70), (vec![45, 0], 1000)] {
        let mut tx = venue_with_vaults([MINTS[0], SOL], [1005, 1000 - amount]);
        tx.call(1, VENUE, LISTED.as_flattened(), &[])
            .transfer(2, [USERS[0], VAULTS[0], WALLET], 5)
            .call(2, TOKEN, &[VAULTS[1], WALLET, POOL], &unwrap);
        let swap = swaps(&tx)[0];
        assert_eq!((swap.mint_out, swap.amount_out, swap.fee_out), (SOL, amount, 0));
    }
}

#[test]
fn the_wallet_is_the_signer_whose_funds_moved_not_the_fee_payer() {
    let wallet = |funder: Key| {
        let (temporary, authority) = (address(20), address(21));
        let mut tx = venue_with_vaults(MINTS, [0; 2]);
        for (account, owner) in [(temporary, funder), (USERS[0], authority)] {
            tx.call(1, TOKEN, &[account, MINTS[0]], &data(&[&[18], &key_bytes(owner)]));
        }
        tx.call(1, ROUTER, &[], &[])
            .transfer(2, [temporary, USERS[0], funder], 5)
            .call(2, VENUE, &[[POOL, authority], VAULTS, USERS].concat(), &[])
            .transfer(3, [USERS[0], VAULTS[0], authority], 5)
            .transfer(3, [VAULTS[1], USERS[1], POOL], 6);
        swaps(&tx)[0].wallet
    };
    assert_eq!(wallet(WALLET), Some(WALLET));
    assert_eq!(wallet(address(30)), None);
}

#[test]
fn events_are_the_calls_own_and_come_once() {
    let event = |kind: u64, value: u8| data(&[&kind.to_le_bytes(), &[value]]);
    let sent = |kind, value| data(&[&EVENT_CALL.to_le_bytes(), &event(kind, value)]);
    let mut tx = TestTransaction::signed_by(WALLET);
    tx.call(1, VENUE, &[], &[]).log_data(&event(1, 10)).log_data(&event(2, 20)).log("own");
    tx.call(2, VENUE, &[], &sent(1, 10));
    tx.call(2, ROUTER, &[], &sent(1, 66)).log_data(&event(2, 66)).log("forged");
    tx.call(3, VENUE, &[], &sent(1, 66));
    tx.view(|tx| {
        let ix: Instruction = tx.instructions().next().unwrap();
        assert_eq!(Vec::from_iter(ix.events().map(|event| event.u8_at(8))), [Some(10), Some(20)]);
        assert_eq!(Vec::from_iter(ix.logs()), [b"own"]);
    });
}
