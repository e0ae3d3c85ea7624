use std::fs;

use tempfile::TempDir;

use crate::{Run, slotweir};

const SOURCE: &str = "[[source]]\nurl = \"ws://127.0.0.1:1\"\n";

fn run(config: impl AsRef<[u8]>) -> Run {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("s.toml"), config).unwrap();
    slotweir(folder.path(), ["run", "--config", "s.toml"], &[])
}

#[test]
fn an_unknown_key_names_its_line_and_the_nearest_key() {
    run(format!("# a comment\ncomitment = \"finalized\"\n{SOURCE}")).fails_saying(&[
        "s.toml",
        "line 2",
        "`comitment`",
        "nearest is `commitment`",
    ]);
    run(format!("{SOURCE}stall_timout = \"5s\"\n"))
        .fails_saying(&["line 3", "nearest is `stall_timeout`"]);
    run(format!("{SOURCE}\n[[sink]]\nurl = \"stdout\"\nspol = \"1GB\"\n"))
        .fails_saying(&["line 6", "nearest is `spool`"]);
}

#[test]
fn a_common_slip_is_told_its_remedy() {
    for (config, remedy) in [
        (format!("{SOURCE}commitment = 'finalized'"), "above the first table"),
        (SOURCE.replace("[[source]]", "[source]"), "double brackets"),
        ("[[source]]\nurl = '$SOURCE_URL'".to_owned(), "${NAME}"),
        (format!("without = 'phoenix'\n{SOURCE}"), "expected a list"),
        (format!("from_slot = '5'\n{SOURCE}"), "expected a whole number"),
        (format!("workers = 0\n{SOURCE}"), "a number above 0"),
        (format!("workers = 100000\n{SOURCE}"), "at most 1024"),
        (format!("{SOURCE}[limits]\ntime = 5"), "such as \"30s\""),
        (format!("{SOURCE}[limits]\nmemory = 128"), "counts bytes"),
    ] {
        run(config).fails_saying(&[remedy]);
    }
}

#[test]
fn what_is_no_plugin_file_is_told_apart() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("torn.toml"), "name = 'a'\n\x1b[2J").unwrap();
    for (name, cause) in [
        ("pumpfn", "they are anchor-idl"),
        (".", "plugin build"),
        ("absent.wasm", "No such file"),
        ("torn.toml", "line 2"),
    ] {
        let run = slotweir(folder.path(), ["plugin", "inspect", name], &[]).fails_saying(&[cause]);
        assert!(!run.stderr.trim_end().contains(char::is_control), "{:?}", run.stderr);
    }
}

#[test]
fn a_file_from_windows_reads_like_any_other() {
    let text = format!("\u{feff}from_slot = 9\nto_slot = 5\n{SOURCE}").replace('\n', "\r\n");
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        run(bytes).fails_saying(&["the first slot, 9, is after the last, 5"]);
    }
}

#[test]
fn references_to_the_environment_are_filled_in() {
    run(format!(
        "# ${{NOT_SET}}\nwithout = [\"a-${{PLANTED}}-${{NOT_SET:-b}}-$${{c}}\"]\n{SOURCE}"
    ))
    .fails_saying(&["a-s3cr3t-from-env-b-${c}"]);
    run("[[source]]\nurl = \"ws://127.0.0.1:1/${NOT_SET}\"").fails_saying(&[
        "line 2",
        "NOT_SET",
        "is not set",
    ]);
}

#[test]
fn no_error_quotes_a_key() {
    let configs = [
        "source = \"ws://127.0.0.1:1/s3cr3t\"",
        "[[source]]\nurl = \"ws://127.0.0.1:1/s3cr3t",
        "[[source]]\nurl = ws://127.0.0.1:1/s3cr3t",
        "[[source]]\nurl = \"wsx://127.0.0.1:1/?key=${PLANTED}\"",
        "[[source]]\nurl = \"127.0.0.1:1/s3cr3t\"",
        "rpc = \"http://127.0.0.1:1/${PLANTED}\"",
    ];
    let options = [
        ["--source", "127.0.0.1/s3cr3t"],
        ["--rpc", "ftp://127.0.0.1/s3cr3t"],
        ["--sink", "natz://user:s3cr3t@127.0.0.1"],
    ];
    let folder = TempDir::new().unwrap();
    let with = |option: [&str; 2]| {
        slotweir(
            folder.path(),
            ["run", "--source", "ws://127.0.0.1:1"].into_iter().chain(option),
            &[],
        )
    };
    for failed in configs.map(run).into_iter().chain(options.map(with)) {
        let message = failed.fails_saying(&["error: "]).stderr;
        assert!(!message.contains("s3cr3t"), "{message}");
    }
}

#[test]
fn a_checkpoint_that_cannot_be_read_stops_the_start() {
    for (content, cause) in
        [("{\"version\":1,\"cont", "EOF"), ("{\"version\":99}", "format version is 99")]
    {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("checkpoint.json"), content).unwrap();
        slotweir(folder.path(), ["run", "--source", "ws://127.0.0.1:1", "--data-dir", "."], &[])
            .fails_saying(&["checkpoint.json", cause]);
    }
}

#[test]
fn commands_for_a_daemon_say_where_they_looked() {
    slotweir(TempDir::new().unwrap().path(), ["status"], &[])
        .fails_saying(&["slotweir-data/control.sock", "--data-dir"]);
}
