//! Tests of the front-matter parser.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Applies `parse_value` to the field `k` of `header`, and asserts that LF and CRLF line endings give the same result.
fn parse_test_field<T: PartialEq + std::fmt::Debug>(header: &str, parse_value: impl Fn(&FrontMatterField) -> T) -> T {
    let file = format!("---\n{header}\nafter: 1\n---\nBody\n");
    let [lf, crlf] = [file.clone(), file.replace('\n', "\r\n")].map(|file| {
        let document = FrontMatterDocument::from_text(&file);
        assert!(document.find_field("after").is_some(), "{header}");
        parse_value(document.find_field("k").unwrap())
    });
    assert_eq!(lf, crlf, "{header}");
    lf
}

#[test]
fn parse_text_accepts_plain_quoted_and_block_scalars() {
    for (header, expected) in [
        ("k: Fix #12: retry", "Fix #12: retry"),
        ("K :  [WIP] cache ", "[WIP] cache"),
        ("k:/web", "/web"),
        ("k: 'it''s' # why", "it's"),
        (r#"k: "a \"b\"""#, "a \"b\""),
        (r#"k: "Fast" is 1 ms"#, "\"Fast\" is 1 ms"),
        (r#"k: "console\.log\(""#, r"console\.log\("),
        (r#"k: "\bvar\b""#, r"\bvar\b"),
        (r#"k: "\\bvar""#, r"\bvar"),
        ("k: >-\n  two\n  lines", "two lines"),
        ("k: |\n  # kept\n\n  - too", "# kept\n\n- too"),
        ("k: two\n  lines", "two lines"),
        ("k:\n  below", "below"),
        ("k: 1.10", "1.10"),
    ] {
        assert_eq!(parse_test_field(header, |field| field.parse_text()), Ok(Some(expected.into())), "{header}");
    }
    assert!(parse_test_field("k: 'open", |field| field.parse_text()).is_err());
}

#[test]
fn parse_comma_list_accepts_sequences_and_comma_separated_strings() {
    for header in [
        "k: *.{ts,tsx}, !gen/**",
        "k: *.{ts,tsx},!gen/**, # why",
        "k: '*.{ts,tsx}, !gen/**'",
        r#"k: "*.{ts,tsx}", "!gen/**""#,
        r#"k: ["*.{ts,tsx}", '!gen/**'] # why"#,
        "k: [*.{ts,tsx}, !gen/**]",
        "k: [*.{ts,tsx}, '!gen/**']",
        "k: ['*.{ts,tsx}, !gen/**']",
        "k:\n- *.{ts,tsx}, !gen/**",
        "k:\n  *.{ts,tsx}\n  # note\n  !gen/**",
        "k: [\n  '*.{ts,tsx}',\n  '!gen/**',\n]",
        "k:\n- *.{ts,tsx}\n- !gen/**",
        "k: # why\n\t- '*.{ts,tsx}'\n\n  # note\n\t- !gen/** # why",
    ] {
        assert_eq!(
            parse_test_field(header, |field| field.parse_comma_list()).unwrap(),
            ["*.{ts,tsx}", "!gen/**"],
            "{header}"
        );
    }
    assert_eq!(parse_test_field("k: [id]/page.ts", |field| field.parse_comma_list()).unwrap(), ["[id]/page.ts"]);
    for header in ["k: [a, b", "k: ['a', 'b'"] {
        assert!(parse_test_field(header, |field| field.parse_comma_list()).is_err(), "{header}");
    }
}

#[test]
fn parse_list_does_not_split_scalar_at_commas() {
    for (header, expected) in [
        ("k: f(a, b)", &["f(a, b)"][..]),
        ("k: [A-Z]{2,}_KEY", &["[A-Z]{2,}_KEY"]),
        ("k: [a-z]+[0-9]", &["[a-z]+[0-9]"]),
        ("k: ['a, b', c]", &["a, b", "c"]),
        (r#"k: ["a\.b", "\bc"]"#, &[r"a\.b", r"\bc"]),
        ("k:\n  - a, b\n  - |\n    x\n    - y\n  - 'c'", &["a, b", "x\n- y", "c"]),
    ] {
        assert_eq!(parse_test_field(header, |field| field.parse_list()).unwrap(), expected, "{header}");
    }
}

#[test]
fn misindented_key_starts_new_field() {
    assert_eq!(parse_test_field("title: Logs\n k: /web", |field| field.parse_text()), Ok(Some("/web".into())));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn arbitrary_header_does_not_panic(header in "(k:|é|- |[ \n\t\r'\"#|>,:\\[\\]{}\\\\*a]){0,40}") {
        let file = format!("\u{feff}---\nk:{header}\n---\nBody");
        for field in FrontMatterDocument::from_text(&file).fields {
            prop_assert!(file[field.span.clone()].contains(field.raw_key));
            _ = (field.parse_text(), field.parse_word(), field.parse_bool(), field.parse_list(), field.parse_comma_list());
        }
    }

    #[test]
    fn single_quoted_value_round_trips(value in "[!-~é][ -~é]{0,30}") {
        let header = format!("k: '{}'", value.replace('\'', "''"));
        prop_assert_eq!(parse_test_field(&header, |field| field.parse_list()), Ok(vec![value]));
    }
}
