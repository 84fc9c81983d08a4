"""Throw-away servers. Trino listens on the loopback address, and the others on a private socket."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from treeport import extras
from treeport.errors import EngineError
from treeport.jvm import SHORT_LIVED_JVM
from treeport.runtimes.sql import drivers
from treeport.runtimes.sql.urls import parse_url

_START_SECONDS = 120
# A socket's path has at most about 100 bytes, and another user may have to reach it.
_PARENT = "/tmp"
# Stops the server when its input closes, in case this process is killed before cleaning up.
_WATCHDOG = 'read -r _; kill -s "$1" -- "-$2"; sleep 1; rm -rf "$3"'
_TRINO_PROPERTIES = """\
coordinator=true
node-scheduler.include-coordinator=true
node.environment=treeport
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port={port}
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:{port}
web-ui.enabled=false
query.max-length=1000000000
query.max-history=1
query.min-expire-age=10s
"""
_TRINO_TRIAL = (
    "CREATE TABLE IF NOT EXISTS trial AS SELECT 1 AS x",
    "SELECT x FROM trial",
    "DROP TABLE trial",
)
_NO_SERVER = (
    "Verifying SQL for {title} needs a server, and {program} is not installed here. Install it, "
    'or name yours with connection="{url}" (--connect).'
)


@contextmanager
def postgres_server() -> Iterator[str]:
    """The URL of a new server, which is deleted afterwards."""
    # Debian keeps the server's programs off the PATH.
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb = _find("initdb", versions)
    if initdb is None:
        url = "postgresql://user:password@host/database"
        raise EngineError(_NO_SERVER.format(title="PostgreSQL", program="initdb", url=url))
    with tempfile.TemporaryDirectory(prefix="treeport-", dir=_PARENT) as name:
        folder, identity = Path(name), _unprivileged_owner(name)
        data = folder / "data"
        setup = [initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        _run([*setup, "--no-locale", "--no-sync"], folder, identity)
        server = [initdb.with_name("postgres"), "-D", data, "-k", folder, "-p", "5432", "-F"]

        def is_ready() -> bool:
            status = data / "postmaster.pid"
            return status.exists() and "ready" in status.read_text().split()

        with _serving([*server, "-c", "listen_addresses="], folder, identity, is_ready):
            # The empty hostaddr keeps PGHOSTADDR from sending the connection elsewhere.
            yield f"postgresql://postgres@/postgres?host={folder}&port=5432&hostaddr="


@contextmanager
def mysql_server(program: Path | None = None) -> Iterator[str]:
    """The URL of a new MariaDB or MySQL server. `program` is the mariadbd or mysqld to run."""
    program = program or _find("mariadbd", [Path("/usr/sbin")]) or _find("mysqld", [])
    if program is None:
        url = "mysql://user:password@host/database"
        raise EngineError(_NO_SERVER.format(title="MySQL", program="mariadbd", url=url))
    with tempfile.TemporaryDirectory(prefix="treeport-", dir=_PARENT) as name:
        folder = Path(name)
        address, script = folder / "socket", folder / "start.sql"
        common = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        if program.name == "mysqld":
            common += ["--loose-mysqlx=OFF"]
            _run([program, *common, "--initialize-insecure"], folder, {})
        else:
            installer = _find("mariadb-install-db", [program.parent]) or "mariadb-install-db"
            login = "--auth-root-authentication-method=normal"
            _run([installer, *common, login, "--skip-test-db", "--skip-name-resolve"], folder, {})
        script.write_text("CREATE DATABASE treeport CHARACTER SET utf8mb4;\n")
        server = [program, *common, "--skip-networking", f"--socket={address}"]
        server += [f"--pid-file={folder / 'pid'}", f"--init-file={script}"]

        def is_ready() -> bool:
            return "ready for connections" in (folder / "log").read_text(errors="replace")

        with _serving(server, folder, {}, is_ready):
            yield f"mysql://root@/treeport?unix_socket={address}"


def find_trino() -> Path | None:
    """The prefix of conda-forge's trino-server, which holds its own Java."""
    prefix = os.environ.get("TREEPORT_TRINO")
    launcher = shutil.which("trino-server", path=prefix and str(Path(prefix, "bin")))
    if launcher is None or os.name != "posix":
        return None
    root = Path(launcher).resolve().parent.parent
    return root if (root / "opt" / "trino-server").is_dir() else None


