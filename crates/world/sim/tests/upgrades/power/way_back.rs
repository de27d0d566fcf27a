//! An undo and a swap of data, which a rollback and a restore are made of.

use refit_model::{
    journal::StepState,
    request::{Order, Reply, Request},
    step::{Op, Step, Undo},
};

use super::{CONFIG, Case, EDITED, NEW, OLD, PROGRAMS, Trial, attributes};

const DATA: [&str; 3] = ["/var/lib/db/state", "/var/lib/db/state.before", "/var/lib/db/staged"];

/// A host whose step has committed, and the order that takes it back.
fn upgraded() -> (Trial, Order) {
    let mut trial = Trial::new(true, &Undo::RestoreFiles(vec![CONFIG.to_owned()]));
    trial.host.disk.install(DATA[0], NEW, attributes());
    trial.host.disk.install(DATA[2], OLD, attributes());
    trial.order.step.ops.push(Op::PointOfNoReturn);
    assert_eq!(trial.proceed(), Some(StepState::Committed));
    let [live, aside, staged] = DATA.map(String::from);
    let ops = vec![
        Op::Undo { step: "step".to_owned(), restarts: true },
        Op::Move { from: live.clone(), to: aside, may_be_absent: true },
        Op::Move { from: staged, to: live, may_be_absent: false },
    ];
    let order = Order { step: Step { id: "back".to_owned(), ops }, ..trial.order.clone() };
    (trial, order)
}

/// `None` as soon as the disk fails. A step that has stalled on that is tried again, as by the next run.
fn go_back(trial: &Trial, order: &mut Order) -> Option<()> {
    loop {
        let Reply::Started { journal } = trial.host.serve(Request::Start(order.clone())) else { return None };
        match journal.steps["back"].state {
            StepState::Committed => return Some(()),
            StepState::Stalled if order.attempt < 3 => order.attempt += 1,
            StepState::Running => trial.host.resume().ok()?,
            _ => panic!("{:?}", journal.steps["back"].error),
        }
    }
}

#[test]
fn a_committed_step_is_undone_and_no_data_is_lost_wherever_the_power_fails() {
    let (clean, mut order) = upgraded();
    let before = clean.host.disk.changes();
    go_back(&clean, &mut order).unwrap();
    for change in 1..=clean.host.disk.changes() - before {
        for seed in 0..4 {
            let (_case, mut random) = (Case(seed, change), fastrand::Rng::with_seed(seed << 32 | change as u64));
            let (trial, mut order) = upgraded();
            trial.host.disk.fail_at(Some(before + change));
            go_back(&trial, &mut order);
            trial.host.disk.fail_at(None);
            trial.lose_power(&mut random);
            go_back(&trial, &mut order).unwrap();
            trial.lose_power(&mut random);

            assert!(PROGRAMS.iter().chain([&CONFIG]).all(|path| trial.content(path).unwrap() == OLD));
            assert!(EDITED.iter().all(|(path, old, _)| trial.content(path).unwrap() == old.as_bytes()));
            trial.assert_archives_are(false);
            assert_eq!(DATA.map(|path| trial.content(path)), [Some(OLD.to_vec()), Some(NEW.to_vec()), None]);
            let undone = &trial.host.journal().unwrap().steps["step"];
            assert_eq!((undone.state, undone.forward_only), (StepState::Reverted, true));
        }
    }
}

#[test]
fn an_undo_whose_old_files_are_gone_is_refused_when_it_is_staged() {
    let (trial, order) = upgraded();
    refit_host::Disk::remove(&trial.host.disk, "/var/lib/refit/kept".as_ref()).unwrap();
    let reply = trial.host.serve(Request::Stage { steps: vec![order.step] });
    assert!(
        matches!(&reply, Reply::Failed { error } if error.contains("the old /usr/bin/kubeadm is no longer kept")),
        "{reply:?}"
    );
}

#[test]
fn so_is_one_whose_program_someone_has_replaced_since() {
    let (trial, order) = upgraded();
    trial.host.disk.install(PROGRAMS[1], b"newer still", attributes());
    let reply = trial.host.serve(Request::Stage { steps: vec![order.step] });
    assert!(
        matches!(&reply, Reply::Failed { error } if error.contains("kubelet has been replaced since")),
        "{reply:?}"
    );
}

#[test]
fn a_program_that_two_hops_have_replaced_goes_back_through_both() {
    let ((mut trial, mut order), newest) = (upgraded(), &b"newer still"[..]);
    let content = refit_model::Digest::of(newest);
    trial.host.receive(content, newest).unwrap();
    let ops = vec![Op::ReplaceFile { path: PROGRAMS[1].into(), content }];
    trial.order.step = Step { id: "later".to_owned(), ops };
    assert!(matches!(trial.host.serve(Request::Start(trial.order.clone())), Reply::Started { .. }));
    trial.host.resume().unwrap();
    assert_eq!(trial.content(PROGRAMS[1]).unwrap(), newest);

    order.step.ops.insert(0, Op::Undo { step: "later".to_owned(), restarts: true });
    assert_eq!(trial.host.serve(Request::Stage { steps: vec![order.step.clone()] }), Reply::Done);
    go_back(&trial, &mut order).unwrap();
    assert_eq!(trial.content(PROGRAMS[1]).unwrap(), OLD);
}
