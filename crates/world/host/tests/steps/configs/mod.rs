//! Configurations, on a small system in the temporary folder. Its units are enabled by the real systemctl.

mod accounts;
mod booting;
mod files;
mod units;

use refit_host::{Advance, Kind};
use refit_model::machine::{Audit, Configuration, Enablement, Item, Managed, Owner, Refresh};

use super::*;

impl Node {
    fn configurable() -> Self {
        let node = Self::new();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/steps/configs/system.sh");
        assert!(Command::new("bash").args([script, &node.path("root")]).status().unwrap().success());
        node
    }

    /// Below its root, as are all the paths here.
    fn at(&self, path: &str) -> String {
        self.path(&format!("root/{path}"))
    }

    fn put(&self, path: &str, content: &str) {
        fs::create_dir_all(Path::new(&self.at(path)).parent().unwrap()).unwrap();
        fs::write(self.at(path), content).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    fn add_tool(&self, name: &str, script: &str) {
        self.put(&format!("tools/{name}"), &format!("#!/bin/bash\nexport ROOT={}\n{script}\n", self.path("root")));
        fs::set_permissions(self.at(&format!("tools/{name}")), Permissions::from_mode(0o755)).unwrap();
    }

    fn file(&self, content: &str, mode: u32) -> Managed {
        let (user, group) = (Owner::Name("core".into()), Owner::Name("staff".into()));
        Managed::File { content: self.blob(content), mode, user, group }
    }

    fn with_files(&self, files: &[(&str, &str)]) -> Configuration {
        let paths = files.iter().map(|(path, content)| (self.at(path), self.file(content, 0o644))).collect();
        Configuration { name: "rendered".into(), paths, ..Configuration::default() }
    }

    /// Stages the step, runs it through its reboots, and tidies it away.
    fn carry_out(&self, ops: Vec<Op>) -> Entry {
        assert_eq!(self.stage(ops.clone()), Reply::Done);
        self.run_staged(ops)
    }

    fn run_staged(&self, ops: Vec<Op>) -> Entry {
        let order = order(ops);
        self.start(&order);
        let mut runner = Runner::new(&self.host).unwrap();
        while runner.advance(&self.host).unwrap() == Advance::Moved {
            if self.calls().last().is_some_and(|call| call == "reboot") {
                drop(runner);
                self.boot();
                runner = Runner::new(&self.host).unwrap();
            }
        }
        let entry = self.host.journal().unwrap().steps[&order.step.id].clone();
        assert_eq!(self.host.serve(Request::Tidy { blobs: Vec::new(), steps: vec![order.step.id] }), Reply::Done);
        entry
    }

    fn boot(&self) {
        let system = &self.host.system;
        assert!(system.boots.replace(system.boots.get() + 1) < 10, "it reboots for ever");
        assert!(Command::new(self.at("tools/boot")).status().unwrap().success());
        system.restart_unit("kubelet").unwrap();
    }

    fn commit(&self, ops: Vec<Op>) {
        let entry = self.carry_out(ops);
        assert_eq!((entry.state, entry.error), (StepState::Committed, None));
    }

    /// Returns why.
    fn revert(&self, ops: Vec<Op>) -> String {
        let entry = self.carry_out(ops);
        assert_eq!(entry.state, StepState::Reverted, "{:?}", entry.error);
        entry.error.unwrap()
    }

    fn failure(&self) -> Op {
        self.script("false", Undo::RestoreFiles(Vec::new()), 0)
    }

    /// Also sees that staging has changed nothing.
    fn refusal(&self, ops: Vec<Op>) -> String {
        let (before, error) = (self.picture("root"), error_of(self.stage(ops)));
        assert_eq!(self.picture("root"), before);
        error
    }

    fn audit(&self) -> Audit {
        let reply = self.host.serve(Request::Audit);
        let Reply::Audited(audit) = reply else { panic!("{reply:?}") };
        audit
    }

    fn drifted(&self) -> Vec<Item> {
        self.audit().drift.into_iter().map(|drift| drift.item).collect()
    }

    fn picture(&self, folder: &str) -> BTreeMap<String, String> {
        let (mut picture, mut unseen) = (BTreeMap::new(), vec![self.folder.path().join(folder)]);
        while let Some(path) = unseen.pop() {
            let description = match LinuxDisk.kind(&path).unwrap() {
                Some(Kind::File { .. }) => format!("{:?} {:?}", fs::read_to_string(&path), LinuxDisk.attributes(&path)),
                Some(Kind::Folder) => {
                    unseen.extend(LinuxDisk.list(&path).unwrap());
                    format!("{:?}", LinuxDisk.attributes(&path))
                }
                _ => format!("{:?}", LinuxDisk.link_target(&path)),
            };
            picture.insert(path.display().to_string(), description);
        }
        picture
    }
}

fn configure(to: &Configuration) -> Op {
    Op::Configure { to: to.clone(), from: None, repairs: false }
}

fn repair(to: &Configuration) -> Op {
    Op::Configure { to: to.clone(), from: None, repairs: true }
}

fn remove_all() -> Op {
    configure(&Configuration::default())
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{text:?} does not say {words:?}");
}
