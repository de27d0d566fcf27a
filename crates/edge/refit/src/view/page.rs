//! Styled text in which only refit's own escapes survive.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use refit_model::text::printable;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

pub trait Render {
    fn render(&self, page: &mut Page);
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn of(value: &impl Render) -> String {
        let mut page = Self::default();
        value.render(&mut page);
        page.0
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Further lines of the text are indented, so that they cannot pass for refit's own.
    pub fn text(&mut self, text: impl Display) -> &mut Self {
        self.0.push_str(&printable(&text.to_string()).replace('\n', "\n      "));
        self
    }

    pub fn styled(&mut self, style: Style, text: impl Display) -> &mut Self {
        self.0.push_str(&style.to_string());
        self.text(text);
        self.0.push_str(&format!("{style:#}"));
        self
    }

    pub fn line(&mut self, text: impl Display) -> &mut Self {
        self.text(text).end()
    }

    pub fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    pub fn field(&mut self, label: &str, value: impl Display) -> &mut Self {
        self.styled(STRONG, format!("{label:<10}")).line(value)
    }

    /// Columns as wide as their widest cell.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
        let widths: [usize; N] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        for (index, row) in rows.iter().enumerate() {
            let padded = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.chars().count())));
            let line = padded.collect::<Vec<_>>().join("   ");
            self.styled(if index == 0 { FAINT } else { Style::new() }, line.trim_end()).end();
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_can_neither_move_the_cursor_nor_fake_a_line() {
        let mut page = Page::default();
        page.line("a\u{1b}[2K\nerror: b");
        assert_eq!(page.as_str(), "a\\u{1b}[2K\n      error: b\n");
    }
}
