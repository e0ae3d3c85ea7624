use std::{
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use crate::harness::*;

/// Whether it succeeded, and its stdout followed by its stderr.
pub fn finish(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    (output.status.success(), String::from_utf8_lossy(&text).into_owned())
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let (succeeded, text) = finish(command);
    assert!(succeeded, "{command:?}\n{text}");
    text
}

/// Another command on the rig's config.
pub fn with_config(rig: &Rig, arguments: &[&str]) -> Command {
    let mut command = slotweir();
    command.args(arguments).args(rig.run_command().get_args().skip(1));
    command
}

/// The daemon's HTTP port.
pub struct Port(String);

impl Port {
    pub fn of(rig: &Rig) -> Self {
        Self(rig.status()["listen"].as_str().expect("an address").to_owned())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let (mut socket, mut reply) = (TcpStream::connect(&self.0).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        socket.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// The sum of the metric's series whose labels hold this text.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        let text = self.get("/metrics").1;
        let series =
            text.lines().filter_map(|line| line.strip_prefix("slotweir_")?.strip_prefix(name));
        let series = series.filter(|rest| rest.starts_with(['{', ' ']) && rest.contains(labels));
        let values = series.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        let sum = values.reduce(|sum, value| sum + value);
        sum.unwrap_or_else(|| panic!("no {name} with {labels} in\n{text}"))
    }
}
