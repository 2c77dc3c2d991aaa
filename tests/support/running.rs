//! A run that has been started, as a process or inside the test.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::rc::Rc;
use std::time::Duration;

use gke_latch::host::Signal;
use tempfile::TempDir;
use tokio::task::JoinHandle;

use super::in_memory::{Signals, Stream, TestHost, Timeline};
use super::{Latch, Run, Scene, entries};

/// The exit code of a run that was killed.
pub const KILLED: i32 = -1;

pub struct Running<'a> {
    scene: &'a Scene,
    way: Way<'a>,
}

enum Way<'a> {
    Process {
        child: Child,
        streams: TempDir,
    },
    InMemory {
        timeline: &'a Timeline,
        task: JoinHandle<u8>,
        stdout: Stream,
        stderr: Stream,
        signals: Rc<Signals>,
    },
}

impl<'a> Running<'a> {
    pub(super) fn start(latch: &Latch<'a>) -> Self {
        let way = match &latch.scene.timeline {
            Some(timeline) => start_in_memory(latch, timeline),
            None => start_process(latch),
        };
        Self { scene: latch.scene, way }
    }

    /// What it has written so far to stdout and stderr.
    fn streams(&self) -> [String; 2] {
        match &self.way {
            Way::Process { streams, .. } => ["out", "err"].map(|name| {
                String::from_utf8_lossy(&fs::read(streams.path().join(name)).unwrap()).into_owned()
            }),
            Way::InMemory { stdout, stderr, .. } => {
                [stdout, stderr].map(|stream| stream.text().replace(&directory(self.scene), ""))
            }
        }
    }

    pub fn log(&self) -> String {
        let [_, stderr] = self.streams();
        stderr
    }

    pub fn has_ended(&mut self) -> bool {
        match &mut self.way {
            Way::Process { child, .. } => child.try_wait().unwrap().is_some(),
            Way::InMemory { task, .. } => task.is_finished(),
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        let is_over = |running: &mut Self| running.has_ended() || running.log().contains(text);
        if let Way::InMemory { timeline, stderr, .. } = &self.way {
            let (timeline, has_grown) = (*timeline, stderr.has_grown.clone());
            while !is_over(self) {
                let next_line = async {
                    tokio::time::timeout(Duration::from_secs(1), has_grown.notified()).await
                };
                let _ = timeline.run_until(next_line);
            }
        } else {
            self.scene.eventually(text, || is_over(self));
        }
        assert!(self.log().contains(text), "it ended without saying {text:?}:\n{}", self.log());
    }

    /// Until each of these targets has logged a wait, alone or with others.
    #[track_caller]
    pub fn wait_until_all_wait(&mut self, ids: impl Iterator<Item = String>) {
        for id in ids {
            let names_it = |entry: &String| entry.split([' ', ',', ':', '\n']).any(|it| it == id);
            let is_its_wait = |entry: &String| entry.contains(": waiting: ") && names_it(entry);
            self.scene.eventually(&id, || entries(&self.log()).iter().any(is_its_wait));
        }
    }

    /// Sends `INT`, `TERM` or `KILL`.
    pub fn signal(&self, name: &str) {
        match &self.way {
            Way::Process { child, .. } => {
                let kill = format!("kill -{name} {}", child.id());
                assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
            }
            Way::InMemory { task, signals, .. } => match name {
                "INT" => signals.send(Signal::Interrupt),
                "TERM" => signals.send(Signal::Terminate),
                "KILL" => task.abort(),
                _ => panic!("SIG{name} needs `use_real_binary`"),
            },
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        let code = match &mut self.way {
            Way::Process { child, .. } => child.wait().unwrap().code().unwrap_or(KILLED),
            Way::InMemory { timeline, task, .. } => match timeline.run_until(task) {
                Ok(code) => code.into(),
                Err(error) if error.is_cancelled() => KILLED,
                Err(error) => std::panic::resume_unwind(error.into_panic()),
            },
        };
        let files = self.scene.read("latch-outputs.json");
        let [stdout, stderr] = self.streams();
        for text in [&stdout, &stderr, &files] {
            assert!(!text.contains("s3cret") && !text.contains("panicked"), "{text}");
        }
        Run { code, stdout, stderr, json: serde_json::from_str(&files).unwrap_or_default() }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        let run = self.finish();
        assert_eq!(run.code, code, "{}{}", run.stdout, run.stderr);
        run
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        match &mut self.way {
            Way::Process { child, .. } => {
                let _ = child.kill();
                let _ = child.wait();
            }
            Way::InMemory { task, .. } => task.abort(),
        }
    }
}

/// What stands in for the working directory. Its last `./` marks a path that was given as a
/// relative one, so that the log can show it as it was given.
fn directory(scene: &Scene) -> String {
    format!("{}/./", scene.dir.path().display())
}

fn start_in_memory<'a>(latch: &Latch, timeline: &'a Timeline) -> Way<'a> {
    // That goes for the post step too, which starts its own executable over: here, the tests.
    assert_eq!(latch.program[0], super::BINARY, "another program needs `use_real_binary`");
    let signals = Rc::new(Signals::default());
    let (stdout, stderr) = (Stream::default(), Stream::default());
    let task = timeline.start(TestHost {
        arguments: latch.program.iter().map(Into::into).collect(),
        variables: latch.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        directory: directory(latch.scene).into(),
        stdin: latch.stdin.clone(),
        stdout: stdout.clone(),
        stderr: stderr.clone(),
        terminal_width: latch.terminal_width,
        signals: signals.clone(),
        clock: timeline.clock.clone(),
        network: latch.scene.simulator.network().unwrap().clone(),
    });
    Way::InMemory { timeline, task, stdout, stderr, signals }
}

fn start_process(latch: &Latch) -> Way<'static> {
    let streams = TempDir::new().unwrap();
    fs::write(streams.path().join("in"), &latch.stdin).unwrap();
    let child = Command::new(&latch.program[0])
        .args(&latch.program[1..])
        .env_clear()
        .envs(&latch.env)
        .current_dir(latch.scene.dir.path())
        .stdin(File::open(streams.path().join("in")).unwrap())
        .stdout(File::create(streams.path().join("out")).unwrap())
        .stderr(File::create(streams.path().join("err")).unwrap())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", latch.program[0]));
    Way::Process { child, streams }
}
