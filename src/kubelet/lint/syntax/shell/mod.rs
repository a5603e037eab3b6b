//! Splits a shell script into commands. It runs nothing and accepts any text: what only running it
//! would tell becomes a placeholder.

mod variables;
mod words;

use variables::Variables;
use words::WordReader;
pub(crate) use words::unescaped;

use super::traced::{self, Copied, Text, Traced};
use crate::kubelet::TextPlace;
use crate::kubelet::systemd::is_variable_name;
use crate::text::Diagnostic;

#[derive(Debug, Default)]
pub(crate) struct Command {
    /// Without the keywords and assignments before them.
    pub words: Vec<Traced>,
    /// A here-document or a here-string.
    pub input: Option<Traced>,
    pub output: Option<Redirect>,
    /// It reads what the command before it prints.
    pub piped: bool,
    /// It may not run.
    pub conditional: bool,
    /// Tells the outermost function that it stands in from the others.
    pub function: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Redirect {
    pub path: String,
    pub append: bool,
}

/// One whose body starts after the present line.
struct HereDocument {
    command: usize,
    delimiter: String,
    strips_tabs: bool,
    expands: bool,
}

/// An open `{` or `(`.
struct Group {
    first_command: usize,
    is_function: bool,
    is_subshell: bool,
}

struct Script<'t> {
    reader: WordReader<'t>,
    done: Vec<Command>,
    current: Command,
    awaited: Vec<HereDocument>,
    /// How many `if`, `case` and loops are open.
    depth: usize,
    groups: Vec<Group>,
    /// The first command of the group that the last command closed.
    closed: Option<usize>,
    /// The commands whose output goes nowhere yet.
    unredirected: Vec<usize>,
    /// A function's name has been read, and its `{` has not.
    defines: bool,
}

pub(crate) fn commands(text: &Text, copied: &mut Copied) -> Result<Vec<Command>, Diagnostic> {
    let (_, variables) = read(text, Variables::default(), &mut copied.clone())?;
    Ok(read(text, variables.rewound(), copied)?.0)
}

fn read(
    text: &Text,
    variables: Variables,
    copied: &mut Copied,
) -> Result<(Vec<Command>, Variables), Diagnostic> {
    let reader = WordReader::new(text, variables, copied);
    let current = Command::default();
    let mut script = Script {
        reader,
        done: Vec::new(),
        current,
        awaited: Vec::new(),
        depth: 0,
        groups: Vec::new(),
        closed: None,
        unredirected: Vec::new(),
        defines: false,
    };
    while script.reader.peek().is_some() {
        script.step()?;
    }
    script.finish()?;
    Ok((script.done, script.reader.variables))
}

