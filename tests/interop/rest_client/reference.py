"""A REST catalog that isn't ours: `ReferenceCatalog.java` in a process of its own."""

import os
import secrets
import subprocess
from pathlib import Path
from typing import Self

from ..answers import CheckError

SQLITE_JAR = Path("/usr/share/java/sqlite-jdbc.jar")
JNI_FOLDERS = [Path("/usr/lib/jni"), *Path("/usr/lib").glob("*/jni")]


class ReferenceCatalog:
    def __init__(self, peers: Path, folder: Path) -> None:
        self.folder = folder
        self.token = secrets.token_hex(16)
        self.client_secret = f"s&c=r+t {secrets.token_hex(8)}"
        patterns = ["iceberg-spark-runtime-3.5_2.12-*", "slf4j-api-*", "hadoop-client-api-*"]
        packages = "iceberg-java/lib/*/site-packages"
        self.jars = [SQLITE_JAR, *(next(peers.glob(f"{packages}/*/jars/{name}.jar")) for name in patterns)]

    def __enter__(self) -> Self:
        self.folder.mkdir()
        command = [
            f"{os.environ['JAVA_HOME']}/bin/java",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Dsun.net.httpserver.nodelay=true",
            f"-Djava.library.path={':'.join(map(str, JNI_FOLDERS))}",
            f"--class-path={':'.join(map(str, self.jars))}",
            str(Path(__file__).with_name("ReferenceCatalog.java")),
            *(str(self.folder), self.token, self.client_secret),
        ]
        log, pipe = self.folder / "java.log", subprocess.PIPE
        with log.open("w") as errors:
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True)
        assert self.process.stdout
        if not (port := self.process.stdout.readline().strip()):
            raise CheckError(f"The Java catalog did not start:\n{log.read_text()}")
        self.uri = f"http://127.0.0.1:{port}/api"
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
