//! Users, groups and passwords, from wherever the host gets them.

use refit_model::text::chain;

use super::NativeOs;
use crate::{Account, Error};

/// getent's status for a key that it does not find.
const NOT_FOUND: i32 = 2;

pub fn user(os: &NativeOs, name: &str) -> Result<Option<Account>, Error> {
    let account = |fields: Vec<String>| match &fields[..] {
        [_, _, id, group, _, home, ..] => {
            Some(Account { name: name.to_owned(), id: id.parse().ok()?, group: group.parse().ok()?, home: home.into() })
        }
        _ => None,
    };
    Ok(entry(os, "passwd", name)?.and_then(account))
}

pub fn group(os: &NativeOs, name: &str) -> Result<Option<u32>, Error> {
    Ok(entry(os, "group", name)?.and_then(|fields| fields.get(2)?.parse().ok()))
}

/// Also refuses a host on which it could not be set.
pub fn password_hash(os: &NativeOs, user: &str) -> Result<String, Error> {
    os.tool("chpasswd")?;
    // A failure would quote what it has printed.
    let hash = entry(os, "shadow", user).ok().flatten().and_then(|fields| fields.into_iter().nth(1));
    hash.ok_or_else(|| Error::Unfit(format!("cannot set a password: {user} has no entry in /etc/shadow; run pwconv")))
}

pub fn set_password_hash(os: &NativeOs, user: &str, hash: &str) -> Result<(), Error> {
    let set = os.tool("chpasswd")?.args(["--encrypted"]).answer_to(&format!("{user}:{hash}\n"));
    set.map_err(|error| {
        // It may quote its input, and that quote may have been cut short.
        let said = chain(&error);
        let start: String = hash.chars().take(4).collect();
        let harmless = said.split(&start).next().filter(|_| !start.is_empty()).unwrap_or(&said);
        Error::Unfit(format!("cannot set the password of {user}: {}", harmless.trim_end()))
    })?;
    rustix::fs::sync();
    Ok(())
}

fn entry(os: &NativeOs, database: &str, name: &str) -> Result<Option<Vec<String>>, Error> {
    let line = os.tool("getent")?.args(["--", database, name]).output_unless(NOT_FOUND)?;
    Ok(line.map(|line| line.trim_end_matches('\n').split(':').map(str::to_owned).collect()))
}
