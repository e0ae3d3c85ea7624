use serde_json::Value;
use tempfile::TempDir;

use crate::slotweir;

#[test]
fn the_demo_is_labelled_seeded_and_complete() {
    let folder = TempDir::new().unwrap();
    let ids = |seed| {
        let run = slotweir(folder.path(), ["demo", "--slots", "30", "--seed", seed], &[]).ok();
        assert!(run.stderr.contains("simulated"));
        let events = run.events();
        let of = |kind: &'static str| events.iter().filter(move |event| event["kind"] == kind);
        assert_eq!((of("slot").count(), of("gap").count()), (30, 0));
        assert_eq!(
            of("slot").next_back().map(|last| &last["complete_through"]),
            events.last().map(|last| &last["slot"])
        );
        assert!(["swap", "route", "token_launched"].into_iter().all(|kind| of(kind).count() > 0));
        of("swap").map(|swap| swap["id"].clone()).collect::<Vec<Value>>()
    };
    assert_eq!(ids("1"), ids("1"));
    assert_ne!(ids("1"), ids("2"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "it must leave nothing behind");
}
