//! `hetero-dc link`.

use hpvm_tests::{hetero_dc, run};

#[test]
fn the_commands_status_is_kept() {
    assert_eq!(run(hetero_dc().args(["link", "sh", "-c", "exit 7"])).status.code(), Some(7));
}
