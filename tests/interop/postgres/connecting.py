"""How the binary connects: TLS, the PG* variables, and what it says when it can't."""

import os
import subprocess
from collections.abc import Mapping

from ..answers import expect
from ..lab import Lab
from ..services.postgres import USER, Postgres


def check(lab: Lab) -> None:
    def attempt(what: str, uri: str, error: str | None = None, variables: Mapping[str, str] = {}) -> None:
        with lab.report.check(f"PostgreSQL {what}"):
            environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
            done = subprocess.run(
                [lab.binary, "sql", "--warehouse", lab.folder / "postgres-connecting", "--catalog", uri],
                input="SHOW NAMESPACES",
                env=environment | dict(variables),
                capture_output=True,
                text=True,
                timeout=120,
            )
            output = done.stdout + done.stderr
            expect(f"success, in {output}", error is None, done.returncode == 0)
            expect(f"the answer, in {output}", True, (error or "default") in output)
            expect("a password is shown", False, plain.password in output or secure.password in output)

    with Postgres(lab.folder) as plain, Postgres(lab.folder, tls=True) as secure:
        uri, root = secure.uri("postgres"), f"sslrootcert={secure.certificate}"
        attempt("is reached with TLS", f"{uri}?sslmode=require")
        attempt("is verified by its root", f"{uri}?sslmode=verify-full&{root}")
        attempt("is refused with an unknown root", f"{uri}?sslmode=verify-full", "`sslrootcert`")
        renamed = uri.replace("127.0.0.1", "other.invalid") + f"?hostaddr=127.0.0.1&{root}"
        attempt("is refused under another name", f"{renamed}&sslmode=verify-full", "certificate")
        attempt("is refused without TLS", plain.uri("postgres") + "?sslmode=require", "does not support TLS")

        bare = f"postgresql://127.0.0.1:{plain.port}"
        login = {"PGUSER": USER, "PGPASSWORD": plain.password, "PGDATABASE": "postgres"}
        attempt("takes its login from variables", bare, None, login)
        attempt("heeds PGSSLMODE", bare, "does not support TLS", login | {"PGSSLMODE": "require"})
        attempt("refuses a misspelt PGSSLMODE", bare, "`sslmode` must be", login | {"PGSSLMODE": "requier"})
        plain.stop()
        attempt("is reported when it is down", plain.uri("postgres"), "Connection refused")
