//! Turns text into a [`Program`], or stops at its first fault.

use super::{
    diagnostic::{Code, Diagnostic, Position, did_you_mean},
    lexer::{Lexer, Token, is_name_char},
    rules::{RULES, RuleKind},
    syntax::{
        Agent, Argument, Body, Declaration, Kind, Name, Pipeline, Program, Rule, Stage, Tool, Value,
    },
    template::{self, Piece},
};

const MAX_DECLARATIONS: usize = 1000;
const MAX_STAGES: usize = 500;
const MAX_ARGUMENTS: usize = 64;
const MAX_DEPTH: usize = 32;

const DECLARATIONS: [&str; 4] = ["tool", "agent", "pipeline", "policy"];
const CLAUSES: [&str; 3] = ["equips", "requires", "system"];
const OTHER_KEYWORDS: [&str; 4] = ["as", "true", "false", "null"];

const NO_INDEX: &str = "A path has no numeric segments. Pick the element in R, with `[[`.";
const NO_NESTING: &str =
    "A pipeline can't call another. Call `$run()` from R, or from a System method.";

type Parsed<T> = Result<T, Diagnostic>;

pub(super) fn parse(source: &str) -> Parsed<Program> {
    let mut lexer = Lexer::new(source);
    let (token, at) = lexer.token()?;
    let mut parser = Parser { source, lexer, token, at };
    let mut declarations = Vec::new();
    while parser.token != Token::End {
        parser.room(declarations.len(), MAX_DECLARATIONS, "declarations in a file")?;
        declarations.push(parser.declaration()?);
    }
    let program = Program::new(declarations);
    for declaration in &program.declarations {
        let Body::Pipeline(pipeline) = &declaration.body else { continue };
        let mut callees = pipeline.stages.iter().map(|stage| &stage.callee);
        if let Some(callee) =
            callees.find(|callee| matches!(program.body(&callee.text), Some(Body::Pipeline(_))))
        {
            return Err(unsupported(callee.at, NO_NESTING));
        }
    }
    Ok(program)
}

fn unsupported(at: Position, message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, at, message)
}

fn is_keyword(word: &str) -> bool {
    DECLARATIONS.contains(&word) || CLAUSES.contains(&word) || OTHER_KEYWORDS.contains(&word)
}

struct Parser<'a> {
    source: &'a str,
    /// The lexer's place is just after `token`.
    lexer: Lexer<'a>,
    token: Token<'a>,
    at: Position,
}

impl<'a> Parser<'a> {
    fn declaration(&mut self) -> Parsed<Declaration> {
        let timeout = self.timeout()?;
        let keyword = match self.token {
            Token::Word("store") => {
                return Err(unsupported(
                    self.at,
                    "hal has no `store`. Declare a tool with the `VectorStore`, `SQL` or `Files` provider, or keep the data in R.",
                ));
            }
            Token::Word("schema") => {
                return Err(unsupported(
                    self.at,
                    "hal has no `schema`. Check the value in R, for example in a System method.",
                ));
            }
            Token::Word("policy") if timeout.is_some() => {
                return Err(self.expected("a tool, agent or pipeline after `@timeout`"));
            }
            Token::Word(word) if DECLARATIONS.contains(&word) => word,
            _ => {
                let mut fault = self.expected("`tool`, `policy`, `agent` or `pipeline`");
                if let Token::Word(word) = self.token {
                    fault.message += &did_you_mean(word, DECLARATIONS.iter().chain(&CLAUSES));
                }
                return Err(fault);
            }
        };
        self.advance()?;
        let name = self.name(&format!("a name for the {keyword}"))?;
        let body = match keyword {
            "tool" => Body::Tool(self.tool()?),
            "policy" => Body::Policy(self.policy()?),
            "agent" => Body::Agent(self.agent()?),
            _ => Body::Pipeline(self.pipeline()?),
        };
        Ok(Declaration { name, timeout, body })
    }

