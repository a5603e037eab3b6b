//! systemd's environment grammar: any text parses, and any word survives quoting and both passes.

#![no_main]

use csr_warden::kubelet::systemd::{
    Line, parse_environment_file, quote_value, quote_word, split_words,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source: Vec<_> = text.split('\n').collect();
    for line in parse_environment_file(text) {
        let Line::Assignment(assignment) = line else {
            continue;
        };
        for word in split_words(&assignment.value) {
            assert!(word.place.column <= source[word.place.line - 1].chars().count() + 1);
        }
    }

    let words: Vec<_> = text.split('\0').filter(|word| !word.is_empty()).collect();
    let value = words
        .iter()
        .map(|word| quote_word(word))
        .collect::<Vec<_>>()
        .join(" ");
    let lines = parse_environment_file(&format!("A={}\n", quote_value(&value)));
    let [Line::Assignment(assignment)] = lines.as_slice() else {
        panic!("{lines:?}")
    };
    assert_eq!(
        split_words(&assignment.value)
            .iter()
            .map(|word| &word.text)
            .collect::<Vec<_>>(),
        words
    );
});
