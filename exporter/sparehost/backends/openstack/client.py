"""The connection to a cloud. openstacksdk reads clouds.yaml and keystoneauth signs in; replies stay plain dicts."""

import logging
import math
import re
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

import msgspec
from keystoneauth1 import exceptions
from openstack.config import OpenStackConfig
from openstack.config.cloud_region import CloudRegion
from openstack.config.loader import CONFIG_FILES, SECURE_FILES

from sparehost import __version__
from sparehost.backends.openstack.clouds_file import files_to_read, mistake_in_arguments, mistakes_in_entry
from sparehost.errors import CloudError
from sparehost.reading.bounded import CHUNK, TooLargeError, gather
from sparehost.text import listed, shortened, without_credentials

REQUEST_TIMEOUT = 60.0
QUICK_TIMEOUT = 15.0
READ_TRIES = 3
FIRST_PAUSE = 0.25
LARGEST_REPLY = 128 << 20
"""A page of 1,000 servers with the most user data that Nova takes is about half of this."""

NOT_FOR_US = (400, 401, 403, 404)
"""The statuses of a service that is missing, or that refuses this credential. Asking again does not help."""
_PASSING_STATUSES = (None, 429, 500, 502, 503, 504)
_SECRET_KEY = re.compile("password|secret|token|passcode")

Reply = dict[str, Any]
Query = Mapping[str, object]
Observer = Callable[[str, str, str, float], None]
"""Told each request's service, method, status (the HTTP code, or `error`) and seconds."""

