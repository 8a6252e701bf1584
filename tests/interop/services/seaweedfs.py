"""A SeaweedFS server, which speaks S3, with keys and an empty bucket."""

import base64
import json
import os
import secrets
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self

from pyarrow.fs import AwsStandardS3RetryStrategy, FileSelector, S3FileSystem

from .ports import reserved_port

SECONDS_TO_START = 90
HOST = "127.0.0.1"
REGION = "us-east-1"
PARTS = ("master", "volume", "filer", "s3")
PORTS = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]

# Otherwise PyArrow's SDK asks the cloud's metadata address for a region, even when it is given one.
# It is set before any thread starts, since a change may crash one that reads the environment.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


class SeaweedFs:
    """Listens on free ports of 127.0.0.1, and keeps its data and its log under `folder`."""

    def __init__(self, peers: Path, folder: Path) -> None:
        self.program = peers / "seaweedfs/bin/weed"
        self.folder = folder
        self.bucket = "lake"
        self.access_key, self.secret_key = secrets.token_hex(10), secrets.token_hex(20)
        self.read_only_access_key, self.read_only_secret_key = secrets.token_hex(10), secrets.token_hex(20)

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            self._ports = {name: stack.enter_context(reserved_port()) for name in PORTS}
            self.endpoint = f"http://{HOST}:{self._ports['s3.port']}"
            home = tempfile.TemporaryDirectory(prefix="seaweedfs.", dir=self.folder.resolve())
            self._start(Path(stack.enter_context(home)))
            stack.callback(self._stop)
            if not self._wait_until_writable():
                raise RuntimeError(f"SeaweedFS did not start:\n{self.log.read_text()[-3000:]}")
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def environment(self) -> dict[str, str]:
        """The settings as the AWS SDKs read them."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def properties(self) -> dict[str, str]:
        """The settings as Iceberg's libraries read them."""
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": self.access_key,
            "s3.secret-access-key": self.secret_key,
            "s3.region": REGION,
            "s3.path-style-access": "true",
        }

    def _start(self, home: Path) -> None:
        self.log = self.folder / f"{home.name}.log"
        (home / "s3.json").write_text(json.dumps(self._identities()))
        settings: dict[str, object] = {
            "dir": home,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 64,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": "s3.json",
            "s3.iam": "false",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
            **self._ports,
        }
        command = [str(self.program), "-logtostderr", "server", *(f"-{k}={v}" for k, v in settings.items())]
        # It would take keys and settings from the caller's environment and home folder.
        environment = {"HOME": str(home), "TMPDIR": str(home)}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)

    def _stop(self) -> None:
        # An orderly stop takes many seconds, and the data is not wanted.
        self.process.kill()
        self.process.wait()
        for part in PARTS:
            port = self._ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def _identities(self) -> dict[str, Any]:
        users = [
            ("writer", self.access_key, self.secret_key, ["Admin", "Read", "List", "Write"]),
            ("reader", self.read_only_access_key, self.read_only_secret_key, ["Read", "List"]),
        ]
        return {
            "identities": [
                {"name": name, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": actions}
                for name, key, secret, actions in users
            ]
        }

    def _wait_until_writable(self) -> bool:
        self.files: Any = S3FileSystem(
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=REGION,
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
            retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
            request_timeout=60,
        )
        deadline = time.monotonic() + SECONDS_TO_START
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.files.create_dir(self.bucket)
                # The write after the first is held up until the server has run for 15 seconds.
                self.put("ready", b"1")
                self.put("ready", b"2")
                self.files.delete_file(f"{self.bucket}/ready")
                return True
            except OSError:
                time.sleep(0.1)
        return False

    def put(self, key: str, content: bytes) -> str:
        """Writes an object, and gives its location."""
        with self.files.open_output_stream(f"{self.bucket}/{key}", compression=None) as stream:
            stream.write(content)
        return f"s3://{self.bucket}/{key}"

    def get(self, key: str) -> bytes:
        with self.files.open_input_stream(f"{self.bucket}/{key}", compression=None) as stream:
            return bytes(stream.read())

    def objects(self, prefix: str) -> list[str]:
        """The keys of the objects in a folder, at any depth."""
        found = self.files.get_file_info(FileSelector(f"{self.bucket}/{prefix}", True, recursive=True))
        return sorted(it.path.removeprefix(f"{self.bucket}/") for it in found if it.is_file)

    def unfinished_uploads(self) -> list[str]:
        """The keys of the uploads that were neither completed nor aborted."""
        with closing(HTTPConnection(HOST, self._ports["filer.port"], timeout=60)) as filer:
            filer.request("GET", f"/buckets/{self.bucket}/.uploads/", headers={"Accept": "application/json"})
            answer = filer.getresponse()
            # The folder goes when it has been empty for a while.
            entries = [] if answer.status == 404 else json.load(answer)["Entries"] or []
        return [base64.b64decode(entry["Extended"]["key"]).decode() for entry in entries]
