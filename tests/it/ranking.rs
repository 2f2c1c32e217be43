//! Ranking through the hook, and a missing or corrupt embedding model. `.ci/checks/model` tests the real model.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::sandbox::{PATHRULE_EXECUTABLE, Sandbox, run_command};

#[test]
fn recently_accessed_paths_disambiguate_prompt() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("holds", "title: Holds have a timeout\npath: booking", "Eight minutes.");
    sandbox.write_memory("sessions", "title: Sessions have a timeout\npath: auth", "Ten minutes.");
    assert!(sandbox.create_agent("a").submit_prompt("raise the timeout").get_context().contains("Eight"));
    let agent = sandbox.create_agent("b");
    assert!(agent.send_read_call("auth/login.ts").get_context().contains("Ten"));
    assert_eq!(agent.submit_prompt("raise the timeout").get_context(), "");
}

#[test]
fn incomplete_or_corrupt_model_is_reported_by_doctor_and_does_not_fail_hook() {
    let sandbox = Sandbox::new();
    sandbox.write_memory("webhooks", "title: Retry failed webhooks", "Five times.");
    assert!(sandbox.run_pathrule(&["doctor"]).stdout.contains("pathrule model install"));
    std::fs::create_dir_all(sandbox.state_directory.join("model")).unwrap();
    for (file, expected_cause) in
        [("model.onnx", "tokenizer.json"), ("tokenizer.json", "did not finish"), ("checksum", "changed")]
    {
        std::fs::write(sandbox.state_directory.join("model").join(file), "junk").unwrap();
        let output = sandbox.run_pathrule(&["doctor"]);
        assert!(output.stdout.contains("model is corrupt") && output.stdout.contains(expected_cause), "{output:?}");
        assert_eq!(output.status, Some(1));
        let reply = sandbox.create_agent(file).submit_prompt("retry the webhook").assert_success();
        assert!(reply.get_context().contains("Five times"));
    }
    sandbox.run_pathrule(&["model", "remove"]).assert_success();
    assert_eq!(sandbox.run_json(&["model", "status"])["installed"], false);
}

#[test]
fn model_install_rejects_missing_invalid_and_wrong_checksum_files() {
    let sandbox = Sandbox::new();
    let install_from_directory = || sandbox.run_pathrule(&["model", "install", "--from", "copy"]).stderr;
    assert!(install_from_directory().contains("cannot find model.onnx"));
    sandbox.write_file("copy/onnx/model.onnx", "junk");
    sandbox.write_file("copy/tokenizer.json", "{}");
    assert!(install_from_directory().contains("not a usable embedding model"));

    let mirror = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/", mirror.local_addr().unwrap());
    let mirror_thread = std::thread::spawn(move || {
        let mut stream = mirror.accept().unwrap().0;
        let request_head: Vec<_> =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\njunk").unwrap();
        request_head
    });
    let output = run_command(
        sandbox.create_command(PATHRULE_EXECUTABLE).args(["model", "install"]).env("HF_ENDPOINT", endpoint),
        "",
    );
    assert!(output.stderr.contains("checksum"), "{output:?}");
    assert!(mirror_thread.join().unwrap()[0].starts_with("GET /Xenova/all-MiniLM-L6-v2/resolve/"));
    assert_eq!(sandbox.run_json(&["model", "status"])["installed"], false);
}
