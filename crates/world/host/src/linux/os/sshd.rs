//! Whether sshd would read a user's file of keys, going by the settings that it prints itself.

use super::NativeOs;
use crate::{Account, Error, Keys};

/// CoreOS's helper, which reads every file in the folder.
const FOLDER_READER: &str = "ssh-key-dir";

pub fn require_reads_keys(os: &NativeOs, account: &Account) -> Result<(), Error> {
    let connection = format!("user={},host=localhost,addr=127.0.0.1", account.name);
    let settings = os.tool("sshd")?.called("`sshd -T`".to_owned()).args(["-T", "-C", &connection]).output()?;
    reads_keys(&settings, account).then_some(()).ok_or_else(|| Error::KeysUnread(Keys::path(account)))
}

fn reads_keys(settings: &str, account: &Account) -> bool {
    let setting = |name| settings.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let keys = Keys::path(account);
    let names_it = |pattern: &str| {
        let (home, id) = (account.home.to_string_lossy(), account.id.to_string());
        let path = account.home.join(pattern.replace("%h", &home).replace("%u", &account.name).replace("%U", &id));
        path == keys || path == keys.with_file_name("*")
    };
    setting("pubkeyauthentication ") != "no"
        && (setting("authorizedkeysfile ").split(' ').any(names_it)
            || setting("authorizedkeyscommand ").contains(FOLDER_READER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_read_by_name_by_pattern_or_by_the_helper() {
        let core = Account { name: "core".into(), id: 1000, group: 1000, home: "/var/home/core".into() };
        for (settings, is_read) in [
            ("authorizedkeysfile .ssh/authorized_keys .ssh/authorized_keys2\nauthorizedkeyscommand none", false),
            ("authorizedkeysfile .ssh/authorized_keys %h/.ssh/authorized_keys.d/ignition", true),
            ("authorizedkeysfile /var/home/%u/.ssh/authorized_keys.d/*", true),
            ("authorizedkeyscommand /usr/libexec/ssh-key-dir %u", true),
            ("authorizedkeyscommand /usr/libexec/ssh-key-dir %u\npubkeyauthentication no", false),
        ] {
            assert_eq!(reads_keys(settings, &core), is_read, "{settings}");
        }
    }
}
