//! A TCP proxy on loopback that counts requests, and fails at a chosen one.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use nunatak_catalog::SqlCatalog;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::support::place::Place;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    LoseRequest,
    LoseAnswer,
    /// Passes nothing more, and leaves both ends open.
    GoSilent,
}

#[derive(Default)]
pub struct Proxy {
    pub requests: AtomicUsize,
    pub failed: Notify,
    trap: Mutex<Option<(&'static str, Fault)>>,
}

impl Proxy {
    /// Opens the catalog through a new proxy, with these further settings of the server's.
    pub async fn open(place: &Place, settings: &str) -> (Arc<Self>, SqlCatalog) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let uri = place.uri.as_ref().unwrap();
        let server = format!("{}:{}", uri.host_str().unwrap(), uri.port().unwrap());
        let proxy = Arc::new(Self::default());
        let shared = proxy.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(shared.clone().pass(client, TcpStream::connect(&server).await.unwrap()));
            }
        });
        let catalog = place.open_with(|uri| {
            uri.set_host(Some("127.0.0.1")).unwrap();
            uri.set_port(Some(port)).unwrap();
            uri.query_pairs_mut().append_pair("sslmode", "disable").append_pair("options", settings);
        });
        (proxy, catalog.await.unwrap())
    }

    /// Fails once, at the next request that holds this text.
    pub fn fail_at(&self, text: &'static str, fault: Fault) {
        *self.trap.lock().unwrap() = Some((text, fault));
    }

    fn fault_for(&self, request: &[u8]) -> Option<Fault> {
        let request = String::from_utf8_lossy(request);
        self.trap.lock().unwrap().take_if(|(text, _)| request.contains(*text)).map(|(_, fault)| fault)
    }

    async fn pass(self: Arc<Self>, mut client: TcpStream, mut server: TcpStream) -> std::io::Result<()> {
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (mut request, mut answer) = (vec![0; 1 << 16], vec![0; 1 << 16]);
        let fault = loop {
            tokio::select! {
                size = client.read(&mut request) => {
                    let request @ [_, ..] = &request[..size?] else { return Ok(()) };
                    self.requests.fetch_add(1, Ordering::SeqCst);
                    let fault = self.fault_for(request);
                    if matches!(fault, None | Some(Fault::LoseAnswer)) {
                        server.write_all(request).await?;
                    }
                    if let Some(fault) = fault {
                        break fault;
                    }
                }
                size = server.read(&mut answer) => {
                    let answer @ [_, ..] = &answer[..size?] else { return Ok(()) };
                    client.write_all(answer).await?;
                }
            }
        };
        self.failed.notify_one();
        match fault {
            Fault::LoseRequest => Ok(()),
            Fault::LoseAnswer => server.read_u8().await.map(drop),
            Fault::GoSilent => std::future::pending().await,
        }
    }
}
