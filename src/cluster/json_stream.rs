//! Reads a JSON document a value at a time, so that no more than the largest value is ever held.

use std::io;

use futures::{AsyncBufRead, AsyncBufReadExt};
use serde::de::DeserializeOwned;

pub(super) struct JsonStream<R> {
    reader: R,
    buffer: Vec<u8>,
    /// Where the unread part of the buffer starts.
    start: usize,
}

impl<R: AsyncBufRead + Unpin> JsonStream<R> {
    pub(super) fn new(reader: R) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            start: 0,
        }
    }

    pub(super) async fn value<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(self.unread()).into_iter();
            match values.next() {
                Some(Ok(value)) => {
                    self.start += values.byte_offset();
                    return Ok(value);
                }
                Some(Err(error)) if !error.is_eof() => return Err(error.into()),
                _ => self.read_more().await?,
            }
        }
    }

    /// Takes this punctuation if it comes next.
    pub(super) async fn takes(&mut self, mark: u8) -> io::Result<bool> {
        loop {
            self.start = self.buffer.len() - self.unread().trim_ascii_start().len();
            match self.unread().first().map(|next| *next == mark) {
                Some(is_next) => {
                    self.start += usize::from(is_next);
                    return Ok(is_next);
                }
                None => self.read_more().await?,
            }
        }
    }

    /// Reads to the end, which frees the connection for another call.
    pub(super) async fn finish(&mut self) -> io::Result<()> {
        futures::io::copy_buf(&mut self.reader, &mut futures::io::sink())
            .await
            .map(drop)
    }

    fn unread(&self) -> &[u8] {
        self.buffer.get(self.start..).unwrap_or_default()
    }

    /// Doubles what is unread, so that the attempts at a long value cost no more than reading it
    /// twice.
    async fn read_more(&mut self) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let had = self.buffer.len();
        while self.buffer.len() <= 2 * had {
            let chunk = self.reader.fill_buf().await?;
            let length = chunk.len();
            if length == 0 {
                break;
            }
            self.buffer.extend_from_slice(chunk);
            self.reader.consume_unpin(length);
        }
        if self.buffer.len() > had {
            Ok(())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
}
