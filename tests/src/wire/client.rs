//! A logged-in connection: commands out, answers in.

use mysql_common::io::ParseBuf;

use super::answer::parse_row;
use super::{
    Answer, Capability, Column, Command, End, Execute, Greeting, MAX_PAYLOAD, Packets, Result, ServerError,
    Status,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Text,
    /// Each statement is prepared, executed and closed.
    Prepared,
}

impl Protocol {
    pub const BOTH: [Self; 2] = [Self::Text, Self::Prepared];
}

/// Dropping a client closes its socket without COM_QUIT.
pub struct Client {
    pub packets: Packets,
    pub greeting: Greeting,
    /// Those that both sides have.
    pub capabilities: Capability,
    /// The scramble of the last auth switch request, as sent.
    pub switch_scramble: Option<Vec<u8>>,
    /// How [`Self::query`] and the methods built on it send SQL.
    pub protocol: Protocol,
    before_command: Option<Box<dyn FnMut() + Send>>,
}

impl Client {
    pub(super) fn new(packets: Packets, greeting: Greeting, capabilities: Capability) -> Self {
        let protocol = Protocol::Text;
        Self { packets, greeting, capabilities, switch_scramble: None, protocol, before_command: None }
    }

    pub fn using(self, protocol: Protocol) -> Self {
        Self { protocol, ..self }
    }

    /// Calls `hook` before each command is sent.
    pub fn before_each_command(self, hook: impl FnMut() + Send + 'static) -> Self {
        Self { before_command: Some(Box::new(hook)), ..self }
    }

    /// Runs SQL, and returns all its answers or its first error.
    pub fn query(&mut self, sql: impl AsRef<[u8]>) -> Result<Vec<Answer>> {
        if self.protocol == Protocol::Text {
            self.send_query(sql)?;
            return self.read_answers(Protocol::Text);
        }
        let statement = self.try_prepare(sql)?;
        let answers = self.try_execute(&statement, &Execute::default());
        // The execution's outcome matters, even if the connection closed right after it.
        let _ = self.close(statement);
        answers
    }

    /// Runs SQL that must succeed, and returns its first answer.
    #[track_caller]
    pub fn run(&mut self, sql: impl AsRef<[u8]>) -> Answer {
        match self.query(&sql) {
            Ok(mut answers) => answers.remove(0),
            Err(error) => panic!("{}: {error:?}", self.describe(sql.as_ref())),
        }
    }

    #[track_caller]
    pub fn run_all(&mut self, statements: &[&str]) {
        for sql in statements {
            self.run(sql);
        }
    }

    /// The only row of a result, with its values joined by `|`.
    #[track_caller]
    pub fn line(&mut self, sql: impl AsRef<[u8]>) -> String {
        self.run(sql).line()
    }

    #[track_caller]
    pub fn lines(&mut self, sql: impl AsRef<[u8]>) -> Vec<String> {
        self.run(sql).lines()
    }

    /// The only value of a result.
    #[track_caller]
    pub fn number(&mut self, sql: impl AsRef<[u8]>) -> u64 {
        self.line(sql).parse().expect("a whole number")
    }

    /// The error of SQL that must fail.
    #[track_caller]
    pub fn error(&mut self, sql: impl AsRef<[u8]>) -> ServerError {
        match self.query(&sql) {
            Ok(answers) => panic!("{} succeeded: {:?}", self.describe(sql.as_ref()), answers[0].end),
            Err(error) => error.server(),
        }
    }

    /// Sends a command that is answered by one OK or EOF packet.
    pub fn command(&mut self, command: Command, body: &[u8]) -> Result<End> {
        self.send(command, body)?;
        self.read_end()
    }

    #[track_caller]
    pub fn ping(&mut self) -> End {
        self.command(Command::COM_PING, &[]).expect("an answer to COM_PING")
    }

    /// Says goodbye, and waits until the other side has closed.
    #[track_caller]
    pub fn quit(mut self) {
        self.send(Command::COM_QUIT, &[]).expect("an open connection");
        assert_eq!(self.packets.read_until_closed(), b"", "COM_QUIT has no answer");
    }

    /// Sends a command without reading its answer.
    pub fn send(&mut self, command: Command, body: &[u8]) -> Result<()> {
        if let Some(hook) = &mut self.before_command {
            hook();
        }
        self.packets.sequence = 0;
        self.packets.write(&[&[command as u8], body].concat())
    }

