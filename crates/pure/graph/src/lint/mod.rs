//! Mistakes that show only between files, or against the releases. Those within a file are found as it is read.

mod between_files;
mod patterns;
mod releases;

use crate::{Data, Mistake, Source};

/// All mistakes, the gravest first. With releases, the fatal ones are those that [`crate::Catalog::build`] fails with.
pub fn lint(data: &Data, releases: Option<&[Source]>) -> Vec<Mistake> {
    let mut mistakes = data.mistakes.clone();
    let checked = releases.map(|all| all.iter().filter_map(|it| it.check(&mut mistakes)).collect::<Vec<_>>());

    let listed = data.channels.iter().flat_map(|channel| &channel.versions);
    let named = listed.chain(checked.iter().flatten().map(|release| &release.name));
    let known = named.map(|selector| &selector.version).collect();

    between_files::check(data, &mut mistakes);
    patterns::check(data, &known, &mut mistakes);
    match &checked {
        Some(checked) => releases::check(data, checked, &mut mistakes),
        None => patterns::check_against_channels(data, &known, &mut mistakes),
    }
    mistakes.0.into_iter().collect()
}