@contextmanager
def trino_server(java_options: str = SHORT_LIVED_JVM) -> Iterator[str]:
    """The URL of a new single-node Trino server, with only an in-memory catalog."""
    prefix = find_trino()
    if prefix is None:
        url = "trino://user@host:8080/catalog/schema"
        raise EngineError(_NO_SERVER.format(title="Trino", program="trino-server", url=url))
    home = prefix / "opt" / "trino-server"
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="treeport-", dir=_PARENT) as name:
        folder = Path(name)
        (folder / "etc" / "catalog").mkdir(parents=True)
        (folder / "etc" / "catalog" / "memory.properties").write_text("connector.name=memory\n")
        (folder / "config.properties").write_text(_TRINO_PROPERTIES.format(port=port))
        (folder / "plugin").mkdir()
        (folder / "plugin" / "memory").symlink_to(home / "plugin" / "memory")
        server = [prefix / "bin" / "java", *java_options.split(), "-Xmx6g", "-cp", home / "lib/*"]
        server += ["-Djdk.attach.allowAttachSelf=true", f"-Djava.io.tmpdir={folder}"]
        server += ["-Dconfig=config.properties", "io.trino.server.TrinoServer"]
        url = f"trino://treeport@127.0.0.1:{port}/memory/default"

        def is_ready() -> bool:
            has_started = "SERVER STARTED" in (folder / "log").read_text(errors="replace")
            return has_started and _trino_reads_a_table(url)

        with _serving(server, folder, {}, is_ready):
            yield url


def _trino_reads_a_table(url: str) -> bool:
    """For some seconds after it starts, Trino may not know that its node has the catalog."""
    trino = extras.require("trino", "Running SQL on Trino")
    with closing(drivers.connect(parse_url(url))) as connection:
        try:
            for statement in _TRINO_TRIAL:
                connection.cursor().execute(statement).fetchall()
        except trino.exceptions.TrinoQueryError:
            return False
    return True


def _find(program: str, folders: Sequence[Path]) -> Path | None:
    if os.name != "posix":
        raise EngineError(
            "treeport cannot start a throw-away database server on Windows. "
            "Name a server of your own with connection= (--connect)."
        )
    path = os.pathsep.join([os.environ.get("PATH", ""), *map(str, folders)])
    found = shutil.which(program, path=path)
    return None if found is None else Path(found).resolve()


def _unprivileged_owner(folder: str) -> dict[str, Any]:
    """The `Popen` keywords that run a server as an ordinary user. PostgreSQL refuses root."""
    if os.geteuid() != 0:
        return {}
    import pwd

    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or users["nobody"]
    os.chown(folder, user.pw_uid, user.pw_gid)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@contextmanager
def _process(
    command: Sequence[Any], folder: Path, identity: dict[str, Any]
) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "log").open("wb") as log:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **identity,
            )
        except OSError as error:
            raise _failure(command, str(error)) from error
    # PostgreSQL's children have sessions of their own, so only it can stop them.
    stop = signal.SIGQUIT if Path(command[0]).name == "postgres" else signal.SIGKILL
    watchdog = None
    try:
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", stop.name[3:], str(process.pid), folder],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield process
    finally:
        if watchdog is not None:
            watchdog.kill()
            watchdog.communicate()
        if process.poll() is None:
            os.killpg(process.pid, stop)
            process.wait()


def _run(command: Sequence[Any], folder: Path, identity: dict[str, Any]) -> None:
    with _process(command, folder, identity) as process:
        if process.wait() != 0:
            raise _failure(command, (folder / "log").read_text(errors="replace"))


@contextmanager
def _serving(
    command: Sequence[Any], folder: Path, identity: dict[str, Any], is_ready: Callable[[], bool]
) -> Iterator[None]:
    with _process(command, folder, identity) as process:
        deadline = time.monotonic() + _START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise _failure(command, (folder / "log").read_text(errors="replace"))
            time.sleep(0.05)
        yield


def _failure(command: Sequence[Any], log: str) -> EngineError:
    return EngineError(
        f"Cannot start a throw-away server with {command[0]}: {log.strip()[-600:]}\n"
        "Name a server of your own with connection= (--connect)."
    )
