//! The log on stderr. The rest of the program logs through `tracing`, and this module prints each
//! event as plain text, as Cloud Logging's JSON, or as a GitHub annotation.

use std::io::Write;
use std::sync::Mutex;

use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::subscriber::Interest;
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::screen::{BAD, NOTABLE, PLAIN, Screen, inert};
use crate::config::controls::{Controls, LogFormat, LogLevel};
use crate::host::Host;
use crate::values::env::Env;
use crate::values::text::shorten;

const CLEAR_LINE: &str = "\r\x1b[2K";

struct Log {
    stderr: Mutex<Box<dyn Write + Send>>,
    format: LogFormat,
    level: Level,
    screen: Screen,
}

fn format(controls: &Controls, env: &Env) -> LogFormat {
    match controls.log_format {
        Some(format) => format,
        None if env.on_cloud_run() => LogFormat::Json,
        None if env.get("GITHUB_ACTIONS") == Some("true") => LogFormat::Github,
        None => LogFormat::Text,
    }
}

/// The width and colours of the log. Only the text format adapts to a terminal.
pub fn screen(controls: &Controls, env: &Env, host: &dyn Host) -> Screen {
    Screen::new(host.stderr_width().filter(|_| format(controls, env) == LogFormat::Text), env)
}

pub fn subscriber(controls: &Controls, env: &Env, host: &dyn Host) -> Dispatch {
    let level = match controls.log {
        Some(LogLevel::Error) => Level::ERROR,
        Some(LogLevel::Warn) => Level::WARN,
        Some(LogLevel::Info) | None => Level::INFO,
        Some(LogLevel::Debug) => Level::DEBUG,
    };
    let (format, screen) = (format(controls, env), screen(controls, env, host));
    let log = Log { stderr: Mutex::new(host.stderr()), format, level, screen };
    tracing_subscriber::registry().with(log).into()
}

impl Log {
    fn render(&self, level: Level, Line { message, fields, is_laid_out, .. }: Line) -> String {
        let (word, severity, style) = match level {
            Level::ERROR => ("error", "ERROR", BAD.bold()),
            Level::WARN => ("warning", "WARNING", NOTABLE.bold()),
            Level::INFO => ("", "INFO", PLAIN),
            _ => ("debug", "DEBUG", PLAIN),
        };
        match self.format {
            LogFormat::Json => {
                let mut object = json!({"severity": severity, "message": inert(&message)});
                for (name, value) in fields {
                    object[name] = value;
                }
                object.to_string()
            }
            LogFormat::Github if level <= Level::WARN => {
                let escaped = inert(&message).replace('%', "%25").replace('\n', "%0A");
                format!("::{word} title=gke-latch::{escaped}")
            }
            _ if is_laid_out => message,
            _ if word.is_empty() => self.screen.wrap(&message),
            _ => {
                let text = self.screen.wrap(&format!("{word}: {message}"));
                text.replacen(word, &self.screen.paint(style, word), 1)
            }
        }
    }
}

impl<S: Subscriber> Layer<S> for Log {
    /// The tests run several logs in one process, so no answer of `enabled` may be cached.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    /// Only gke-latch's own events are logged, since a dependency's could contain a header or a
    /// body.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("gke_latch") && *metadata.level() <= self.level
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line::default();
        event.record(&mut line);
        let clear = if self.screen.takes_escapes { CLEAR_LINE } else { "" };
        let text = if !line.is_progress {
            format!("{clear}{}\n", self.render(*event.metadata().level(), line))
        } else if self.screen.takes_escapes {
            // Wrapping is turned off for this line, so that `CLEAR_LINE` erases all of it later.
            format!("{clear}\x1b[?7l{}\x1b[?7h", shorten(&line.message, 200))
        } else {
            return;
        };
        // A closed stderr must not stop the job.
        if let Ok(mut stderr) = self.stderr.lock() {
            let _ = stderr.write_all(text.as_bytes());
        }
    }
}

#[derive(Default)]
struct Line {
    message: String,
    fields: Map<String, Value>,
    /// True for a progress line, which only a terminal shows, and which the next line replaces.
    is_progress: bool,
    /// True if a `Screen` has already escaped the message. Any escapes left in it are our colours.
    is_laid_out: bool,
}

impl Visit for Line {
    fn record_debug(&mut self, _: &Field, message: &dyn std::fmt::Debug) {
        self.message = format!("{message:?}");
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        // The field is logged as `id`, because tracing reserves the name `target`.
        let name = if field.name() == "id" { "target" } else { field.name() };
        self.fields.insert(name.to_owned(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        match field.name() {
            "laid_out" => self.is_laid_out = value,
            _ => self.is_progress = value,
        }
    }
}
