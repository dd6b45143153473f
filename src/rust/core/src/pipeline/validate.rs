//! Checks that a file's names and arguments make sense, given what the host has registered.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{
    diagnostic::{Code, Diagnostic, Position, Report, did_you_mean},
    scope::is_env,
    steps::{Expression, Request, Steps, ToolUse},
    syntax::{Argument, Body, Declaration, Kind, Name, Program, Tool},
    template::{self, Piece},
};

const RESERVED: [&str; 4] = ["System", "Env", "context", "current"];

/// The facts that validation needs and that only the host can find out.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Known {
    pub providers: HashMap<String, Provider>,
    /// Those that are not built in.
    pub systems: HashSet<String>,
    pub prefixes: Vec<String>,
    pub unknown_models: HashSet<String>,
    /// What is wrong with each.
    pub bad_regexes: HashMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Provider {
    /// The names of its methods, if that list is fixed.
    pub methods: Option<Vec<String>>,
    /// Those of them that exist only with `write: true`.
    pub writing: Vec<String>,
    /// Those of them whose first argument is an SQL statement.
    pub takes_sql: Vec<String>,
    /// Its methods are the R functions that the declaration names.
    pub functions: bool,
    pub undescribed: bool,
}

impl Provider {
    pub(super) fn methods_of(&self, tool: &Tool) -> Option<Vec<String>> {
        if self.functions {
            let functions = tool.arguments.iter().filter(|argument| argument.key.is_none());
            return Some(
                functions.filter_map(|one| one.value.word()).map(function_method).collect(),
            );
        }
        let writes = tool.arguments.iter().any(|argument| {
            argument.key() == Some("write") && matches!(argument.value.kind, Kind::Flag(true))
        });
        let methods = self.methods.as_ref()?.iter();
        Some(methods.filter(|name| writes || !self.writing.contains(name)).cloned().collect())
    }
}

/// The method that calls an R function: `utils::read.csv` is `read_csv`.
pub fn function_method(function: &str) -> String {
    function.rsplit(':').next().unwrap_or_default().replace('.', "_")
}

/// A file's declarations as the columns of a table, and what the host must look at to fill in
/// [`Known`].
#[derive(Debug, Default, Serialize)]
pub struct Outline<'a> {
    pub kinds: Vec<&'static str>,
    pub names: Vec<&'a str>,
    /// A provider, the rules, a model or the parameters.
    pub details: Vec<String>,
    pub regexes: Vec<&'a str>,
}

impl Program {
    pub fn outline(&self) -> Outline<'_> {
        fn joined<'a>(names: impl Iterator<Item = &'a Name>, between: &str) -> String {
            names.map(|name| name.text.as_str()).collect::<Vec<_>>().join(between)
        }
        let mut outline = Outline::default();
        for Declaration { name, body, .. } in &self.declarations {
            outline.kinds.push(body.kind());
            outline.names.push(&name.text);
            outline.details.push(match body {
                Body::Tool(tool) => tool.provider.text.clone(),
                Body::Agent(agent) => agent.model.text.clone(),
                Body::Pipeline(pipeline) => joined(pipeline.parameters.iter(), ", "),
                Body::Policy(rules) => {
                    outline.regexes.extend(rules.iter().filter_map(|rule| rule.regex()?.word()));
                    joined(rules.iter().map(|rule| &rule.name), " & ")
                }
            });
        }
        outline
    }

    /// The faults, in the order of the source.
    pub fn validate(&self, known: &Known) -> Vec<Diagnostic> {
        let mut checker = Checker::new(self, known);
        for declaration in &self.declarations {
            checker.name(declaration);
            match &declaration.body {
                Body::Tool(tool) => drop(checker.tool(declaration, tool)),
                Body::Policy(rules) => {
                    rules.iter().for_each(|rule| rule.check(self, known, &mut checker.report));
                }
                Body::Agent(agent) => checker.agent(agent),
                Body::Pipeline(pipeline) => drop(checker.pipeline(declaration, pipeline)),
            }
        }
        checker.report.finish()
    }

    /// What a pipeline does, if there is one of this name. It is meant for a file with no errors.
    pub fn steps(&self, name: &str) -> Option<Steps<'_>> {
        let declaration = self.find(name)?;
        let Body::Pipeline(pipeline) = &declaration.body else { return None };
        let known = Known::default();
        let mut checker = Checker::new(self, &known);
        checker.report = Report::closed();
        let mut steps = checker.pipeline(declaration, pipeline);
        for name in steps.stages.iter().flat_map(|step| step.tools()) {
            if let Some(declaration @ Declaration { body: Body::Tool(tool), .. }) = self.find(name)
            {
                steps.tools.entry(name).or_insert_with(|| checker.tool(declaration, tool));
            }
        }
        Some(steps)
    }
}

