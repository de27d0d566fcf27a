//! What the tests of Debian packages and of RPMs share.

use refit_model::request::Trial;

use super::*;

/// The environment in which the package managers see nothing but `root` in this folder.
pub fn private_root(folder: &Path) -> BTreeMap<String, String> {
    let root = folder.join("root").display().to_string();
    let variables = [
        ("APT_CONFIG", format!("{root}/apt.conf")),
        ("DPKG_ADMINDIR", format!("{root}/var/lib/dpkg")),
        ("GNUPGHOME", folder.join("gnupg").display().to_string()),
        ("PATH", format!("{root}/bin:/usr/sbin:/usr/bin:/sbin:/bin")),
        ("HOME", root),
    ];
    variables.map(|(name, value)| (name.to_owned(), value)).into()
}

impl Node {
    pub fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.folder.path()).envs(private_root(self.folder.path()));
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn stage_ok(&self, ops: &[Op]) {
        assert_eq!(self.stage(ops.to_vec()), Reply::Done);
    }

    pub fn run_to(&self, outcome: StepState, order: &Order) -> Entry {
        let entry = self.run(order);
        assert_eq!(entry.state, outcome, "{:?}", entry.error);
        entry
    }

    /// What the program prints.
    pub fn try_out(&self, program: &NewProgram) -> String {
        let trial = Trial { program: program.clone(), args: vec![], hidden: vec![], files: [].into(), read: vec![] };
        match self.host.serve(Request::Try(trial)) {
            Reply::Tried(output) => output.stdout,
            reply => panic!("{reply:?}"),
        }
    }
}

pub fn install(names: &[&str], version: &str) -> Op {
    Op::InstallPackages { names: names.iter().map(|&name| name.into()).collect(), version: version.parse().unwrap() }
}

pub fn upgrade() -> Vec<Op> {
    vec![install(&["kubeadm"], "1.34.1"), install(&["kubelet", "kubectl"], "1.34.1")]
}

pub fn new_kubeadm(path: String) -> NewProgram {
    NewProgram::Packaged { package: "kubeadm".into(), version: "1.34.1".parse().unwrap(), path }
}
