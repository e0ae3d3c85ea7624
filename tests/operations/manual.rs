//! The configs and commands that the manual shows, tried on the real binary.

use std::{fs, path::PathBuf, process::Command};

use slotweir_fixtures::{files, repository};
use tempfile::TempDir;

use crate::{harness::*, support::*};

const NOWHERE: &str = "127.0.0.1:1";
const A_KEY: &str = "So11111111111111111111111111111111111111112";

fn texts(folders: &[&str], extension: &str) -> Vec<(PathBuf, String)> {
    let paths = folders.iter().map(|name| repository().join(name)).filter(|path| path.exists());
    let paths = paths.flat_map(|path| files(&path));
    let paths = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each page's prose, with no language, and its fenced blocks, with theirs.
fn passages() -> Vec<(PathBuf, Option<String>, String)> {
    let mut passages = Vec::new();
    for (page, text) in texts(&["README.md", "CHANGELOG.md", "docs"], "md") {
        for (at, part) in text.split("```").enumerate() {
            let (language, body) = part.split_once('\n').unwrap_or_default();
            passages.push((
                page.clone(),
                (at % 2 == 1).then(|| language.to_owned()),
                body.to_owned(),
            ));
        }
    }
    passages
}

/// In a folder with the component that the manual's reader has built.
fn reader(folder: &TempDir) -> Command {
    let component = repository().join("plugins/dist/pumpfun.wasm");
    fs::copy(component, folder.path().join("my-dex.wasm")).unwrap();
    let mut command = slotweir();
    command.current_dir(folder).env("SLOTWEIR_ARCHIVE_URL", format!("http://{NOWHERE}"));
    command
}

/// Loads it as what it is. A part of a config is given the rest.
fn load(text: &str) -> Result<(), String> {
    let (folder, mut text) = (TempDir::new().unwrap(), text.to_owned());
    let mut command = reader(&folder);
    for reference in text.split("${").skip(1) {
        let name = reference.split(['}', ':']).next().unwrap();
        let schemes = [("REDIS_URL", "redis"), ("SOURCE_URL", "ws"), ("URL", "http")];
        let scheme = schemes.iter().find(|(word, _)| name.contains(word));
        command.env(
            name,
            scheme.map_or("secret".into(), |(_, scheme)| format!("{scheme}://{NOWHERE}")),
        );
    }
    let table: toml::Table = text.parse().map_err(|error| format!("{error}"))?;
    let mut proof = None;
    if table.contains_key("dependencies") {
        return Ok(());
    } else if table.contains_key("venue") {
        command.args(["plugin", "inspect"]);
    } else if table.contains_key("network") {
        // Only a file that has loaded gets as far as its endpoint.
        assert!(!text.contains("://"), "a provider file's URLs must come from the environment");
        command.args(["extract", "--out", "tables", "--provider"]);
        proof = Some("RPC does not give its genesis hash");
    } else {
        if text.starts_with("[sink.") {
            text = format!("[[sink]]\nurl = 'kafka://{NOWHERE}'\n{text}");
        }
        if text.contains("sinks = [\"bot\"]") && !table.contains_key("sink") {
            text += "\n[[sink]]\nname = 'bot'\nurl = 'stdout'";
        }
        if !table.contains_key("source") {
            text += &format!("\n[[source]]\nurl = 'grpc+http://{NOWHERE}'");
        }
        command.args(["check", "--offline", "--config"]);
    }
    fs::write(folder.path().join("shown.toml"), text).unwrap();
    let (succeeded, output) = finish(command.arg("shown.toml"));
    if proof.map_or(succeeded, |proof| output.contains(proof)) { Ok(()) } else { Err(output) }
}

#[test]
fn every_config_that_is_shown_loads() {
    let mut configs = texts(&["config"], "toml");
    // The example's commented settings must be right too.
    let example = fs::read_to_string(repository().join("config/slotweir.toml")).unwrap();
    let lines = example
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    configs.push(("the whole example".into(), Vec::from_iter(lines).join("\n")));
    let shown =
        passages().into_iter().filter(|(_, language, _)| language.as_deref() == Some("toml"));
    configs.extend(shown.map(|(page, _, text)| (page, text)));
    assert!(configs.len() > 10);
    let faults = configs.iter().filter_map(|(page, text)| Some((page, load(text).err()?)));
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(load("[repair]\nenable = true").is_err());
}

/// The arguments of each `slotweir` in a shell line, with stand-ins for its placeholders.
fn invocations(line: &str) -> Vec<Vec<String>> {
    let words = Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
    let commands = words.split(|word| ["|", "\\|", "&&", "&", ">", "2>"].contains(word));
    let arguments = commands.filter_map(|words| match words {
        ["cargo", "run", "--", rest @ ..] | ["cargo", "run", "--release", "--", rest @ ..] => {
            Some(rest)
        }
        [program, ..] if program.contains('=') => None,
        [program, rest @ ..] if program.rsplit('/').next() == Some("slotweir") => Some(rest),
        _ => None,
    });
    let fill = |word: &&str| match word.trim_matches(['"', '\'', '[', ']', '…']) {
        "" => None,
        "N" => Some("1".to_owned()),
        "KEY" => Some(A_KEY.to_owned()),
        "SHELL" => Some("bash".to_owned()),
        word => Some(word.to_owned()),
    };
    arguments.map(|words| words.iter().filter_map(fill).collect()).collect()
}

fn try_out(arguments: &[String], is_whole: bool) -> Result<(), String> {
    let (folder, words) =
        (TempDir::new().unwrap(), Vec::from_iter(arguments.iter().map(String::as_str)));
    let mut command = reader(&folder);
    command.args(arguments);
    let is_local = !words.iter().any(|word| word.contains("://") || word.starts_with(['/', '$']));
    match words[..] {
        ["demo", ..] if is_local && !words.contains(&"--slots") => command.args(["--slots", "2"]),
        ["demo" | "schema", ..] | ["completions", _] if is_local => &mut command,
        ["plugin", "new" | "inspect", _, ..] if is_local => &mut command,
        // The parser reads from the left, so it has taken all the rest before it meets this.
        _ => command.arg("--help"),
    };
    let (succeeded, output) = finish(&mut command);
    // A sentence may name an option without its value.
    let is_mention = !is_whole && output.contains("a value is required");
    if succeeded || is_mention { Ok(()) } else { Err(output) }
}

#[test]
fn every_command_that_is_shown_parses_and_runs_if_it_needs_no_server() {
    let mut shown = std::collections::BTreeMap::new();
    for (page, language, text) in passages() {
        let text = text.replace("\\\n", " ");
        let lines = match language.as_deref() {
            None => Vec::from_iter(text.split('`').skip(1).step_by(2)),
            Some("sh") => text.lines().collect(),
            Some(_) => continue,
        };
        let found =
            lines.into_iter().flat_map(invocations).filter(|arguments| !arguments.is_empty());
        shown.extend(found.map(|arguments| ((arguments, language.is_some()), page.clone())));
    }
    assert!(shown.len() > 30);
    let faults = shown.iter().filter_map(|((arguments, is_whole), page)| {
        Some((page, arguments.join(" "), try_out(arguments, *is_whole).err()?))
    });
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "{faults:#?}");
    for wrong in ["slotweir run --sauce x", "slotweir run --to-slot x", "slotweir plugin lode"] {
        assert!(try_out(&invocations(wrong)[0], true).is_err(), "{wrong}");
    }
}
