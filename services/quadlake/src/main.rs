//! The `quadlake` command: the command line, and the server in each of its roles.

mod allocator;
mod commands;
mod flight_sql;
mod local_files;
mod logging;
mod operation;
mod output;
mod picture;
mod prompt;
mod security;
mod services;
mod settings;
mod signals;
mod statements;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use quadlake_rpc::{describe_error, redact};

use crate::commands::Command;
use crate::logging::Logged;
use crate::settings::Settings;
use crate::signals::Interrupted;

/// Planning recurses over the query.
const THREAD_STACK_BYTES: usize = 8 << 20;

/// How long abandoned work may take to remove its files before the process ends.
const CLEANUP_TIME: Duration = Duration::from_secs(5);

/// A spatial database over plain GeoParquet in object storage.
#[derive(Parser)]
#[command(version, after_help = "Start with `quadlake demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    settings: Settings,
}

fn main() -> ExitCode {
    let matches = ignore_empty_variables(Cli::command()).try_get_matches();
    let matches = matches.unwrap_or_else(|usage| exit_with_usage(&usage));
    let Err(error) = run(&matches) else {
        return ExitCode::SUCCESS;
    };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        exit_with_usage(usage);
    }
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    if let Some(interrupted) = error.downcast_ref::<Interrupted>() {
        return interrupted.exit_code();
    }
    // With standard error closed as well, the exit code is all that is left to say.
    let message = redact(&describe_error(error.as_ref()));
    if !error.is::<Logged>() {
        let _ = writeln!(std::io::stderr(), "error: {message}");
    }
    ExitCode::FAILURE
}

/// clap quotes a wrong value, which may be a URL with a password.
fn exit_with_usage(usage: &clap::Error) -> ! {
    let text = usage.to_string();
    let redacted = redact(&text);
    if redacted == text {
        usage.exit();
    }
    let _ = write!(std::io::stderr(), "{redacted}");
    std::process::exit(usage.exit_code())
}

/// `QUADLAKE_SERVER= quadlake ...` is how a shell unsets a variable for one command.
fn ignore_empty_variables(command: clap::Command) -> clap::Command {
    command
        .mut_args(|arg| match arg.get_env().and_then(std::env::var_os) {
            Some(value) if value.is_empty() => arg.env(None),
            _ => arg,
        })
        .mut_subcommands(ignore_empty_variables)
}

fn run(matches: &ArgMatches) -> Result<()> {
    let mut cli = Cli::from_arg_matches(matches)?;
    cli.settings.choose_target(matches)?;
    allocator::keep_freed_memory(cli.settings.memory_limit);
    cli.settings.client.outbound().install();
    if !matches!(cli.command, Command::Serve(_)) {
        logging::start_for_command();
    }

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(THREAD_STACK_BYTES)
        .enable_all()
        .build()?;
    let result = runtime.block_on(cli.command.run(&cli.settings, matches));
    if result
        .as_ref()
        .is_err_and(|error| error.is::<Interrupted>())
    {
        // A shutdown would cancel the very tasks that remove an abandoned load's files.
        let deadline = Instant::now() + CLEANUP_TIME;
        while runtime.metrics().num_alive_tasks() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    runtime.shutdown_timeout(CLEANUP_TIME);
    allocator::leave_memory_to_the_kernel();
    result
}

/// Whether the reader of standard output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(quadlake_formats::Error::Io(cause)) => Some(cause),
        _ => error.downcast_ref(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
