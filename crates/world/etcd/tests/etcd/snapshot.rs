use std::{fs, path::Path, process::Command, sync::LazyLock};

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use refit_etcd::{Defect, holdings, verify};
use refit_lab::{Run, tools};
use refit_model::{Digest, etcd::SnapshotSummary};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::cluster::Cluster;

const BRANCH: u8 = 0x01;
const FREELIST: u8 = 0x10;

/// As `etcdctl snapshot save` wrote it.
static SNAPSHOT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let cluster = Cluster::of(1);
    cluster.fill();
    let path = cluster.scratch("theirs.db");
    cluster.etcdctl(0).args(["snapshot", "save"]).arg(&path).text().unwrap();
    fs::read(path).unwrap()
});

pub fn assert_agrees_with_etcdutl(path: &Path) {
    let mut etcdutl = Command::new(&tools().unwrap().etcdutl);
    let theirs = etcdutl.args(["snapshot", "status", "-w", "json"]).arg(path).text().unwrap();
    let theirs: Value = serde_json::from_str(&theirs).unwrap();
    let (ours, digest) = verify(path).unwrap();
    assert_eq!(theirs["revision"], ours.revision);
    assert_eq!(theirs["totalKey"], ours.entries);
    assert_eq!(theirs["hash"], ours.hash.unwrap());
    assert_eq!(theirs["totalSize"], ours.bytes);
    assert_eq!(ours.cluster_version.as_deref(), Some("3.5.0"));
    assert_eq!(digest, Digest::of(&fs::read(path).unwrap()));
}

fn saved(content: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}

fn check(content: &[u8]) -> Result<SnapshotSummary, Defect> {
    verify(saved(content).path()).map(|(summary, _)| summary).map_err(|error| error.defect)
}

/// The snapshot's database, to be changed and then given matching checksums, so that only its structure can object.
struct Database(Vec<u8>);

impl Database {
    fn new() -> Self {
        Self(SNAPSHOT[..SNAPSHOT.len() - 32].to_vec())
    }

    fn get(&self, at: usize, length: usize) -> usize {
        self.0[at..at + length].iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
    }

    fn set(&mut self, at: usize, length: usize, value: usize) {
        self.0[at..at + length].copy_from_slice(&value.to_le_bytes()[..length]);
    }

    fn page_size(&self) -> usize {
        self.get(24, 4)
    }

    fn root(&self) -> usize {
        self.get(32, 8) * self.page_size()
    }

    /// Where the name of that bucket starts. Its value follows.
    fn bucket(&self, name: &[u8]) -> usize {
        let elements = (1..=self.get(self.root() + 10, 2)).map(|n| self.root() + 16 * n);
        let mut keys = elements.map(|at| (at + self.get(at + 4, 4), self.get(at + 8, 4)));
        keys.find(|&(at, length)| self.0[at..at + length] == *name).unwrap().0
    }

    /// Where the root of the bucket `key` starts, and where its first child does.
    fn branch_and_leaf(&self) -> (usize, usize) {
        let branch = self.get(self.bucket(b"key") + 3, 8) * self.page_size();
        assert_eq!(self.0[branch + 8], BRANCH);
        (branch, self.get(branch + 24, 8) * self.page_size())
    }

    /// Appends a page, which the header then counts, and returns its number.
    fn add_page(&mut self, kind: u8, count: usize, words: &[usize]) -> usize {
        let (start, id) = (self.0.len(), self.0.len() / self.page_size());
        self.0.resize(start + self.page_size(), 0);
        for (at, length, value) in
            [(start, 8, id), (start + 8, 2, kind.into()), (start + 10, 2, count), (56, 8, id + 1)]
        {
            self.set(at, length, value);
        }
        words.iter().enumerate().for_each(|(n, &word)| self.set(start + 16 + 8 * n, 8, word));
        id
    }

    fn check(self) -> Result<SnapshotSummary, Defect> {
        check(&self.sealed())
    }