    fn timeout(&mut self) -> Parsed<Option<f64>> {
        let mut timeout = None;
        while self.token == Token::Mark("@") {
            let at = self.at;
            self.advance()?;
            match self.token {
                Token::Word("timeout") if timeout.is_none() => self.advance()?,
                Token::Word("timeout") => {
                    return Err(Diagnostic::new(
                        Code::Syntax,
                        at,
                        "A declaration has one `@timeout`.",
                    ));
                }
                Token::Word(other) => {
                    let near = did_you_mean(other, ["timeout"]);
                    return Err(unsupported(
                        at,
                        format!(
                            "hal has no `@{other:.40}`, only `@timeout`. Retry, cache or schedule in R, around `$run()`.{near}"
                        ),
                    ));
                }
                _ => return Err(self.expected("`timeout` after `@`")),
            };
            self.expect("(")?;
            match self.token {
                Token::Duration(seconds) if seconds > 0.0 => timeout = Some(seconds),
                _ => return Err(self.expected("a duration above zero, such as `30s`")),
            }
            self.advance()?;
            self.eat(",")?;
            self.expect(")")?;
        }
        Ok(timeout)
    }

    fn tool(&mut self) -> Parsed<Tool> {
        self.expect(":")?;
        let provider = self.name("a provider's name")?;
        let arguments = self.arguments()?;
        if self.token == Token::Mark("&") {
            return Err(unsupported(
                self.at,
                "A tool has one provider, with no `&`. Put rules in a `policy`, or wrap the provider's function in R.",
            ));
        }
        Ok(Tool { provider, arguments })
    }

    fn policy(&mut self) -> Parsed<Vec<Rule>> {
        self.expect(":")?;
        let mut rules = Vec::new();
        while rules.is_empty() || self.eat("&")? {
            let name = self.name("a rule")?;
            let Some(kind) = RuleKind::named(&name.text) else {
                let names = RULES.map(|(name, _)| name);
                let message = format!(
                    "hal has no rule `{:.40}`. The rules are {}; for others, set `permission_policy` to an R function.{}",
                    name.text,
                    names.join(", "),
                    did_you_mean(&name.text, names)
                );
                return Err(unsupported(name.at, message));
            };
            rules.push(Rule { kind, name, arguments: self.arguments()? });
        }
        Ok(rules)
    }

    fn agent(&mut self) -> Parsed<Agent> {
        if self.token != Token::Mark("[") {
            return Err(self.expected("a model in brackets, such as `[default]`"));
        }
        let bare = self.lexer.model()?;
        self.advance()?;
        let model = match (bare, &self.token) {
            (Some((id, at)), _) => Name { text: id.into(), at },
            (None, Token::Text(id)) if !id.is_empty() => {
                let model = Name { text: id.clone(), at: self.at };
                self.advance()?;
                model
            }
            _ => return Err(self.expected("a model's id, or `default`")),
        };
        let mut agent =
            Agent { model, settings: Vec::new(), equips: Vec::new(), requires: Vec::new() };
        if self.eat(",")? {
            agent.settings = self.series("]", MAX_ARGUMENTS, "settings", |parser| {
                let key = Some(parser.word("a setting's name")?);
                parser.expect(":")?;
                Ok(Argument { key, value: parser.value(0)? })
            })?;
        } else {
            self.expect("]")?;
        }
        loop {
            match self.token {
                Token::Word("equips") => self.names(&mut agent.equips, "a tool's name")?,
                Token::Word("requires") => self.names(&mut agent.requires, "a policy's name")?,
                Token::Word("system") => {
                    self.room(agent.settings.len(), MAX_ARGUMENTS, "settings")?;
                    let key = Some(self.word("`system`")?);
                    if !matches!(self.token, Token::Text(_)) {
                        return Err(self.expected("a string after `system`"));
                    }
                    agent.settings.push(Argument { key, value: self.value(0)? });
                }
                _ => return Ok(agent),
            }
        }
    }

    /// Adds the names after a keyword.
    fn names(&mut self, names: &mut Vec<Name>, what: &str) -> Parsed<()> {
        self.advance()?;
        loop {
            self.room(names.len(), MAX_DECLARATIONS, "tools or policies for an agent")?;
            names.push(self.name(what)?);
            if !(self.eat(",")? && self.name_is_next()) {
                return Ok(());
            }
        }
    }

