//! Log lines on stderr: plain text, Cloud Logging's JSON, or GitHub's annotations.

use std::io::Write;
use std::sync::Mutex;

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::subscriber::Interest;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::config::controls::{Controls, LogFormat, LogLevel};
use crate::host::Host;
use crate::values::env::Env;
use crate::values::text::{join, one_line, shorten};

const CLEAR_LINE: &str = "\r\x1b[2K";

struct Log {
    stderr: Mutex<Box<dyn Write + Send>>,
    format: LogFormat,
    level: Level,
    /// Whether the last line of the terminal is kept for passing lines.
    shows_progress: bool,
}

pub fn subscriber(controls: &Controls, env: &Env, host: &dyn Host) -> Dispatch {
    let format = match controls.log_format {
        Some(format) => format,
        None if env.on_cloud_run() => LogFormat::Json,
        None if env.get("GITHUB_ACTIONS") == Some("true") => LogFormat::Github,
        None => LogFormat::Text,
    };
    let level = match controls.log {
        Some(LogLevel::Error) => Level::ERROR,
        Some(LogLevel::Warn) => Level::WARN,
        Some(LogLevel::Info) | None => Level::INFO,
        Some(LogLevel::Debug) => Level::DEBUG,
    };
    let on_terminal = host.stderr_is_terminal() && env.get("TERM") != Some("dumb");
    let shows_progress = on_terminal && format == LogFormat::Text;
    let log = Log { stderr: Mutex::new(host.stderr()), format, level, shows_progress };
    tracing_subscriber::registry().with(log).into()
}

/// Text that no CI runner will take for a command, and no terminal for an escape.
pub fn inert(text: &str) -> String {
    let line = |line| {
        let line = one_line(line).replace("##[", "## [");
        if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line }
    };
    join(text.split('\n').map(line), "\n")
}

impl Log {
    fn render(&self, level: Level, Line { message, mut fields, .. }: Line) -> String {
        let message = inert(&message);
        let (word, severity) = match level {
            Level::ERROR => ("error", "ERROR"),
            Level::WARN => ("warning", "WARNING"),
            Level::INFO => ("", "INFO"),
            _ => ("debug", "DEBUG"),
        };
        match self.format {
            LogFormat::Json => {
                let mut object = json!({"severity": severity, "message": message});
                object.as_object_mut().into_iter().for_each(|object| object.append(&mut fields));
                object.to_string()
            }
            _ if word.is_empty() => message,
            LogFormat::Github if level <= Level::WARN => {
                let escaped = message.replace('%', "%25").replace('\n', "%0A");
                format!("::{word} title=gke-latch::{escaped}")
            }
            _ => format!("{word}: {message}"),
        }
    }
}

impl<S: Subscriber> Layer<S> for Log {
    /// The tests run several logs in one process, so no answer of `enabled` may be cached.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    /// Only our own events: a dependency's could hold a header or a body.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("gke_latch") && *metadata.level() <= self.level
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut line);
        let clear = if self.shows_progress { CLEAR_LINE } else { "" };
        let text = if !line.is_passing {
            format!("{clear}{}\n", self.render(*event.metadata().level(), line))
        } else if self.shows_progress {
            // Line wrapping is off while it is drawn, so that a narrow terminal can erase it.
            format!("{clear}\x1b[?7l{}\x1b[?7h", shorten(&line.message, 200))
        } else {
            return;
        };
        // A closed stderr must not stop the job.
        let _ = self.stderr.lock().map(|mut stderr| stderr.write_all(text.as_bytes()));
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: Map<String, Value>,
    is_passing: bool,
}

impl Visit for Line {
    fn record_debug(&mut self, _: &Field, message: &dyn std::fmt::Debug) {
        self.message = format!("{message:?}");
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        // `target` is a word of tracing's own.
        let name = if field.name() == "id" { "target" } else { field.name() };
        self.fields.insert(name.to_owned(), value.into());
    }

    fn record_bool(&mut self, _: &Field, is_passing: bool) {
        self.is_passing = is_passing;
    }
}
