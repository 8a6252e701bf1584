//! Spark's grammar, by recursive descent. `docs/architecture.md` says why it is our own.

mod call;
mod copy;
mod expr;
mod from;
mod layout;
mod lexer;
mod parameters;
mod query;
mod row_changes;
mod split;
mod statement;
mod tables;
mod token_index;
mod types;
mod views;

pub use split::{ScriptStatement, Splitter};
pub(crate) use token_index::TokenIndex;

use std::sync::Arc;

use crate::ast::{Expr, Ident, Parameter, Path, Query, Statement};
use crate::error::{Error, ErrorClass, Place, Result};
use crate::limits::{self, MAX_NESTING, MAX_STATEMENT_BYTES};
use crate::types::SqlType;
use lexer::{Kind, Lexer, Token};

/// Parses one statement, which may end with a semicolon.
pub fn parse_statement(sql: &str) -> Result<Statement> {
    Statement::parse_with(sql, &[])
}

/// Parses the text of a view.
pub fn parse_query(sql: &str) -> Result<Query> {
    Parser::whole(sql, Parser::query)
}

/// Parses an expression.
pub fn parse_expression(sql: &str) -> Result<Expr> {
    Parser::whole(sql, Parser::expr)
}

/// Parses a name such as ``shop.`order lines` ``.
pub fn parse_path(text: &str) -> Result<Path> {
    Parser::whole(text, Parser::path)
}

/// Parses a type, or a list of columns such as `a INT, b STRING`, which gives a struct.
pub fn parse_schema(text: &str) -> Result<SqlType> {
    Parser::whole(text, Parser::data_type).or_else(|_| Parser::whole(text, Parser::column_list_type))
}

struct Parser<'a> {
    source: &'a str,
    /// Ends with an `End` token.
    tokens: Vec<Token<'a>>,
    next: usize,
    nesting: usize,
    /// Which of the tokens are a `?`.
    markers: Vec<usize>,
    parameters: Vec<Arc<Parameter>>,
}

impl<'a> Parser<'a> {
    fn whole<T>(source: &'a str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if source.len() > MAX_STATEMENT_BYTES {
            return Err(limits::statement_too_long());
        }
        let mut lexer = Lexer::new(source);
        let mut tokens = vec![lexer.next_token()];
        while tokens.last().is_some_and(|token| token.kind != Kind::End) {
            tokens.push(lexer.next_token());
        }
        let markers = (0..tokens.len()).filter(|at| tokens[*at].text == parameters::MARKER).collect();
        let mut parser = Self { source, tokens, next: 0, nesting: 0, markers, parameters: Vec::new() };
        let parsed = parse(&mut parser)?;
        let mut ended = false;
        while parser.eat(";") {
            ended = true;
        }
        match parser.peek().kind {
            Kind::End => Ok(parsed),
            _ if ended => Err(parser.expected("one statement").with_hint("Run statements one at a time.")),
            _ => Err(parser.expected("the end of the statement")),
        }
    }

    fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens[(self.next + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    fn previous(&self) -> Token<'a> {
        self.tokens[self.next.saturating_sub(1)]
    }

    /// The place from `start` to the last token read.
    fn since(&self, start: Place) -> Place {
        start.to(self.previous().place)
    }

    /// The source from `start` to the last token read.
    fn text_since(&self, start: Token<'a>) -> &'a str {
        let last = self.previous();
        self.source.get(start.offset..last.offset + last.text.len()).unwrap_or("")
    }

    /// Whether these keywords and symbols, separated by spaces, start `distance` tokens ahead.
    fn at_ahead(&self, distance: usize, words: &str) -> bool {
        words.split(' ').enumerate().all(|(n, word)| self.ahead(distance + n).text.eq_ignore_ascii_case(word))
    }

    fn at(&self, words: &str) -> bool {
        self.at_ahead(0, words)
    }

    fn at_any(&self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.at(words))
    }

    fn eat(&mut self, words: &str) -> bool {
        let found = self.at(words);
        if found {
            self.next += words.split(' ').count();
        }
        found
    }

    fn eat_any(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    fn expect(&mut self, words: &str) -> Result<()> {
        for word in words.split(' ') {
            if !self.eat(word) {
                let is_keyword = word.starts_with(char::is_alphabetic);
                return Err(self.expected(&if is_keyword { word.to_owned() } else { format!("'{word}'") }));
            }
        }
        Ok(())
    }

    fn expected(&self, what: &str) -> Error {
        let token = self.peek();
        let shown: String = token.text.lines().next().unwrap_or("").chars().take(40).collect();
        let message = match token.kind {
            Kind::End => format!("Syntax error at the end of the statement: expected {what}."),
            Kind::Unclosed => {
                format!("Syntax error: the quote or comment that starts at {shown} is never closed.")
            }
            _ => format!("Syntax error at '{shown}': expected {what}."),
        };
        Error::new(ErrorClass::PARSE_SYNTAX_ERROR, message).at(token.place)
    }

    /// A syntax error that lists the keywords which may come next, and suggests one for a typo.
    fn expected_one_of(&self, keywords: &[&str]) -> Error {
        let error = self.expected(&format!("one of {}", keywords.join(", ")));
        let typed = self.peek().text;
        match crate::names::nearest(typed, keywords.iter().copied()) {
            Some(keyword) if !keyword.eq_ignore_ascii_case(typed) => {
                error.with_hint(format!("Did you mean {keyword}?"))
            }
            _ => error,
        }
    }

    /// Refuses by name whichever of these clauses comes next.
    fn refuse(&self, clauses: &[&str]) -> Result<()> {
        match clauses.iter().find(|clause| self.at(clause)) {
            Some(clause) => Err(Error::unsupported(clause.trim_end_matches(" (")).at(self.peek().place)),
            None => Ok(()),
        }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= MAX_NESTING {
            return Err(limits::too_deep().at(self.peek().place));
        }
        self.nesting += 1;
        let parsed = limits::with_stack(|| parse(self));
        self.nesting -= 1;
        parsed
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn in_parens<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let parsed = parse(self)?;
        self.expect(")")?;
        Ok(parsed)
    }

    /// What follows these keywords, if they come next.
    fn after<T>(&mut self, words: &str, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(words).then(|| parse(self)).transpose()
    }

    fn at_name(&self) -> bool {
        matches!(self.peek().kind, Kind::Word | Kind::Quoted)
    }

    fn ident(&mut self) -> Result<Ident> {
        if !self.at_name() {
            return Err(self.expected("a name"));
        }
        let token = self.advance();
        Ok(Ident { text: token.name(), place: token.place })
    }

    fn idents_in_parens(&mut self) -> Result<Vec<Ident>> {
        self.in_parens(|parser| parser.list(Self::ident))
    }

    fn path(&mut self) -> Result<Path> {
        let start = self.peek().place;
        let mut parts = vec![self.ident()?.text];
        while self.at(".") && !self.at(". *") {
            self.advance();
            parts.push(self.ident()?.text);
            if parts.len() > MAX_NESTING {
                return Err(limits::too_deep().at(start));
            }
        }
        Ok(Path { parts, place: self.since(start) })
    }

    /// One string, or several in a row, which are joined.
    fn string(&mut self) -> Result<String> {
        if self.peek().kind != Kind::String {
            return Err(self.expected("a string in quotes"));
        }
        let mut text = String::new();
        while self.peek().kind == Kind::String {
            text += &self.advance().string();
        }
        Ok(text)
    }
}