    /// After a trailing comma comes the next clause or declaration.
    fn name_is_next(&self) -> bool {
        match self.token {
            Token::Word("store" | "schema") => {
                !matches!(self.peek(), Token::Word(word) if !is_keyword(word))
            }
            Token::Word(word) => !is_keyword(word),
            _ => false,
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        self.expect("(")?;
        let parameters = self.series(")", MAX_ARGUMENTS, "parameters", |parser| {
            let name = parser.name("a parameter's name")?;
            if !parser.eat(":")? {
                return Err(parser.expected("`:` and a type, such as `: String`"));
            }
            parser.label(0).map(|()| name)
        })?;
        if self.eat("->")? {
            self.label(0)?;
        }
        self.expect(":")?;
        let opening = match self.token {
            Token::Mark("|>") => None,
            Token::Word(_) if self.peek() == Token::Mark("(") && self.names_pipeline() => {
                return Err(unsupported(self.at, NO_NESTING));
            }
            _ => Some(self.value(0)?),
        };
        opening.iter().try_for_each(check_templates)?;
        if self.token == Token::Mark("(") {
            return Err(Diagnostic::new(
                Code::Syntax,
                self.at,
                "A call is a stage: put `|>` before it.",
            ));
        }
        let mut stages = Vec::new();
        while self.token == Token::Mark("|>") {
            self.room(stages.len(), MAX_STAGES, "stages in a pipeline")?;
            self.advance()?;
            stages.push(self.stage()?);
        }
        Ok(Pipeline { parameters, opening, stages })
    }

    /// A type, which is only a label.
    fn label(&mut self, depth: usize) -> Parsed<()> {
        self.word("a type")?;
        if self.token == Token::Mark("<") {
            self.room(depth, MAX_DEPTH, "levels of types")?;
            self.advance()?;
            if self.token == Token::Mark(">") {
                return Err(self.expected("a type"));
            }
            self.series(">", usize::MAX, "types", |parser| parser.label(depth + 1))?;
        }
        Ok(())
    }

    fn stage(&mut self) -> Parsed<Stage> {
        if self.peek() != Token::Mark(".") && self.names_pipeline() {
            return Err(unsupported(self.at, NO_NESTING));
        }
        let callee = self.name("a tool, an agent or `System`")?;
        if !self.eat(".")? {
            return Err(self.expected("`.` and a method's name"));
        }
        let method = self.word("a method's name")?;
        let arguments = self.arguments()?;
        arguments.iter().try_for_each(|argument| check_templates(&argument.value))?;
        let mut binding = None;
        if self.token == Token::Word("as") {
            self.advance()?;
            binding = Some(self.name("a name after `as`")?);
        }
        Ok(Stage { callee, method, arguments, binding })
    }

    /// Whether the word at hand is declared as a pipeline, perhaps in text that is not yet parsed.
    fn names_pipeline(&self) -> bool {
        let words =
            || self.source.split(|char| !is_name_char(char)).filter(|word| !word.is_empty());
        matches!(self.token, Token::Word(name) if words().zip(words().skip(1)).any(|pair| pair == ("pipeline", name)))
    }

    fn arguments(&mut self) -> Parsed<Vec<Argument>> {
        self.expect("(")?;
        self.series(")", MAX_ARGUMENTS, "arguments in a call", |parser| {
            let mut key = None;
            if matches!(parser.token, Token::Word(_)) && parser.peek() == Token::Mark(":") {
                key = Some(parser.word("a name")?);
                parser.advance()?;
            }
            Ok(Argument { key, value: parser.value(0)? })
        })
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        let at = self.at;
        let kind = match &mut self.token {
            Token::Text(text) => Kind::Text(std::mem::take(text)),
            Token::Number(number) | Token::Duration(number) => Kind::Number(*number),
            Token::Word(flag @ ("true" | "false")) => Kind::Flag(*flag == "true"),
            Token::Word("null") => Kind::Null,
            Token::Mark("[") => {
                self.room(depth, MAX_DEPTH, "levels of lists")?;
                self.advance()?;
                let items =
                    self.series("]", usize::MAX, "items", |parser| parser.value(depth + 1))?;
                return Ok(Value { at, kind: Kind::List(items) });
            }
            _ => return self.path(),
        };
        self.advance()?;
        Ok(Value { at, kind })
    }

    fn path(&mut self) -> Parsed<Value> {
        let Name { mut text, at } = self.name("a value")?;
        while self.token == Token::Mark(".") {
            if let Some(at) = self.lexer.digit_ahead() {
                return Err(unsupported(at, NO_INDEX));
            }
            self.advance()?;
            text.push('.');
            text += &self.word("a field's name")?.text;
        }
        check_path(&text, at)?;
        Ok(Value { at, kind: Kind::Path(text) })
    }

    /// Items with commas between them, and the mark that closes them.
    fn series<T>(
        &mut self,
        close: &'static str,
        most: usize,
        what: &str,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            self.room(items.len(), most, what)?;
            items.push(item(self)?);
            if !self.eat(",")? && self.token != Token::Mark(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    fn name(&mut self, what: &str) -> Parsed<Name> {
        match self.token {
            Token::Word(word) if is_keyword(word) => {
                let message = format!("Expected {what}, but found the keyword `{word}`.");
                Err(Diagnostic::new(Code::Syntax, self.at, message))
            }
            _ => self.word(what),
        }
    }

    /// Reads a name, and accepts a keyword as one.
    fn word(&mut self, what: &str) -> Parsed<Name> {
        let Token::Word(word) = self.token else { return Err(self.expected(what)) };
        let name = Name { text: word.into(), at: self.at };
        self.advance().map(|()| name)
    }

    fn advance(&mut self) -> Parsed<()> {
        (self.token, self.at) = self.lexer.token()?;
        Ok(())
    }

    /// The token after the one at hand. A fault in it is raised when it is reached.
    fn peek(&self) -> Token<'a> {
        self.lexer.clone().token().map_or(Token::End, |(token, _)| token)
    }

    fn eat(&mut self, mark: &'static str) -> Parsed<bool> {
        if self.token == Token::Mark(mark) { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn expect(&mut self, mark: &'static str) -> Parsed<()> {
        if self.eat(mark)? { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn expected(&self, what: &str) -> Diagnostic {
        let message = format!("Expected {what}, but found {}.", self.token.describe());
        Diagnostic::new(Code::Syntax, self.at, message)
    }

    fn room(&self, count: usize, most: usize, what: &str) -> Parsed<()> {
        if count < most { Ok(()) } else { Err(over_limit(self.at, most, what)) }
    }
}

fn over_limit(at: Position, most: usize, what: &str) -> Diagnostic {
    Diagnostic::new(Code::Limit, at, format!("The limit is {most} {what}. Split it up."))
}

fn check_path(path: &str, at: Position) -> Parsed<()> {
    let segments: Vec<&str> = path.split('.').take(MAX_DEPTH + 1).collect();
    if segments.len() > MAX_DEPTH {
        Err(over_limit(at, MAX_DEPTH, "segments in a path"))
    } else if let ["context", part @ ("meta" | "trace"), ..] = segments[..] {
        Err(unsupported(at, format!("hal has no `context.{part}`. Read `$last_run()` in R.")))
    } else if segments.iter().any(|one| one.starts_with(|first: char| first.is_ascii_digit())) {
        Err(unsupported(at, NO_INDEX))
    } else {
        Ok(())
    }
}

fn check_templates(value: &Value) -> Parsed<()> {
    match &value.kind {
        Kind::List(items) => items.iter().try_for_each(check_templates),
        Kind::Text(text) => template::split(text).iter().try_for_each(|piece| match piece {
            Piece::Hole { path, .. } => check_path(path, value.at),
            Piece::Text(_) => Ok(()),
        }),
        _ => Ok(()),
    }
}
