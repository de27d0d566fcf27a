//! Staging: choosing the packages of an operation, and caching them with those that they replace.

use std::{cmp::Reverse, path::PathBuf, slice};

use refit_model::Format;

use super::{
    Apt,
    cache::{Cache, Deb, Plan},
    catalog::Catalog,
    dpkg::Database,
    sources::Source,
};
use crate::{Disk, Error, Repository, Wanted, linux::LinuxDisk};

/// Looks in the wanted minor's own repository first. The host's others are large, and often out of a node's reach.
struct Search<'a> {
    catalog: Catalog<'a>,
    wanted: Wanted<'a>,
    hosts_sources: Vec<Source>,
    /// The one that has the wanted version once it is moved to that minor, as moved.
    moved: Option<Source>,
}

impl Apt {
    pub(super) fn fetch_all(&self, wanted: Wanted, cache: &Cache) -> Result<(), Error> {
        let database = self.database()?;
        let is_cached = |plan: &Plan| plan.debs.iter().chain(&replaced(plan, &database)).all(|deb| cache.has(deb));
        if cache.plan(wanted)?.as_ref().is_some_and(is_cached) {
            return Ok(());
        }
        let names: Vec<&str> =
            wanted.names.iter().map(String::as_str).filter(|it| database.deb(it).is_some()).collect();
        let Some(first) = names.first() else {
            let problem = "dpkg has no such package installed; see how the host was set up";
            return Err(Error::Packages(format!("cannot upgrade to {wanted}: {problem}")));
        };
        let mut search = Search::begin(self, first, wanted, cache)?;
        let debs = search.widening(|search| {
            let debs = names.iter().map(|name| search.newest_revision(name)).collect::<Result<Vec<_>, _>>()?;
            search.catalog.resolve(&debs)
        })?;
        debs.iter().filter(|deb| !cache.has(deb)).try_for_each(|deb| search.catalog.download(deb, cache))?;
        let plan = Plan { format: Format, debs, repository: search.repository() };
        for old in replaced(&plan, &database).iter().filter(|deb| !cache.has(deb)) {
            match self.archived(old)? {
                Some(archive) => cache.add(old, &archive)?,
                None => search.download_installed(old, database.deb(first).as_ref(), self, cache)?,
            }
        }
        cache.save_plan(wanted, &plan)
    }

    /// The archive of the one wanted package, without its dependencies.
    pub(super) fn fetch_one(&self, name: &str, wanted: Wanted, cache: &Cache) -> Result<PathBuf, Error> {
        let planned = cache.plan(wanted)?.and_then(|plan| plan.debs.into_iter().find(|deb| deb.name == name));
        if let Some(deb) = planned.filter(|deb| cache.has(deb)) {
            return Ok(deb.archive_in(cache.folder()));
        }
        let mut search = Search::begin(self, name, wanted, cache)?;
        let deb = search.widening(|search| search.newest_revision(name))?;
        if !cache.has(&deb) {
            search.catalog.download(&deb, cache)?;
        }
        Ok(deb.archive_in(cache.folder()))
    }

    /// Its archive in the host's own apt cache.
    fn archived(&self, deb: &Deb) -> Result<Option<PathBuf>, Error> {
        let prefix = format!("{}_", deb.name);
        let mut files = LinuxDisk.list(&self.configured_path("Dir::Cache::archives")?).unwrap_or_default();
        files.retain(|file| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)));
        let version =
            |file: &PathBuf| self.program("dpkg-deb").args(["--field"]).args([file]).args(["Version"]).output();
        Ok(files.into_iter().find(|file| version(file).is_ok_and(|version| version.trim() == deb.version)))
    }
}

/// What is installed now of the packages that a plan changes.
fn replaced(plan: &Plan, database: &Database) -> Vec<Deb> {
    plan.debs.iter().filter_map(|deb| database.deb(&deb.name)).collect()
}

impl<'a> Search<'a> {
    /// Other software has a repository for each minor too, so only what a repository offers tells which one it is.
    fn begin(apt: &'a Apt, name: &str, wanted: Wanted<'a>, cache: &Cache) -> Result<Self, Error> {
        let (mut catalog, hosts_sources) = (Catalog::create(apt, cache)?, apt.sources()?);
        let mut candidates: Vec<&Source> = hosts_sources.iter().collect();
        candidates.sort_by_key(|source| Reverse((source.minor() == Some(wanted.version.minor), source.minor())));
        let mut moved = None;
        for candidate in candidates.into_iter().filter_map(|source| source.at(wanted.version)) {
            catalog.read(slice::from_ref(&candidate))?;
            if catalog.newest_revision(name, wanted.version)?.is_some() {
                moved = Some(candidate);
                break;
            }
        }
        Ok(Self { catalog, wanted, hosts_sources, moved })
    }

    /// Tries with the minor's repository alone, and then with all the others beside it.
    fn widening<T>(&mut self, find: impl Fn(&Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.moved.is_some()
            && let Ok(found) = find(self)
        {
            return Ok(found);
        }
        let moved: Vec<Source> = match &self.moved {
            Some(moved) => vec![moved.clone()],
            // Read again, so that an error can say why they failed.
            None => self.hosts_sources.iter().filter_map(|source| source.at(self.wanted.version)).collect(),
        };
        let mut sources = self.hosts_sources.clone();
        sources.extend(moved.into_iter().filter(|source| !self.hosts_sources.contains(source)));
        self.catalog.read(&sources)?;
        find(self)
    }

    fn newest_revision(&self, name: &str) -> Result<Deb, Error> {
        let version = self.wanted.version;
        self.catalog.newest_revision(name, version)?.ok_or_else(|| {
            let trouble = self.catalog.trouble();
            Error::Packages(format!(
                "no apt repository offers {name} {version}; check that this host's has it{trouble}"
            ))
        })
    }

    /// It most likely came with `main`, from a minor that the host's sources may have left since.
    fn download_installed(&mut self, deb: &Deb, main: Option<&Deb>, apt: &Apt, cache: &Cache) -> Result<(), Error> {
        let releases = main.into_iter().chain([deb]).filter_map(Deb::release);
        let mut earlier: Vec<Source> = releases.filter_map(|release| self.moved.as_ref()?.at(&release)).collect();
        earlier.dedup();
        for sources in [&earlier, &self.hosts_sources] {
            self.catalog.read(sources)?;
            if self.catalog.offers(&deb.name)?.contains(deb) {
                return self.catalog.download(deb, cache);
            }
        }
        let (Deb { name, version }, archives) = (deb, apt.configured_path("Dir::Cache::archives")?);
        Err(Error::Packages(format!(
            "cannot cache the installed {name} {version}, which an undo would need: no repository offers it; put its \
             .deb in {}, where `dpkg-repack {name}` can rebuild it{}",
            archives.display(),
            self.catalog.trouble()
        )))
    }

    fn repository(&self) -> Option<Repository> {
        let moved = self.moved.as_ref()?;
        Some(Repository { file: moved.file.clone(), address: moved.address()?.to_owned() })
    }
}
