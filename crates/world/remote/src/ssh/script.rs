//! Shell text that arrives intact, whatever the login shell and whatever its arguments hold.

use refit_model::host::HostError;

/// POSIX sh, with its positional parameters set.
pub struct Script(String);

/// Sets a script's output apart from banners and chatty profiles. New for each call, so no file can hold them.
pub struct Marks {
    /// On stderr, before sudo runs.
    pub sudo: String,
    /// sudo's password prompt.
    pub prompt: String,
    /// On both streams.
    pub begin: String,
    /// On both streams. On stdout a line with the exit status follows.
    pub end: String,
}

/// How a login other than root's becomes root.
#[derive(Clone, Copy)]
pub enum Elevation {
    Never,
    WithoutPassword,
    WithPassword,
}

impl Marks {
    pub fn new() -> Self {
        let nonce = fastrand::u128(..);
        // The colons are encoded in the command line, so a shell that echoes it does not print a mark.
        let mark = |name| format!("refit:{nonce:x}:{name}:");
        Self { sudo: mark("sudo"), prompt: mark("prompt"), begin: mark("begin"), end: mark("end") }
    }
}

impl Script {
    pub fn new(body: &str, args: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, HostError> {
        let mut text = "set --".to_owned();
        for arg in args {
            let arg = arg.as_ref();
            if arg.contains('\0') {
                return Err(HostError::Failed(format!("{arg:?} holds a NUL, which no command can be given")));
            }
            text = text + " " + &quote(arg);
        }
        // Comments would only fill sudo's log.
        let code = body.lines().map(str::trim_start).filter(|line| !line.is_empty() && !line.starts_with('#'));
        Ok(Self(code.fold(text, |text, line| text + "\n" + line)))
    }

    /// Runs this as root, between the marks.
    pub fn framed_as_root(&self, marks: &Marks, elevation: Elevation) -> Self {
        let Marks { sudo, prompt, begin, end } = marks;
        let framed = format!(
            "printf {begin} >&2; printf {begin}; (\n{}\n); status=$?; printf {end} >&2; echo {end}$status",
            self.0
        );
        let elevate = match elevation {
            Elevation::Never => "exit 1".to_owned(),
            Elevation::WithoutPassword => r#"exec sudo -H -n -- sh -c "$framed""#.to_owned(),
            Elevation::WithPassword => format!(r#"exec sudo -H -S -p {prompt} -- sh -c "$framed""#),
        };
        let directly = r#"if [ "$(id -u)" = 0 ]; then exec sh -c "$framed"; fi"#;
        Self(format!("framed={}\n{directly}\nprintf {sudo} >&2\n{elevate}", quote(&framed)))
    }

    /// For where no login shell reads it.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// One line that sh, csh and fish all read alike: all that any of them treats specially is in octal.
    pub fn command_line(&self) -> String {
        let encode = |byte: u8| match byte {
            b' ' | b'/' | b'.' | b'_' | b'-' | b'=' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        format!(r#"exec sh -c 'eval "$(printf "{}")"'"#, self.0.bytes().map(encode).collect::<String>())
    }
}

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
