"""Who may use the service: the users' file."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from blindpress import system
from blindpress.batch.served import TOKEN_FORM
from blindpress.errors import UsageError
from blindpress.provider.target import parse_size

_KINDS: dict[str, tuple[tuple[type, ...], str]] = {  # of each setting, with an example
    "token": ((str,), 'token = "4f1c..."'),
    "folder": ((str,), 'folder = "ann"'),
    "rights": ((str,), 'rights = "add"'),
    "quota": ((str, int), 'quota = "5GB"'),
    "shrink": ((bool,), "shrink = true"),
}
_TOKEN_HINT = "make one with: openssl rand -hex 32"
_SHORTEST_TOKEN = 16


class Rights(IntEnum):
    """Each includes those before it."""

    READ = 0
    ADD = 1
    ALL = 2


@dataclass(frozen=True)
class User:
    name: str
    token: str = field(repr=False)
    folder: str = ""  # in the store; empty for all of it
    rights: Rights = Rights.ALL
    quota: int | None = None  # of her folder, and so the same for all who share that
    shrink: bool = False

    def __post_init__(self) -> None:
        if not TOKEN_FORM.fullmatch(self.token) or not re.search(r"\w", self.token):
            raise UsageError("the token must be letters, digits and ASCII's signs, with no spaces", _TOKEN_HINT)


def read_users(path: Path) -> list[User]:
    tables = _tables_in(path)
    if not tables:
        raise UsageError(f"{path} names no user", "give each a table like [ann], with a token")
    users = []
    for name, table in tables.items():
        try:
            users.append(_user(name, table))
        except UsageError as error:
            raise UsageError(f"{path}: {name}: {error}", error.hint) from None
    try:
        _refuse_equal_tokens(users)
        refuse_overlapping_folders(users)
        return _with_their_folders_quotas(users)
    except UsageError as error:
        raise UsageError(f"{path}: {error}", error.hint) from None


def _tables_in(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        if system.others_can_read(str(path)):
            hint = f"run: {system.command_to_make_private(str(path))}"
            raise UsageError(f"{path} holds tokens, and others can read or change it", hint)
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}", "give --users a TOML file") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8", "save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not TOML: {error}", "mend that line; text needs straight quotes") from None


def _user(name: str, table: Any) -> User:
    if not isinstance(table, dict):
        raise UsageError("this is not a user", "put each user's settings under a line like [ann]")
    for setting, value in table.items():
        if setting not in _KINDS:
            hint = f'the settings are {", ".join(_KINDS)}; a user\'s name with a dot is written like ["ann.lee"]'
            raise UsageError(f"there is no setting {setting!r}", hint)
        kinds, example = _KINDS[setting]
        if type(value) not in kinds:
            raise UsageError(f"{setting} has the wrong kind of value", f"write it like {example}")
    if "token" not in table:
        raise UsageError("there is no token", _TOKEN_HINT)
    token = table["token"].strip()
    if len(token) < _SHORTEST_TOKEN:
        raise UsageError(f"the token has fewer than {_SHORTEST_TOKEN} characters, so it could be guessed", _TOKEN_HINT)
    rights = table.get("rights", "add").strip().upper()
    if rights not in Rights.__members__:
        raise UsageError(f"there are no rights {table['rights']!r}", 'give "read", "add" or "all"')
    return User(
        name=name,
        token=token,
        folder=_folder(table.get("folder", name)),
        rights=Rights[rights],
        quota=parse_size(table["quota"]) if "quota" in table else None,
        shrink=table.get("shrink", False),
    )


def _folder(given: str) -> str:
    folder = given.strip().removesuffix("/")
    if any(part in ("", ".", "..") for part in folder.split("/")) or "\\" in folder or not folder.isprintable():
        raise UsageError(f"{given!r} is not a folder inside the store", 'write it like "ann" or "family/ann"')
    return folder


def _refuse_equal_tokens(users: Sequence[User]) -> None:
    holders: dict[str, User] = {}
    for user in users:
        first = holders.setdefault(user.token, user)
        if first is not user:
            raise UsageError(f"{first.name} and {user.name} have the same token", _TOKEN_HINT)


def _with_their_folders_quotas(users: Sequence[User]) -> list[User]:
    setters: dict[str, User] = {}
    for user in users:
        if user.quota is not None:
            first = setters.setdefault(user.folder, user)
            if first.quota != user.quota:
                message = f"{first.name} and {user.name} give the folder {user.folder} different quotas"
                raise UsageError(message, "a folder has one: state it for just one of them")
    for user in users:
        if user.shrink and user.folder not in setters:
            raise UsageError(f"{user.name}: shrink makes room within a quota, and there is none", "add one")
    return [replace(user, quota=setters.get(user.folder, user).quota) for user in users]


def refuse_overlapping_folders(users: Sequence[User], real_path: Callable[[str], str] = str) -> None:
    """Users may share a folder. One inside another, or one that a disk takes for another, would be shared unawares.

    `real_path` says where a folder's name leads, through any links.
    """
    paths = {user: real_path(user.folder).removesuffix("/") for user in users}
    owners: dict[str, User] = {}
    for user in sorted(users, key=lambda each: paths[each].count("/")):
        parts = unicodedata.normalize("NFD", paths[user]).casefold().split("/")
        for count in range(1, len(parts) + 1):
            other = owners.get("/".join(parts[:count]))
            if other and other.folder != user.folder:
                message = f"the folders of {other.name} and {user.name} overlap: {paths[other]} and {paths[user]}"
                raise UsageError(message, "give them the very same folder, or two that are apart")
        owners["/".join(parts)] = user
