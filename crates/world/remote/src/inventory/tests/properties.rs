use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\n", "\n", "\n  ", "\n    ", " ", "[", "]", ":", ": ", "=", "'", "\"", "\\", "#", ";", "-", "{{", "}}", "{", "}",
    "a", "b", "é", "0", "9", "::", "[1:3]", "&a ", "*a", "<<", "!vault ", "---", "all", "bastion", "hosts", "vars",
    "children", "[a]\n", "[a:vars]\n", "[a:children]\n", " ansible_host=", " ansible_ssh_args=", " ansible_port=",
];
const OPENINGS: &[&str] =
    &["", "n", "n a=", "n ansible_ssh_args=-", "n\n[all:vars]\nansible_user=", "all:\n  hosts:\n    n:\n      "];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_causes_a_panic(opening in select(OPENINGS), fragments in vec(select(FRAGMENTS), 0..14)) {
        if let Ok(inventory) = parse(&(opening.to_owned() + &fragments.concat())) {
            inventory.hosts_with_unchecked_keys();
            let _ = inventory.host_of("A.b", &Default::default());
        }
    }

    #[test]
    fn no_bytes_cause_a_panic(bytes in vec(any::<u8>(), 0..24)) {
        let _ = read(&[("hosts", &bytes)]);
    }

    #[test]
    fn a_range_names_every_stride_between_its_bounds(first in 0..99_usize, span in 0..30_usize, stride in 1..9_usize) {
        let last = first + span;
        let expected: Vec<_> = (first..=last).filter(|n| (n - first) % stride == 0).map(|n| format!("n{n:03}")).collect();
        prop_assert_eq!(parse(&format!("n[{first:03}:{last:03}:{stride}]")).unwrap().host_names(), expected);
    }
}