    fn sealed(mut self) -> Vec<u8> {
        let fnv1a = |hash: usize, &byte: &u8| (hash ^ usize::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.set(72, 8, self.0[16..72].iter().fold(0xcbf2_9ce4_8422_2325, fnv1a));
        self.0.extend(Digest::of(&self.0).0);
        self.0
    }

    fn assert_damaged(self, expected: &str) {
        let result = self.check();
        assert!(matches!(result, Err(Defect::Damaged { problem, .. }) if problem.contains(expected)), "{result:?}");
    }
}

#[test]
fn a_snapshot_by_etcdctl_gives_the_figures_of_etcdutl() {
    assert_agrees_with_etcdutl(saved(&SNAPSHOT).path());
}

#[test]
fn each_kind_of_wrong_file_has_its_own_error() {
    assert!(matches!(check(b""), Err(Defect::Empty)));
    assert!(matches!(check(b"apiVersion: v1\n"), Err(Defect::NotASnapshot)));
    assert!(matches!(check(&[0; 8192 + 32]), Err(Defect::NotASnapshot)));
    assert!(matches!(check(&SNAPSHOT[..40]), Err(Defect::Truncated { .. })));
    assert!(matches!(check(&SNAPSHOT[..SNAPSHOT.len() - 1]), Err(Defect::Truncated { .. })));
    assert!(matches!(check(&[&SNAPSHOT[..], b"\n"].concat()), Err(Defect::TooLong { .. })));
    assert!(matches!(verify(&std::env::temp_dir()).unwrap_err().defect, Defect::NotAFile));

    let mut foreign = Database::new();
    let name = foreign.bucket(b"key");
    foreign.0[name + 2] = b'g';
    assert!(matches!(foreign.check(), Err(Defect::ForeignDatabase)));
}

#[test]
fn a_copy_of_the_live_database_is_refused_for_having_no_digest() {
    let mut cluster = Cluster::of(1);
    cluster.kill(0);
    let error = verify(&cluster.data_dir(0).join("member/snap/db")).unwrap_err();
    assert!(matches!(error.defect, Defect::NoDigest), "{error}");
}

#[test]
fn a_flipped_bit_in_the_header_is_reported_as_corruption() {
    for at in 0..80 {
        let mut content = SNAPSHOT.clone();
        content[at] ^= 1;
        assert!(matches!(check(&content), Err(Defect::DigestMismatch)), "byte {at}");
    }
}

#[test]
fn damage_under_a_matching_digest_is_found_in_the_structure() {
    let sound = Database::new();
    let (branch, leaf) = sound.branch_and_leaf();
    for (at, length, value, problem) in [
        (branch + 24, 8, branch / sound.page_size(), "used twice"),
        (branch + 24, 8, usize::MAX, "no data page"),
        (branch + 10, 2, 0, "without children"),
        (leaf, 8, 1, "another page's number"),
        (leaf + 8, 2, 4, "neither a branch nor a leaf"),
        (leaf + 10, 2, 0xFFFF, "more elements"),
        (leaf + 16, 4, 1, "bucket within a bucket"),
        (leaf + 20, 4, 0, "overlap"),
        (leaf + 28, 4, 0xFFFF_FFFF, "runs past its end"),
        (leaf + 32 + sound.get(leaf + 36, 4), 8, 0, "out of order"),
    ] {
        let mut database = Database::new();
        database.set(at, length, value);
        database.assert_damaged(problem);
    }
}

#[test]
fn a_long_chain_of_branches_is_refused() {
    let mut database = Database::new();
    let mut root = database.get(32, 8);
    for _ in 0..100 {
        // One element, whose one-byte key lies right after it.
        root = database.add_page(BRANCH, 1, &[1 << 32 | 16, root, b'a'.into()]);
    }
    database.set(32, 8, root);
    database.assert_damaged("too deep");
}

#[test]
fn a_stored_freelist_may_list_only_unused_pages() {
    let with_freelist = |count, entries: fn(usize, usize) -> Vec<usize>| {
        let mut database = Database::new();
        let (unused, root) = (database.add_page(0, 0, &[]), database.get(32, 8));
        let freelist = database.add_page(FREELIST, count, &entries(unused, root));
        database.set(48, 8, freelist);
        database
    };
    with_freelist(1, |unused, _| vec![unused]).check().unwrap();
    with_freelist(0xFFFF, |unused, _| vec![1, unused]).check().unwrap();
    with_freelist(1, |_, root| vec![root]).assert_damaged("used twice");
    with_freelist(0xFFFF, |_, _| vec![usize::MAX]).assert_damaged("more free pages");
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_flipped_bit_is_a_digest_mismatch(at: Index, bit in 0..8_u8) {
        let mut content = SNAPSHOT.clone();
        *at.get_mut(&mut content) ^= 1 << bit;
        prop_assert!(matches!(check(&content), Err(Defect::DigestMismatch)));
    }

    #[test]
    fn any_cut_is_a_truncation(at: Index) {
        let length = at.index(SNAPSHOT.len() - 32).max(20);
        let truncated = matches!(check(&SNAPSHOT[..length]), Err(Defect::Truncated { .. }));
        prop_assert!(truncated);
    }

    /// Reading past the file would show as `Unreadable`.
    #[test]
    fn mutations_under_matching_checksums_end_in_a_verdict(
        mutations in prop::collection::vec(
            (
                any::<Index>(),
                prop_oneof![0..40_usize, 0..250_usize],
                prop::sample::select(&[1_usize, 2, 4, 8][..]),
                prop_oneof![0..130_usize, any::<usize>(), Just(usize::MAX)],
            ),
            1..5,
        ),
    ) {
        let mut database = Database::new();
        let size = database.page_size();
        let pages = (0..database.0.len()).step_by(size);
        let with_header: Vec<usize> = pages.filter(|&at| database.get(at, 8) == at / size).collect();
        for (page, halfword, length, value) in mutations {
            database.set(page.get(&with_header) + 2 * halfword, length, value);
        }
        let file = saved(&database.sealed());
        for verdict in [verify(file.path()).map(drop), holdings(file.path()).map(drop)] {
            prop_assert!(!matches!(verdict.map_err(|error| error.defect), Err(Defect::Unreadable(_))));
        }
    }
}
