"""The files that an s3:// address, folder or glob stands for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from liftmark.flows.io.read.lakes import Store, current_files
from liftmark.flows.io.read.locations import WILDCARD, File, Found, chosen, driver, partitions
from liftmark.transforms.common.errors import InputError, UnavailableError


def remote_files(source: str, secret: str | None) -> Found:
    scheme, _, path = source.partition("://")
    if scheme.lower() not in ("s3", "s3a"):
        raise InputError(
            f"Liftmark cannot read {scheme}:// addresses. It reads files, s3://, postgresql://, "
            "and SQLite and DuckDB files."
        )
    keys = {"key": os.environ.get("AWS_ACCESS_KEY_ID"), "secret": secret} if secret else {}
    store = driver("s3fs", "s3").S3FileSystem(
        **keys, use_listings_cache=False, skip_instance_cache=True
    )
    path = path.rstrip("/")
    with _explained(source):
        # Some tools mark a folder with an empty object of its name.
        if store.isfile(path) and (store.size(path) or not _below(store, path)):
            return Found([_remote(store, store.info(path), "")])
        wildcard, root, named = WILDCARD.search(path), path, {}
        inside = _below(store, path) if not wildcard or store.isdir(path) else {}
        if wildcard and not inside:
            root, named = path[: wildcard.start()].rpartition("/")[0], store.glob(path, detail=True)
            for key in [key for key, about in named.items() if not about.get("size")]:
                inside |= _below(store, key)
        folders = {str(folder) for key in named | inside for folder in PurePosixPath(key).parents}
        objects = {
            key.removeprefix(f"{root}/"): about
            for key, about in (named | inside).items()
            if about["type"] == "file" and not key.endswith("/") and key not in folders
        }
        found = chosen(
            source,
            [key for key in objects if f"{root}/{key}" in named],
            list(objects),
            lambda key: _remote(store, objects[key], key),
        )
        options = {"AWS_ALLOW_HTTP": "true"} | ({"AWS_SECRET_ACCESS_KEY": secret} if secret else {})
        return current_files(found, Store(str, store.exists, store.find, options))


def _below(store: Any, folder: str) -> dict[str, Any]:
    found: dict[str, Any] = store.find(f"{folder.rstrip('/')}/", detail=True)
    return {key: about for key, about in found.items() if key.rstrip("/") != folder.rstrip("/")}


def _remote(store: Any, about: dict[str, Any], below_root: str) -> File:
    name = f"s3://{about['name']}"

    def fetch(folder: Path) -> Path:
        with _explained(name):
            store.get_file(about["name"], str(folder / "download"))
        return folder / "download"

    tag = about.get("ETag", "").strip('"')
    return File(name, fetch, None, tag or None, partitions(below_root), about.get("size") == 0)


@contextmanager
def _explained(source: str) -> Iterator[None]:
    faults = driver("botocore.exceptions", "s3")
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no bucket or file {source}.") from None
    except (PermissionError, faults.NoCredentialsError, faults.PartialCredentialsError):
        raise InputError(
            f"Access to {source} was refused. Check AWS_ACCESS_KEY_ID, and AWS_SECRET_ACCESS_KEY "
            "or --password-secret."
        ) from None
    except faults.ParamValidationError:
        raise InputError(f"{source} is not the address of a bucket.") from None
    except (OSError, faults.BotoCoreError, faults.ClientError) as error:
        raise UnavailableError(f"The store of {source} did not answer: {error}") from None
