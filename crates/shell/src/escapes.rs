//! Backslash escapes and format strings, as the shell, `echo -e` and `printf` interpret them.

/// Removes the backslash before each character of `text` that satisfies `is_escapable`.
pub(crate) fn remove_escapes(text: &str, is_escapable: impl Fn(char) -> bool) -> String {
    let mut unescaped = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        unescaped.push(chars.next_if(|&next| c == '\\' && is_escapable(next)).unwrap_or(c));
    }
    unescaped
}

/// Removes every escaping backslash from `pattern`.
pub(crate) fn unescape_pattern(pattern: &str) -> String {
    remove_escapes(pattern, |_| true)
}

/// Decodes escape sequences such as `\n`, `\x41` and `\101`. An unknown sequence is unchanged.
pub(crate) fn decode_escapes(text: &str) -> String {
    let mut decoded = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let Some(escaped) = chars.next_if(|_| c == '\\') else {
            decoded.push(c);
            continue;
        };
        let mut parse_code_point = |initial_value, radix, max_digits| {
            let digits = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix)).take(max_digits);
            char::from_u32(digits.fold(initial_value, |value, digit| value * radix + digit))
        };
        match escaped {
            'n' => decoded.push('\n'),
            't' => decoded.push('\t'),
            'r' => decoded.push('\r'),
            'x' => decoded.extend(parse_code_point(0, 16, 2)),
            'u' => decoded.extend(parse_code_point(0, 16, 4)),
            '0'..='7' => decoded.extend(parse_code_point(escaped as u32 - '0' as u32, 8, 2)),
            '\\' | '\'' | '"' => decoded.push(escaped),
            other => decoded.extend(['\\', other]),
        }
    }
    decoded
}

/// Returns the output of `echo` with `arguments`.
pub(crate) fn format_echo_output(arguments: &[String]) -> String {
    let is_option =
        |word: &&String| word.len() > 1 && word.starts_with('-') && word[1..].chars().all(|c| "neE".contains(c));
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has_option = |letter| options.iter().any(|option| option.contains(letter));
    let line = if has_option('e') { decode_escapes(&words.join(" ")) } else { words.join(" ") };
    if has_option('n') { line } else { line + "\n" }
}

/// Returns the output of `printf` with `arguments`, ignoring widths and precisions.
///
/// Stops repeating the format string once the output exceeds `max_bytes`.
pub(crate) fn format_printf_output(arguments: &[String], max_bytes: usize) -> String {
    let mut values = arguments.iter().skip_while(|word| *word == "--").peekable();
    let format = decode_escapes(values.next().map_or("", String::as_str));
    let mut output = String::new();
    loop {
        let mut has_conversion = false;
        let mut chars = format.chars();
        while let Some(c) = chars.next() {
            if c != '%' {
                output.push(c);
                continue;
            }
            match chars.find(|&c| c == '%' || c.is_ascii_alphabetic()) {
                Some('%') | None => output.push('%'),
                Some(conversion) => {
                    has_conversion = true;
                    let value = values.next().map_or("", String::as_str);
                    if conversion == 'b' {
                        output += &decode_escapes(value);
                    } else {
                        output += value;
                    }
                }
            }
        }
        if !has_conversion || values.peek().is_none() || output.len() > max_bytes {
            return output;
        }
    }
}

/// Splits `command_line` as a Windows program does: at whitespace outside double quotes, which are removed.
pub(crate) fn split_windows_arguments(command_line: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    for c in command_line.chars() {
        if c == '"' {
            is_quoted = !is_quoted;
            word.get_or_insert_default();
        } else if c.is_whitespace() && !is_quoted {
            words.extend(word.take());
        } else {
            word.get_or_insert_default().push(c);
        }
    }
    words.extend(word);
    words
}
