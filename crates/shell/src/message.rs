//! Extracts the message that `git commit`, `gh pr create` or `gh pr edit` would record.

use crate::command::SimpleCommand;
use crate::options::ParsedArguments;
use crate::placeholder::UNKNOWN_PLACEHOLDER;

const PULL_REQUEST_VALUE_OPTIONS: &str = "-R -t -b -F -B -H -a -l -m -p -r -T --repo --title --body --body-file --base \
    --head --assignee --label --milestone --project --reviewer --template --recover --add-assignee --add-label \
    --add-project --add-reviewer --remove-assignee --remove-label --remove-project --remove-reviewer";
/// The options with which `gh pr create` obtains a title or a body that the command line does not give.
const GENERATED_TEXT_OPTIONS: &str =
    "-f --fill --fill-first --fill-verbose -T --template -e --editor -w --web --recover";

/// What a [`Message`] describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MessageKind {
    /// A commit.
    Commit,
    /// A pull request.
    PullRequest,
}

/// A commit message, or a pull request's title and body.
#[derive(Debug, PartialEq)]
pub struct Message {
    /// What the message describes.
    pub kind: MessageKind,
    /// The paragraphs, separated by blank lines. Each part that cannot be determined is an [`UNKNOWN_PLACEHOLDER`].
    pub text: String,
    /// Whether git appends a `Signed-off-by` trailer, which `text` omits.
    pub has_sign_off: bool,
}

/// Parses `words` if `program` with these arguments records a message.
fn parse_message_command<'a>(program: &str, words: &'a [String]) -> Option<(MessageKind, ParsedArguments<'a>)> {
    let (kind, arguments) = match program {
        "git" => (MessageKind::Commit, ParsedArguments::parse_for_program(program, words)),
        "gh" => (MessageKind::PullRequest, ParsedArguments::parse_with_options(words, PULL_REQUEST_VALUE_OPTIONS)),
        _ => return None,
    };
    let records_message = matches!(
        (kind, &arguments.get_operands()[..]),
        (MessageKind::Commit, ["commit", ..]) | (MessageKind::PullRequest, ["pr", "create" | "new" | "edit", ..])
    );
    (records_message && !arguments.has_option("-h --help --dry-run")).then_some((kind, arguments))
}

/// Returns the path from which `program` with the arguments `words` reads a message. It is `-` for stdin.
pub(crate) fn find_message_file<'a>(program: &str, words: &'a [String]) -> Option<&'a str> {
    if !words.iter().any(|word| word.starts_with('-') && (word.contains('F') || word.contains("-file"))) {
        return None;
    }
    parse_message_command(program, words)?.1.get_option_value("-F --file --body-file")
}

impl SimpleCommand {
    /// Returns the message that the command records. Returns `None` for another command, and for a commit that
    /// `git rebase --autosquash` will fold into another.
    pub fn extract_message(&self) -> Option<Message> {
        let (kind, arguments) = parse_message_command(&self.program, &self.arguments)?;
        let unknown = &*UNKNOWN_PLACEHOLDER.to_string();
        let file_text = self.message_file_text.as_deref();
        let mut paragraphs: Vec<String> = Vec::new();
        if kind == MessageKind::PullRequest {
            let is_complete = arguments.get_operands()[1] != "edit" && !arguments.has_option(GENERATED_TEXT_OPTIONS);
            let body = file_text.or(arguments.get_option_value("-b --body"));
            paragraphs.push(arguments.get_option_value("-t --title").unwrap_or(unknown).into());
            paragraphs.push(body.unwrap_or(if is_complete { "" } else { unknown }).into());
        } else if arguments.has_option("--fixup --squash") {
            return None;
        } else {
            paragraphs.extend(arguments.get_option_values("-m --message").into_iter().chain(file_text).map(Into::into));
            if paragraphs.is_empty() || arguments.has_option("-e --edit") {
                paragraphs.push(unknown.into());
            }
            let trailers: Vec<_> = arguments.get_option_values("--trailer").into_iter().map(format_trailer).collect();
            paragraphs.push(trailers.join("\n"));
        }
        paragraphs.retain(|paragraph| !paragraph.trim().is_empty());
        let paragraphs: Vec<_> =
            paragraphs.iter().map(|text| text.trim_start_matches(['\r', '\n']).trim_end()).collect();
        Some(Message {
            kind,
            text: paragraphs.join("\n\n").lines().map(str::trim_end).collect::<Vec<_>>().join("\n"),
            has_sign_off: kind == MessageKind::Commit && arguments.has_option("-s --signoff"),
        })
    }
}

/// Converts `KEY=VALUE` or `KEY:VALUE` to the line that git writes.
fn format_trailer(trailer: &str) -> String {
    match trailer.split_once(['=', ':']) {
        Some((key, value)) => format!("{}: {}", key.trim(), value.trim()),
        None => trailer.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn extracts_text_with_placeholders_for_unknown_parts() {
        for (line, expected) in [
            ("git commit -m 'fix: a'", Some("fix: a")),
            ("git -C web -c a=b commit -qam a --message=b -m'- c d'", Some("a\n\nb\n\n- c d")),
            ("git commit -m \"$(cat <<'EOF'\nfix: a\n\nIt's `b` (c).\nEOF\n)\"", Some("fix: a\n\nIt's `b` (c).")),
            ("git commit -F - <<EOF\n\na  \nb\nEOF", Some("a\nb")),
            ("printf 'a\\n' | git commit --file=-", Some("a")),
            ("echo a > /m && git commit -aF /m", Some("a")),
            ("git commit -F <(echo a)", Some("a")),
            ("git commit -F missing", Some("?")),
            ("git commit -m a --trailer Refs=1 --trailer 'Acked-by:B'", Some("a\n\nRefs: 1\nAcked-by: B")),
            ("git commit --amend --no-edit --trailer Refs=1", Some("?\n\nRefs: 1")),
            ("git commit -m \"fix: $(date)\"", Some("fix: ?")),
            ("git commit --fixup HEAD -m a", None),
            ("git commit --dry-run -m a", None),
            ("git tag -m commit v1", None),
            ("gh pr create -d -l edit -t a -b b", Some("a\n\nb")),
            ("gh -R o/r pr create --title a", Some("a")),
            ("gh pr create --fill", Some("?\n\n?")),
            ("gh pr edit 1 --title=a", Some("a\n\n?")),
            ("gh pr edit --body-file - <<< b", Some("?\n\nb")),
            ("gh issue create -t a", None),
        ] {
            let commands = crate::extract_simple_commands(line, Path::new("/work"));
            let text = commands.iter().find_map(SimpleCommand::extract_message).map(|message| message.text);
            assert_eq!(text.map(|text| text.replace(UNKNOWN_PLACEHOLDER, "?")).as_deref(), expected, "{line}");
        }
    }
}
