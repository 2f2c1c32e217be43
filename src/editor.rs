//! Reads an item's text from stdin or from the user's editor.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use pathrule_format::front_matter::FrontMatterDocument;
use pathrule_service::types::Patch;
use pathrule_shared::{WithHint, env, hint, limits};

/// The editor to use if neither `VISUAL` nor `EDITOR` is set.
const DEFAULT_EDITOR: &str = if cfg!(windows) { "notepad" } else { "vi" };

/// Returns `patch` with the text on stdin as the item's body, or as the whole file if the text has front matter.
///
/// Returns `None` if stdin is a terminal or the text is blank. Fails if the text is not UTF-8 or exceeds
/// [`limits::MAX_ITEM_BYTES`].
pub fn read_patch_from_stdin(patch: &Patch) -> Result<Option<Patch>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    io::stdin().take(limits::MAX_ITEM_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(bytes.len() <= limits::MAX_ITEM_BYTES, "the text on stdin exceeds the limit of 1 MiB");
    let text = String::from_utf8(bytes).context("the text on stdin is not UTF-8").with_hint("save it as UTF-8")?;
    let document = FrontMatterDocument::from_text(&text);
    if !document.fields.is_empty() {
        return Ok(Some(Patch { text: Some(text), ..patch.clone() }));
    }
    if document.body.trim().is_empty() {
        return Ok(None);
    }
    Ok(Some(patch.clone().with_body(text)))
}

/// Opens a temporary file that contains `text` in the user's editor, and passes the edited text to `save`.
///
/// If the editor or `save` fails after the file was modified, the file is not deleted and the error's hint names it.
pub fn edit_text<T>(text: &str, save: impl FnOnce(String) -> Result<T>) -> Result<T> {
    let editor = match env::get_string_variable(env::VISUAL).or_else(|| env::get_string_variable(env::EDITOR)) {
        Some(editor) => editor,
        None if io::stdin().is_terminal() => DEFAULT_EDITOR.into(),
        None => return Err(anyhow!("there is no text")).with_hint("pipe it in, or set EDITOR"),
    };
    let directory = tempfile::Builder::new().prefix("pathrule-").tempdir()?;
    let file = directory.path().join("item.md");
    fs::write(&file, text)?;
    let result = run_editor(&editor, &file).and_then(|()| save(fs::read_to_string(&file)?));
    if let Err(error) = &result
        && fs::read(&file).is_ok_and(|contents| contents != text.as_bytes())
    {
        _ = directory.keep();
        return Err(anyhow!(hint::split_message_and_hint(error).0))
            .with_hint(format!("your text is saved in {}", file.display()));
    }
    result
}

/// Runs `editor` on `file` and waits for it to exit. As in git, `editor` is a shell command, such as `code --wait`.
fn run_editor(editor: &str, file: &Path) -> Result<()> {
    #[cfg(unix)]
    let status = Command::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file).status();
    #[cfg(windows)]
    let status = {
        use std::os::windows::process::CommandExt;
        Command::new("cmd").arg("/C").raw_arg(format!("\"{editor} \"{}\"\"", file.display())).status()
    };
    let status = status.with_context(|| format!("cannot start `{editor}`"))?;
    ensure!(status.success(), "`{editor}` ended with {status}, so nothing was changed");
    Ok(())
}
