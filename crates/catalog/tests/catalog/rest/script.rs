//! A server on loopback that answers from a script, and notes what it was asked.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

pub enum Answer {
    /// The status with any headers, and the body.
    Text(String, String),
    HangUp,
    Silence,
}

pub fn ok(body: Value) -> Answer {
    Answer::Text("200 OK".into(), body.to_string())
}

pub fn failure(status: u16, error_type: &str, message: &str) -> Answer {
    let body = json!({"error": {"code": status, "type": error_type, "message": message}});
    Answer::Text(format!("{status} Failed"), body.to_string())
}

#[derive(Clone, Default)]
pub struct Asked {
    /// Such as `GET /v1/config`.
    pub line: String,
    pub authorization: String,
    pub body: String,
}

#[derive(Clone, Default)]
pub struct Script {
    pub uri: String,
    answers: Arc<Mutex<VecDeque<Answer>>>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Script {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let script = Self { uri: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let server = script.clone();
        tokio::spawn(async move {
            loop {
                tokio::spawn(server.clone().serve(listener.accept().await.unwrap().0));
            }
        });
        script
    }

    /// Sets the next answers, and forgets the requests so far. After the last, it hangs up.
    pub fn answers(&self, answers: impl IntoIterator<Item = Answer>) {
        *self.answers.lock().unwrap() = answers.into_iter().collect();
        self.asked.lock().unwrap().clear();
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.asked().into_iter().map(|asked| asked.line).collect()
    }

    async fn serve(self, stream: TcpStream) {
        let (mut stream, mut asked, mut length) = (BufReader::new(stream), Asked::default(), 0);
        loop {
            let mut line = String::new();
            stream.read_line(&mut line).await.unwrap();
            match line.trim_end().split_once(": ") {
                Some(("authorization", value)) => asked.authorization = value.into(),
                Some(("content-length", value)) => length = value.parse().unwrap(),
                Some(_) => {}
                None if line.trim_end().is_empty() => break,
                None => asked.line = line.trim_end().trim_end_matches(" HTTP/1.1").into(),
            }
        }
        (&mut stream).take(length).read_to_string(&mut asked.body).await.unwrap();
        self.asked.lock().unwrap().push(asked);
        let answer = self.answers.lock().unwrap().pop_front();
        match answer {
            Some(Answer::Text(head, body)) => {
                let text = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
                let _ = stream.write_all(text.as_bytes()).await;
            }
            Some(Answer::Silence) => std::future::pending().await,
            Some(Answer::HangUp) | None => {}
        }
    }
}
