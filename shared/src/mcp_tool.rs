//! The client-independent name of an MCP tool.

/// An MCP tool as `SERVER/TOOL`.
///
/// Clients rewrite the punctuation of both names, so each is normalized: it is lowercase, and every character other
/// than an ASCII letter or digit is `_`.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct McpToolName {
    /// Every server and tool name that the client's spelling can stand for, shortest server name first.
    candidates: Vec<(String, String)>,
    /// The length to which the client truncates a server name.
    max_server_length: Option<usize>,
}

impl McpToolName {
    /// Creates the name from its parts. `server` is empty if the client does not report it.
    pub fn from_parts(server: &str, tool: &str) -> Self {
        Self { candidates: vec![(normalize_name(server), normalize_name(tool))], max_server_length: None }
    }

    /// Parses `name`, in which `separator` joins the server and the tool and may also occur within either. Returns
    /// `None` if `name` cannot be split into two nonempty parts.
    pub fn from_joined_name(name: &str, separator: &str) -> Option<Self> {
        let mut candidates = Vec::new();
        for (index, _) in name.match_indices(separator) {
            let (server, tool) = (&name[..index], &name[index + separator.len()..]);
            if !server.is_empty() && !tool.is_empty() {
                candidates.push((normalize_name(server), normalize_name(tool)));
            }
        }
        (!candidates.is_empty()).then_some(Self { candidates, max_server_length: None })
    }

    /// Parses a name that a user has typed to try a rule: `SERVER/TOOL` or `mcp__SERVER__TOOL`.
    pub fn from_sample(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.contains(char::is_whitespace) || text.starts_with(['.', '/', '~']) {
            return None;
        }
        match text.strip_prefix("mcp__") {
            Some(name) => Self::from_joined_name(name, "__"),
            None => Self::from_joined_name(text, "/"),
        }
    }

    /// Records that the client truncates a server name to `length` characters.
    pub fn with_max_server_length(mut self, length: usize) -> Self {
        self.max_server_length = Some(length);
        self
    }

    /// Returns whether any candidate matches `pattern`, which is `SERVER/TOOL` with `*` as a wildcard. If the client
    /// does not report the server, only a `SERVER` of `*` matches.
    pub fn matches_pattern(&self, pattern: &str) -> bool {
        let Some((server_pattern, tool_pattern)) = pattern.rsplit_once('/') else { return false };
        let [mut server_pattern, tool_pattern] = [server_pattern, tool_pattern]
            .map(|pattern| pattern.split('*').map(normalize_name).collect::<Vec<_>>().join("*"));
        if let Some(length) = self.max_server_length
            && server_pattern.find('*').unwrap_or(server_pattern.len()) > length
        {
            server_pattern.replace_range(length.., "*");
        }
        self.candidates.iter().any(|(server, tool)| {
            fast_glob::glob_match(&server_pattern, server) && fast_glob::glob_match(&tool_pattern, tool)
        })
    }
}

impl std::fmt::Display for McpToolName {
    /// Writes the first candidate as `SERVER/TOOL`.
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (server, tool) = &self.candidates[0];
        write!(formatter, "{server}/{tool}")
    }
}

fn normalize_name(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_matches_any_split_of_ambiguous_name() {
        let name = McpToolName::from_joined_name("My-db-run_query", "-").unwrap();
        for (pattern, expected) in [
            ("my-db/run_query", true),
            ("my_db/run-*", true),
            ("my/db-run_query", true),
            ("*/run_query", true),
            ("db/run_query", false),
            ("my-db/run", false),
            ("my-db", false),
        ] {
            assert_eq!(name.matches_pattern(pattern), expected, "{pattern}");
        }
    }

    #[test]
    fn unreported_server_matches_only_wildcard() {
        let name = McpToolName::from_parts("", "drop_table");
        assert_eq!(["*/drop_*", "db/*"].map(|pattern| name.matches_pattern(pattern)), [true, false]);
    }

    #[test]
    fn truncated_server_matches_full_name() {
        let name = McpToolName::from_joined_name("desktop-comma_write_file", "_").unwrap().with_max_server_length(13);
        let patterns = ["desktop-commander/write_file", "desktop-controller/write_file"];
        assert_eq!(patterns.map(|pattern| name.matches_pattern(pattern)), [true, false]);
    }
}