pub(super) struct Checker<'a, 'k> {
    pub program: &'a Program,
    pub known: &'k Known,
    pub report: Report,
    /// What each agent's declaration sets.
    pub requests: HashMap<&'a str, Request<'a>>,
}

impl<'a, 'k> Checker<'a, 'k> {
    fn new(program: &'a Program, known: &'k Known) -> Self {
        Self { program, known, report: Report::default(), requests: HashMap::new() }
    }

    fn name(&mut self, declaration: &Declaration) {
        let name = &declaration.name;
        if !self.reserved(name)
            && let Some(first) =
                self.program.find(&name.text).filter(|first| first.name.at != name.at)
        {
            self.report.add(Code::DuplicateName, name.at, || {
                format!(
                    "`{}` is already the {} on line {}.",
                    name.text,
                    first.body.kind(),
                    first.name.at.line
                )
            });
        }
    }

    pub fn reserved(&mut self, name: &Name) -> bool {
        let reserved = RESERVED.contains(&name.text.as_str());
        if reserved {
            self.report.add(Code::DuplicateName, name.at, || {
                format!("`{}` is reserved. Choose another name.", name.text)
            });
        }
        reserved
    }

    /// The declaration of this name, which must be of one of these kinds.
    pub fn declared(
        &mut self,
        name: &str,
        at: Position,
        kinds: &[&str],
    ) -> Option<&'a Declaration> {
        let found = self.program.find(name);
        let fitting = found.filter(|found| kinds.contains(&found.body.kind()));
        if fitting.is_none() {
            self.report.add(Code::Undeclared, at, || {
                let system = kinds.contains(&"agent").then_some("System");
                let hint = match found {
                    Some(other) => format!(
                        " That is the {} on line {}.",
                        other.body.kind(),
                        other.name.at.line
                    ),
                    None => did_you_mean(name, self.program.names(kinds).chain(system)),
                };
                format!("There is no {} named `{name}`.{hint}", kinds.join(" or "))
            });
        }
        fitting
    }

    pub fn distinct_keys(&mut self, arguments: &[Argument], meaning: fn(&str) -> &str) {
        for (place, argument) in arguments.iter().enumerate() {
            let Some(key) = &argument.key else { continue };
            let mut earlier = arguments[..place].iter().filter_map(Argument::key);
            if earlier.any(|other| meaning(other) == meaning(&key.text)) {
                self.report.add(Code::BadArgument, key.at, || {
                    format!("`{}` is given twice.", meaning(&key.text))
                });
            }
        }
    }

    fn tool(&mut self, declaration: &Declaration, tool: &'a Tool) -> ToolUse<'a> {
        let (provider, known) = (&tool.provider, &self.known.providers);
        if !known.contains_key(&provider.text) {
            self.report.add(Code::UnknownProvider, provider.at, || {
                let near = did_you_mean(&provider.text, known.keys());
                format!("No provider `{}` is registered.{near}", provider.text)
            });
        }
        self.distinct_keys(&tool.arguments, |key| key);
        let mut word = |word: &'a str, quoted, at| {
            self.tool_word(word, quoted, at);
            Expression::Text { value: word }
        };
        ToolUse {
            at: provider.at,
            provider: &provider.text,
            timeout: declaration.timeout,
            keys: tool.arguments.iter().map(|one| one.key().unwrap_or_default()).collect(),
            values: tool.arguments.iter().map(|one| one.value.expression(&mut word)).collect(),
        }
    }

    /// In a tool's declaration a bare word is a string, as in `effect: read`.
    fn tool_word(&mut self, word: &str, quoted: bool, at: Position) {
        if quoted {
            for piece in template::split(word) {
                if let Piece::Hole { path, written } = piece
                    && is_env(path)
                {
                    self.report.add(Code::UnknownTemplate, at, || {
                        format!(
                            "`{written}` stays as it is written. Give `{path}` as a whole argument."
                        )
                    });
                }
            }
        } else if word == "current" || word.matches('.').count() != usize::from(is_env(word)) {
            self.report.add(Code::BadArgument, at, || {
                format!("A tool's declaration takes literals and `Env.NAME`. If `{word}` is text, put it in quotes.")
            });
        }
    }
}