    pub fn send_query(&mut self, sql: impl AsRef<[u8]>) -> Result<()> {
        self.send_query_with(sql, &[])
    }

    /// Starts SQL in this client's protocol; [`Self::finish`] reads the outcome.
    #[track_caller]
    pub fn start(&mut self, sql: impl AsRef<[u8]>) {
        let sent = match self.protocol {
            Protocol::Text => self.send_query(sql),
            Protocol::Prepared => {
                let statement = self.prepare(sql);
                self.send_execute(&statement, &Execute::default())
            }
        };
        sent.expect("an open connection");
    }

    pub fn finish(&mut self) -> Result<Answer> {
        Ok(self.read_answers(self.protocol)?.remove(0))
    }

    /// Loads `content` into `t(v)` as the file `name`, and returns the rows affected.
    #[track_caller]
    pub fn load_local(&mut self, name: &str, content: &str, packet_size: usize) -> u64 {
        self.load_file(name, "INTO TABLE t(v)", content, packet_size)
            .expect("the file is loaded")
            .affected_rows
    }

    /// `rest` is what follows the file's name in the statement.
    #[track_caller]
    pub fn load_file(&mut self, name: &str, rest: &str, content: &str, packet_size: usize) -> Result<End> {
        self.start(format!("LOAD DATA LOCAL INFILE '{name}' {rest}"));
        assert_eq!(self.packets.read().expect("a request for the file"), [b"\xFB", name.as_bytes()].concat());
        for packet in content.as_bytes().chunks(packet_size).chain([&[][..]]) {
            self.packets.write(packet).expect("an open connection");
        }
        self.read_end()
    }

    pub fn read_end(&mut self) -> Result<End> {
        Ok(End::parse(&self.packets.read()?))
    }

    /// Reads answers until one does not announce another.
    pub fn read_answers(&mut self, protocol: Protocol) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        loop {
            let answer = self.read_answer(protocol)?;
            // MySQL's EOF after OUT parameters announces nothing, although an OK follows.
            let more = answer.end.status.contains(Status::SERVER_MORE_RESULTS_EXISTS)
                || answer.after_columns.iter().any(|end| end.status.contains(Status::SERVER_PS_OUT_PARAMS));
            answers.push(answer);
            if !more {
                return Ok(answers);
            }
        }
    }

    fn read_answer(&mut self, protocol: Protocol) -> Result<Answer> {
        let head = self.packets.read()?;
        if head[0] == 0 {
            return Ok(Answer { columns: vec![], after_columns: None, rows: vec![], end: End::parse(&head) });
        }
        let (columns, after_columns) = self.read_columns(ParseBuf(&head).eat_lenenc_int())?;
        let answer = match &after_columns {
            Some(end) if end.status.contains(Status::SERVER_STATUS_CURSOR_EXISTS) => {
                Answer { columns, after_columns: None, rows: vec![], end: end.clone() }
            }
            _ => self.read_rows(columns, protocol)?,
        };
        Ok(Answer { after_columns, ..answer })
    }

    pub(super) fn read_columns(&mut self, count: u64) -> Result<(Vec<Column>, Option<End>)> {
        let columns = (0..count).map(|_| Ok(Column::parse(&self.packets.read()?))).collect::<Result<_>>()?;
        let eof_is_due = count > 0 && !self.capabilities.contains(Capability::CLIENT_DEPRECATE_EOF);
        Ok((columns, eof_is_due.then(|| self.read_end()).transpose()?))
    }

    pub(super) fn read_rows(&mut self, columns: Vec<Column>, protocol: Protocol) -> Result<Answer> {
        let mut rows = Vec::new();
        loop {
            let payload = self.packets.read()?;
            if payload[0] == 0xFE && payload.len() < MAX_PAYLOAD {
                return Ok(Answer { columns, after_columns: None, rows, end: End::parse(&payload) });
            }
            rows.push(parse_row(&payload, &columns, protocol));
        }
    }

    fn describe(&self, sql: &[u8]) -> String {
        format!("`{}` ({:?})", String::from_utf8_lossy(&sql[..sql.len().min(300)]), self.protocol)
    }
}
