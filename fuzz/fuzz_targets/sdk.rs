//! Any calls below a venue's, through the SDK's readers of transfers and events.

#![no_main]

use slotweir_sdk::{
    key,
    testing::{TestTransaction, address},
};

libfuzzer_sys::fuzz_target!(|calls: Vec<(u8, u8, Vec<u8>, &[u8])>| {
    let programs = [
        address(100),
        key("11111111111111111111111111111111"),
        key("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA"),
        key("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb"),
    ];
    let mut transaction = TestTransaction::signed_by(address(0));
    transaction.call(1, programs[0], &[address(1), address(2)], &[]);
    for (height, program, accounts, data) in calls.iter().take(63) {
        let accounts: Vec<_> = accounts.iter().map(|number| address((number % 8).into())).collect();
        let (height, program) = ([0, 2, 3, 9][usize::from(height % 4)], usize::from(program % 4));
        transaction.call(height, programs[program], &accounts, data).log_data(data);
    }
    transaction.view(|transaction| {
        for call in transaction.instructions() {
            assert!(call.transfers().count() <= call.movements().count());
            assert!(call.events().count() <= call.callees().count() + 1);
            call.accounts().for_each(|account| _ = (account.mint(), account.owner()));
        }
    });
});