impl Script<'_> {
    fn step(&mut self) -> Result<(), Diagnostic> {
        self.reader.variables.function = self.function();
        let reader = &mut self.reader;
        if reader.eat(" ") || reader.eat("\t") || reader.eat("\\\n") {
        } else if reader.peek() == Some('#') {
            reader.take_while(|c| c != '\n');
        } else if reader.eat("\n") {
            self.finish()?;
            self.here_documents()?;
        } else if reader.eat("&&") || reader.eat("||") {
            self.finish()?;
            self.current.conditional = true;
        } else if reader.eat("|") {
            let conditional = self.current.conditional;
            self.finish()?;
            self.current = Command {
                piped: true,
                conditional,
                ..Command::default()
            };
        } else if reader.eat("<<<") {
            let mut word = reader.word()?;
            word.push(('\n', traced::place(&word)));
            self.current.input = Some(word);
        } else if reader.eat("<<") {
            let strips_tabs = reader.eat("-");
            reader.take_while(|c| c == ' ');
            let written =
                traced::string(reader.take_while(|c| !c.is_whitespace() && !";&|<>()".contains(c)));
            let delimiter = written.replace(['\'', '"', '\\'], "");
            let expands = delimiter == written;
            self.awaited.push(HereDocument {
                command: self.done.len(),
                delimiter,
                strips_tabs,
                expands,
            });
        } else if ["2>>", "2>&", "2>", ">&", "<"]
            .iter()
            .any(|sign| reader.eat(sign))
        {
            reader.word()?;
        } else if ["&>", "1>", ">"].iter().any(|sign| reader.eat(sign)) {
            let append = reader.eat(">");
            reader.eat("|");
            self.current.output = Some(Redirect {
                path: traced::string(&reader.word()?),
                append,
            });
        } else if reader.eat("()") {
            // After `=` it is an empty array.
            self.defines = self
                .current
                .words
                .last()
                .and_then(|word| word.last())
                .is_some_and(|(c, _)| *c != '=');
            self.finish()?;
        } else if reader.eat("(") {
            // In arithmetic, `<<` starts no here-document.
            if reader.peek() == Some('(') {
                reader.take_while(|c| c != ')' && c != '\n');
            }
            self.finish()?;
            self.open_group(true);
        } else if reader.eat(")") {
            self.finish()?;
            // Otherwise it ends a pattern of a `case`.
            if self.groups.last().is_some_and(|group| group.is_subshell) {
                self.current
                    .words
                    .push(traced::at("}", TextPlace::default()));
            }
        } else if reader.eat(";") || reader.eat("&") {
            self.finish()?;
        } else {
            self.current.words.extend(reader.fields()?);
            // The words after a function's brace are inside it.
            let is = |word: Option<&Traced>, text: &str| {
                word.is_some_and(|word| word.iter().map(|(c, _)| *c).eq(text.chars()))
            };
            if is(self.current.words.last(), "{")
                && (self.defines || is(self.current.words.first(), "function"))
            {
                self.finish()?;
            }
        }
        Ok(())
    }

    fn function(&self) -> Option<usize> {
        self.groups
            .first()
            .filter(|group| group.is_function)
            .map(|group| group.first_command)
    }

    fn open_group(&mut self, is_subshell: bool) {
        let is_function = std::mem::take(&mut self.defines);
        self.groups.push(Group {
            first_command: self.done.len(),
            is_function,
            is_subshell,
        });
    }

    fn finish(&mut self) -> Result<(), Diagnostic> {
        if self.current.words.is_empty() {
            // A lone `> file` is not the next command's.
            self.current.output = None;
            return Ok(());
        }
        if let Some(first) = self.closed.take().filter(|_| self.current.piped) {
            self.redirect_from(first, teed(&self.current.words))?;
        }
        let mut command = std::mem::take(&mut self.current);
        let mut start = 0;
        for word in &command.words {
            match traced::string(word).as_str() {
                "function" => self.defines = true,
                "if" | "case" | "while" | "until" => self.depth += 1,
                "fi" | "esac" | "done" => self.depth = self.depth.saturating_sub(1),
                "{" => self.open_group(false),
                _ if self.defines && start == 1 => {}
                "}" => {
                    self.closed = self.groups.pop().map(|group| group.first_command);
                    self.redirect_from(self.closed.unwrap_or(usize::MAX), command.output.take())?;
                }
                "then" | "else" | "elif" | "do" | "!" | "export" | "local" | "readonly"
                | "declare" => {}
                "source" | "." => {
                    self.reader.variables.forget();
                    break;
                }
                keyword @ ("for" | "read") => {
                    self.depth += usize::from(keyword == "for");
                    for name in &command.words {
                        self.reader.variables.assign(&traced::string(name), None);
                    }
                    break;
                }
                _ => {
                    let Some((name, value)) = traced::split_once(word, '=') else {
                        break;
                    };
                    let written = traced::string(name);
                    let name = written.trim_end_matches('+');
                    if !is_variable_name(name) {
                        break;
                    }
                    let is_certain = self.depth == 0 && !command.conditional;
                    let variables = &mut self.reader.variables;
                    if is_certain && name != written {
                        variables.append(name, value);
                    } else {
                        variables.assign(name, is_certain.then_some(value));
                    }
                }
            }
            start += 1;
        }
        command.words.drain(..start);
        command.conditional |= self.depth > 0;
        command.function = self.function();
        if command.output.is_none() {
            self.unredirected.push(self.done.len());
        }
        self.done.push(command);
        Ok(())
    }

    /// `{ a; b; } > file`, where `a` is command number `first`.
    fn redirect_from(&mut self, first: usize, output: Option<Redirect>) -> Result<(), Diagnostic> {
        let Some(mut output) = output else {
            return Ok(());
        };
        for number in self
            .unredirected
            .split_off(self.unredirected.partition_point(|number| *number < first))
        {
            // What goes into a pipe does not reach the file.
            let feeds_next = self.done.get(number + 1).is_some_and(|next| next.piped);
            let Some(command) = self.done.get_mut(number).filter(|_| !feeds_next) else {
                continue;
            };
            let Some(program) = command.words.first() else {
                continue;
            };
            self.reader
                .copied
                .add(output.path.len(), traced::place(program))?;
            command.output = Some(output.clone());
            output.append = true;
        }
        Ok(())
    }

    fn here_documents(&mut self) -> Result<(), Diagnostic> {
        for awaited in std::mem::take(&mut self.awaited) {
            let mut body = Traced::new();
            while self.reader.peek().is_some() {
                self.reader.take_while(|c| c == '\t' && awaited.strips_tabs);
                let line = self.reader.line();
                if traced::string(line).trim_end() == awaited.delimiter {
                    break;
                }
                body.extend(line);
            }
            let body = if awaited.expands {
                self.reader.expanded(&body)?
            } else {
                body
            };
            if let Some(command) = self.done.get_mut(awaited.command) {
                command.input = Some(body);
            }
        }
        Ok(())
    }
}

/// Where `tee` writes, if these are its words.
fn teed(words: &[Traced]) -> Option<Redirect> {
    let words: Vec<String> = words
        .iter()
        .map(|word| traced::string(word))
        .skip_while(|word| word != "tee")
        .collect();
    let path = words
        .iter()
        .skip(1)
        .find(|word| !word.starts_with('-'))?
        .clone();
    Some(Redirect {
        path,
        append: words.iter().any(|word| word == "-a" || word == "--append"),
    })
}
