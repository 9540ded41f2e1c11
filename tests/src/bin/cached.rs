//! `cached COMMAND...` gives scripts the tests' cache. The command may write only into the current
//! folder.

use hpvm_tests::Cache;
use std::{
    env,
    io::{self, Write},
    process::{Command, ExitCode},
};

fn main() -> io::Result<ExitCode> {
    let mut words = env::args_os().skip(1);
    let mut command = Command::new(words.next().ok_or(io::Error::other("no command was given"))?);
    let folder = env::current_dir()?;
    let output = Cache::shared().run(command.args(words), &folder, |own| own.status.success());
    io::stdout().write_all(&output.stdout)?;
    io::stderr().write_all(&output.stderr)?;
    Ok(if output.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
