//! A source that has not been through `hetero-dc` is clean in clangd.

use crate::project::{C_APP, PAIR, Project};
use hpvm_tests::needs;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Read, Write},
    process::Stdio,
};

const PRIVATE_TYPES: &str = "#include \"hpvm_dclib.hpp\"\nnamespace {\nstruct Hidden { int count; int* numbers HPVM_COUNT(count); };\n}\n\
    int main() {\n  struct Local { Hidden* hidden; } local{hpvm_new<Hidden>()};\n  \
    const auto snapshot = hpvm_do_snapshot(&local);\n  HpvmBuf* buf = hpvm_do_snapshot(local.hidden).buf;\n  \
    return snapshot.view()->hidden->count + use_on_device<Hidden>(buf)->count;\n}\n";

/// What an editor would underline.
fn diagnostics(name: &str, text: &str) -> Value {
    let project = Project::new(&[(name, text), ("pair.h", PAIR)]);
    project.write(
        "compile_flags.txt",
        format!(
            "-I{}/include\n-Wall\n-Wextra\n-Wpedantic\n-Wundefined-func-template\n",
            project.prefix.display()
        ),
    );
    project.write(".clangd", "Diagnostics:\n  UnusedIncludes: Strict\n  MissingIncludes: Strict\n");
    let mut clangd = project.command("exec clangd --log=error --background-index=false");
    let mut clangd = clangd.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let document = json!({"uri": format!("file://{}", project.path(name).display()), "languageId": "cpp", "version": 1, "text": text});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}),
        json!({"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": {"textDocument": document}}),
    ] {
        let body = message.to_string();
        write!(clangd.stdin.as_mut().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
    }
    let mut replies = BufReader::new(clangd.stdout.take().unwrap());
    let found = loop {
        let head: Vec<_> = replies.by_ref().lines().take(2).map(Result::unwrap).collect();
        let mut body = vec![0; head[0].rsplit(' ').next().unwrap().parse().unwrap()];
        replies.read_exact(&mut body).unwrap();
        let reply: Value = serde_json::from_slice(&body).unwrap();
        if reply["params"]["uri"] == document["uri"] {
            break reply["params"]["diagnostics"].clone();
        }
    };
    clangd.kill().unwrap();
    clangd.wait().unwrap();
    found
}

#[test]
fn clangd_has_nothing_to_say_of_c_or_cxx() {
    needs!("clangd");
    assert_eq!(diagnostics("app.cc", PRIVATE_TYPES), json!([]));
    assert_eq!(
        diagnostics("app.c", &C_APP.replace("<hpvm_dclib.h>", "\"hpvm_dclib.h\"")),
        json!([])
    );
    assert_ne!(diagnostics("app.cc", &PRIVATE_TYPES.replace("->count;", "->absent;")), json!([]));
}