# Their messages repeat our errors, and may quote a line of clouds.yaml.
for _library in ("openstack", "keystoneauth", "keystoneauth1", "stevedore"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class Cloud:
    def __init__(self, name: str, region: str | None = None, observe: Observer | None = None) -> None:
        """Reads the configuration. Nothing is sent before the first request."""
        self.name = name
        self.observe = observe or (lambda *_: None)
        self.closed = threading.Event()
        self.config = _configuration(name, region)
        auth = self.config.config.get("auth") or {}
        self._secrets = [str(value) for key, value in auth.items() if value and _SECRET_KEY.search(key)]
        self._keystone = without_credentials(str(auth.get("auth_url", "")))
        self.session = self.config.get_session()
        self.session.timeout = self.session.timeout or REQUEST_TIMEOUT
        self.session.session.hooks["response"].append(self._read_within_limit)
        self._services: dict[str, Service] = {}
        self.compute = self.service("compute", "Nova")
        self.placement = self.service("placement", "Placement")
        self.image = self.service("image", "Glance")

    def service(self, service_type: str, title: str, root: str = "") -> "Service":
        """Any service of the catalog. If there is none, its requests raise a CloudError with the status 404.

        `root` is the API's version, such as `/v3`. It is added to an endpoint that lacks it.
        """
        return self._services.setdefault(service_type, Service(self, service_type, title, root))

    def sign_in(self) -> None:
        """Does nothing while the token is good."""
        try:
            self.session.get_auth_headers()
        except exceptions.HttpError as error:
            answer = "refused the credentials" if error.http_status == 401 else "gave no token for the credentials"
            message = f"Keystone at {self._keystone} {answer} of cloud {self.name!r} ({error.http_status})"
            raise self.error(message, error.http_status) from None
        except (exceptions.ClientException, OSError, ValueError) as error:
            raise self.error(f"cannot reach Keystone at {self._keystone}: {_root_cause(error)}") from None
        except CloudError:
            raise
        except Exception as error:  # Some plugins look at their options only now.
            raise self.error(
                f"cannot sign in with the configuration of cloud {self.name!r}: {_harmless(error)}"
            ) from None

    def error(self, message: str, status: int | None = None) -> CloudError:
        for secret in self._secrets:
            # As a whole word only, or a password such as "a" would garble the line.
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        return CloudError(shortened(message, 500), status)

    def close(self) -> None:
        self.closed.set()
        self.session.session.close()

    def _read_within_limit(self, response: Any, **_: object) -> None:
        """As a hook of the session it also sees Keystone's replies, and those that only redirect."""
        try:
            response._content = gather(response.iter_content(CHUNK), LARGEST_REPLY)
        except TooLargeError as error:
            response.close()
            address = without_credentials(response.url.partition("?")[0])
            raise self.error(f"{address} sent {error} in one reply", response.status_code) from None


class Service:
    def __init__(self, cloud: Cloud, service_type: str, title: str, root: str = "") -> None:
        self.title = title
        self._root = root
        self._cloud = cloud
        self._type = service_type
        self._url: str | None = None
        self._versions: tuple[str, str] | None = None

    def request(
        self,
        method: str,
        path: str,
        *,
        body: Reply | None = None,
        query: Query | None = None,
        version: str | None = None,
        quick: bool = False,
    ) -> Reply:
        """Raises CloudError, with the HTTP status if there was one. Only reads are tried again.

        A `quick` read is one that we can do without. It gets one short try.
        """
        timeout = min(QUICK_TIMEOUT if quick else math.inf, self._cloud.session.timeout or REQUEST_TIMEOUT)
        send = partial(self._send, method, path, body, query, version, timeout)
        for tries in range(READ_TRIES - 1 if method == "GET" and not quick else 0):
            try:
                return send()
            except CloudError as error:
                if error.status not in _PASSING_STATUSES or self._cloud.closed.wait(FIRST_PAUSE * 4**tries):
                    raise
        return send()

    def pages(
        self, path: str, key: str, query: Query | None = None, version: str | None = None, *, quick: bool = False
    ) -> Iterator[Reply]:
        """Each item of a list, through all its pages."""
        asked, offset = dict(query or {}), 0
        previous: object = None
        while True:
            page = self.request("GET", path, query=asked, version=version, quick=quick)
            items = page.get(key)
            if key == "servers" and items and items == previous and not page.get("servers_links"):
                return  # The marker was a server that is building, after which Nova starts over.
            if not isinstance(items, list) or (items and items == previous):
                raise self._cloud.error(f"{self.title} gave no usable page of {key} for {path}")
            yield from items
            previous, offset = items, offset + len(items)
            if page.get("next"):  # Glance's way.
                asked |= parse_qs(urlsplit(page["next"]).query)
            elif following := [link["href"] for link in page.get(f"{key}_links", ()) if link["rel"] == "next"]:
                # Use only its query, because behind a proxy the link may name an address that we cannot reach.
                asked |= parse_qs(urlsplit(following[0]).query)
            elif key == "server_groups" and items:  # These have no links, and nothing tells the size of a page.
                asked["offset"] = offset
            elif key in ("hypervisors", "servers") and items:
                # A page has no link if Nova has dropped an unmapped hypervisor, or a booting server's second record.
                asked["marker"] = items[-1]["id"]
            else:
                return

    def versions(self) -> tuple[str, str]:
        """The oldest and the newest microversion."""
        if self._versions is None:
            root = self.request("GET", "/")
            offers = [
                offer for offer in root.get("versions") or [root.get("version") or {}] if offer.get("min_version")
            ]
            if not offers:
                raise self._cloud.error(f"{self.title} at {self.address} offers no microversions")
            self._versions = offers[-1]["min_version"], offers[-1].get("max_version") or offers[-1]["version"]
        return self._versions

    def supports(self, version: str) -> bool:
        oldest, newest = self.versions()
        return _numbers(oldest) <= _numbers(version) <= _numbers(newest)

    @property
    def address(self) -> str:
        return without_credentials(self._endpoint())

    def _endpoint(self) -> str:
        if self._url is None:
            cloud, config = self._cloud, self._cloud.config
            cloud.sign_in()
            region, interface = config.get_region_name(self._type), config.get_interface(self._type)
            try:
                url = config.get_endpoint(self._type) or cloud.session.get_endpoint(
                    service_type=self._type, interface=interface, region_name=region or None
                )
            except exceptions.ClientException:
                url = None
            if not url:
                place = f" in region {region!r}" if region else ""
                raise cloud.error(
                    f"the catalog of cloud {cloud.name!r} has no {interface} {self._type} endpoint{place}", 404
                )
            # Older catalogs append the project id. Nova does not need it, and has no version document there.
            url = re.sub(r"(/v2\.1)/[0-9a-f-]{32,36}$", r"\1", url.rstrip("/")).removesuffix("/v2")
            self._url = url if f"{self._root}/" in f"{urlsplit(url).path}/" else url + self._root
        return self._url

    def _send(
        self, method: str, path: str, body: Reply | None, query: Query | None, version: str | None, timeout: float
    ) -> Reply:
        cloud = self._cloud
        if cloud.closed.is_set():
            raise cloud.error("the connection to the cloud is closed")
        headers = {"Accept": "application/json"}
        if version:
            headers["OpenStack-API-Version"] = f"{self._type} {version}"
        started, status = time.monotonic(), "error"
        try:
            cloud.sign_in()
            status = ""  # A service that is not in the catalog gets no request.
            url = self._endpoint() + path + (f"?{urlencode(query, doseq=True)}" if query else "")
            status = "error"
            # On a 401, which means that nothing was done, the session signs in afresh and sends it once more.
            response = cloud.session.request(
                url, method, json=body, headers=headers, timeout=timeout, raise_exc=False, log=False
            )
            status = str(response.status_code)
        except exceptions.HttpError as error:
            message = f"Keystone would not renew the token of cloud {cloud.name!r} ({error.http_status})"
            raise cloud.error(message, error.http_status) from None
        except (exceptions.ClientException, OSError) as error:
            raise cloud.error(f"cannot reach {self.title} at {self.address}: {_root_cause(error)}") from None
        finally:
            if status:
                cloud.observe(self._type, method, status, time.monotonic() - started)
        if response.status_code >= 300:
            refusal = _explain_refusal(response.status_code, response.content, cloud.name)
            raise cloud.error(f"{self.title} answered {status} to {method} {path}: {refusal}", response.status_code)
        try:
            return msgspec.json.decode(response.content or b"{}", type=Reply)
        except msgspec.DecodeError:
            raise cloud.error(f"{self.address} did not answer {method} {path} as {self.title} does") from None


def _configuration(name: str, region: str | None) -> CloudRegion:
    files = files_to_read("OS_CLIENT_CONFIG_FILE", CONFIG_FILES, name)
    secure = files_to_read("OS_CLIENT_SECURE_FILE", SECURE_FILES, name)
    unusable = f"the configuration of cloud {name!r} is not usable"
    try:
        with warnings.catch_warnings(action="ignore"):  # They would add lines about the library's own code.
            clouds = OpenStackConfig(files, secure_files=secure, app_name="sparehost", app_version=__version__)
            if name not in clouds.get_cloud_names():
                if clouds.config_filename is None:
                    raise CloudError(f"no cloud {name!r}: found no clouds.yaml that is readable and well-formed")
                known = sorted({*map(str, clouds.get_cloud_names())} - {"defaults"})
                others = f", only {listed(known, 8)}" if known else ""
                raise CloudError(f"{clouds.config_filename} has no cloud {name!r}{others}")
            config = clouds.get_one(name, region_name=region) if region else clouds.get_one(name)
            config.get_session()
        if mistake := next(mistakes_in_entry(config.config), None):
            raise CloudError(f"{unusable}: {mistake}")
    except CloudError:
        raise
    except Exception as error:  # The loader raises whatever it meets, and its messages may quote a secret.
        raise CloudError(f"{unusable}: {_harmless(error)}") from None
    return config


def _harmless(error: Exception) -> str:
    """The message of an error in the configuration, if it is of a kind that quotes no value but a name."""
    safe = exceptions.MissingRequiredOptions | exceptions.NoMatchingPlugin | exceptions.OptionError
    if isinstance(error, safe) or str(error).startswith("Region "):
        return shortened(str(error))
    if isinstance(error, TypeError) and (mistake := mistake_in_arguments(error)):
        return mistake
    if isinstance(error, KeyError):
        return "a key is missing, or a value has a name in {braces} that is not a key"
    return f"openstacksdk cannot use one of its values ({type(error).__name__})"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _explain_refusal(status: int, content: bytes, cloud: str) -> str:
    message = _message(content).rstrip(".")
    if status == 403:
        return f"{message}. Cloud {cloud!r} may lack the admin role"
    if status == 401:
        return (
            f"it does not accept the token of cloud {cloud!r}. An application credential's access rules may forbid this"
        )
    return message


def _root_cause(error: BaseException) -> str:
    """The libraries wrap a socket's error several times, each time with the whole URL."""
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return shortened(getattr(error, "strerror", None) or str(error) or type(error).__name__)


def _message(content: bytes) -> str:
    """Nova sends {"forbidden": {"message": ...}}, Placement {"errors": [{"detail": ...}]}, and a proxy HTML."""
    try:
        (fault,) = msgspec.json.decode(content, type=dict).values()
        text = fault[0]["detail"] if isinstance(fault, list) else fault["message"]
    except (msgspec.DecodeError, ValueError, LookupError, TypeError):
        text = re.sub(r"<[^>]*>", " ", content[:2000].decode(errors="replace"))
    return shortened(str(text), 300)
