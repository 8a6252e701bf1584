//! Cuts a script into statements as its text arrives.

use super::lexer::{Kind, Lexer};

/// One statement of a script, without its semicolon.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScriptStatement {
    /// The text, from its first token on.
    pub text: String,
    /// The line of the script on which the text starts, counted from 1.
    pub line: usize,
    /// The character of that line at which it starts, counted from 1.
    pub column: usize,
}

/// Finds the semicolons that end statements: those outside strings, quoted names and comments.
#[derive(Debug, Default)]
pub struct Splitter {
    buffer: String,
    /// Where the text that has not been handed out starts.
    start: usize,
    /// No semicolon lies between `start` and here, and a token starts here.
    scanned: usize,
    /// Lines, and characters on the last of them, before `start`.
    passed: (usize, usize),
}

impl Splitter {
    /// Adds text. A piece may end anywhere.
    pub fn push(&mut self, text: &str) {
        self.buffer.drain(..self.start);
        (self.start, self.scanned) = (0, self.scanned - self.start);
        self.buffer.push_str(text);
    }

    /// The next statement whose semicolon has arrived. Empty statements are skipped.
    pub fn next_statement(&mut self) -> Option<ScriptStatement> {
        while self.buffer[self.scanned..].contains(';') {
            let from = self.scanned;
            let mut lexer = Lexer::new(&self.buffer[from..]);
            let end = loop {
                let token = lexer.next_token();
                match token.kind {
                    Kind::End => return None,
                    Kind::Symbol if token.text == ";" => break from + token.offset,
                    _ => self.scanned = from + token.offset,
                }
            };
            let statement = self.take(end);
            self.pass(end + 1);
            if statement.is_some() {
                return statement;
            }
        }
        None
    }

    /// At the end of the script: the last statement, if it lacks a semicolon.
    pub fn finish(&mut self) -> Option<ScriptStatement> {
        self.take(self.buffer.len())
    }

    /// Whether a statement has begun and not ended.
    pub fn is_inside_statement(&self) -> bool {
        Lexer::new(&self.buffer[self.start..]).next_token().kind != Kind::End
    }

    /// How many bytes are waiting for a semicolon.
    pub fn pending_bytes(&self) -> usize {
        self.buffer.len() - self.start
    }

    fn take(&mut self, end: usize) -> Option<ScriptStatement> {
        let first = Lexer::new(&self.buffer[self.start..end]).next_token();
        let (empty, offset) = (first.kind == Kind::End, first.offset);
        self.pass(self.start + offset);
        let text = self.buffer[self.start..end].trim_end().to_owned();
        let statement = ScriptStatement { text, line: self.passed.0 + 1, column: self.passed.1 + 1 };
        self.pass(end);
        (!empty).then_some(statement)
    }

    fn pass(&mut self, end: usize) {
        for c in self.buffer[self.start..end].chars() {
            self.passed = if c == '\n' { (self.passed.0 + 1, 0) } else { (self.passed.0, self.passed.1 + 1) };
        }
        (self.start, self.scanned) = (end, end);
    }
}
