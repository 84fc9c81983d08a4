"""Read a database's URL. No message here shows any of it, since it may hold a password."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from treeport.errors import InputError

_DIALECT_OF_SCHEME = {
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "postgres": "postgres",
    "postgresql": "postgres",
    "mysql": "mysql",
    "mariadb": "mysql",
    "trino": "trino",
}
FORMS = (
    "postgresql://user:password@host/database, mysql://user:password@host/database, "
    "trino://user@host:port/catalog/schema, sqlite:///file.db or duckdb:///file.duckdb"
)


@dataclass(frozen=True, repr=False)
class Address:
    dialect: str
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = ""
    database: str = ""
    options: dict[str, str] = field(default_factory=dict)

    def redact(self, message: str) -> str:
        for secret in (self.password, self.options.get("sslpassword")):
            message = message.replace(secret, "***") if secret else message
        return message


def parse_url(url: str) -> Address:
    scheme, _, rest = url.partition("://")
    # SQLAlchemy's URLs name a driver too: postgresql+psycopg.
    dialect = _DIALECT_OF_SCHEME.get(scheme.partition("+")[0].lower())
    if dialect is None or "://" not in url:
        raise InputError(
            f"The connection's URL must look like {FORMS}. "
            "For another database, pass an open connection to treeport.verify."
        )
    if dialect in ("sqlite", "duckdb"):
        if rest and not rest.startswith("/"):
            raise InputError(f"A file's URL has three slashes: {dialect}:///file.db.")
        return Address(dialect, database=rest[1:])
    try:
        parts = urlsplit(f"//{rest}")
        port = parts.port
        # Otherwise part of a password was parsed as the host, and could be shown or sent there.
        is_clear = not parts.fragment and "@" not in parts.path + parts.query
    except ValueError:
        is_clear = False
    if not is_clear:
        raise InputError(
            "Cannot read the connection's URL. Check its port, and write each / ? # [ ] or @ in "
            "the password as %2F %3F %23 %5B %5D or %40."
        )
    options = dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
    address = Address(
        dialect,
        host=options.pop("host", unquote(parts.hostname or "")),
        port=port,
        user=options.pop("user", unquote(parts.username or "")),
        password=options.pop("password", unquote(parts.password or "")),
        database=unquote(parts.path.removeprefix("/")),
        options=options,
    )
    if not (address.host or options.get("unix_socket") or options.get("service")):
        raise InputError(
            "The connection's URL names no host. For a local socket, add ?host=/its/folder for "
            "PostgreSQL, or ?unix_socket=/its/path for MySQL."
        )
    return address
